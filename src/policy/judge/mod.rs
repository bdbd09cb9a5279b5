//! Walks a parsed command. The strictest verdict of its parts wins.

mod forbidden;
mod program;

use std::collections::HashMap;

use super::{
    Judged, Level, Policy, REDACTION_MARK, Verdict,
    argument::{Argument, Printed, SOME_NUMBER, SOME_WORD, STREAM, Shape},
    paths::Paths,
    shell::{self, Body, Command, Joiner, Piece, Redirect, Script, Word},
};
use crate::alert::HostName;

/// How many words, loop turns included, one verdict may weigh. A long word counts as several.
const MAX_CALLS: usize = 3000;
const MAX_FOLDERS: usize = 4;
/// Names in upper case that people use, and no shell or listed program does.
const PLAIN_NAMES: [&str; 10] = ["LOG", "LOGFILE", "FILE", "DIR", "PID", "POD", "NS", "UNIT", "SVC", "SERVICE"];
const MAX_NESTING: usize = 12;

pub fn judge(policy: &Policy, paths: &Paths, command: &str, target: Option<&HostName>) -> Judged {
    let mut judge = Judge {
        policy,
        paths,
        target,
        variables: HashMap::new(),
        calls: 0,
        nesting: 0,
        needs_bash: false,
        hazard: None,
        stdin_is_empty: true,
        folders: Vec::new(),
        loops: 0,
        read_config: false,
    };
    if command.is_empty() || command.len() > shell::MAX_COMMAND_BYTES || command.contains('\0') {
        let reason = format!("a command must be text of 1 to {} bytes", shell::MAX_COMMAND_BYTES);
        return Judged { command: crate::text::clip(command, 200).into(), verdict: Verdict::deny(reason) };
    }
    let (command, verdict) = match shell::parse(command) {
        Ok(script) => {
            let verdict = judge.script(&script, true).verdict;
            let printed = script.to_string();
            (if judge.needs_bash { format!("bash -c {}", shell::quote(&printed)) } else { printed }, verdict)
        }
        Err(what) => (command.into(), judge.not_understood(command, &what)),
    };
    let verdict = if verdict.level == Level::Ask && command.contains(REDACTION_MARK) {
        Verdict::deny(format!("it holds `{REDACTION_MARK}`, which would be written in place of the real value"))
    } else {
        verdict
    };
    Judged { command, verdict }
}

struct Judge<'a> {
    policy: &'a Policy,
    paths: &'a Paths,
    target: Option<&'a HostName>,
    variables: HashMap<String, Argument>,
    calls: usize,
    nesting: usize,
    /// `<(…)` was seen, which sh lacks.
    needs_bash: bool,
    /// The strictest verdict on the substitutions in the words expanded so far.
    hazard: Option<Verdict>,
    /// Whether a command that is not itself in a pipe reads nothing.
    stdin_is_empty: bool,
    /// Every folder that a relative name could start from, besides the first.
    folders: Vec<String>,
    loops: usize,
    /// Whether a file other than a log has been read so far.
    read_config: bool,
}

struct Weighed {
    verdict: Verdict,
    printed: Printed,
}

impl From<Verdict> for Weighed {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, printed: Printed::Anything }
    }
}

impl Judge<'_> {
    /// A string that another shell runs. It inherits none of this one's variables.
    fn shell_string(&mut self, text: &str) -> Verdict {
        let outer = (std::mem::take(&mut self.variables), self.needs_bash);
        let verdict = match shell::parse(text) {
            Ok(script) => self.script(&script, true).verdict,
            Err(what) => self.not_understood(text, &what),
        };
        (self.variables, self.needs_bash) = outer;
        verdict
    }

    /// In a `top_level` script, an assignment on its own is certain to have happened for what follows.
    fn script(&mut self, script: &Script, top_level: bool) -> Weighed {
        let mut weighed = Weighed::from(Verdict::allow());
        for (index, (joiner, command)) in script.0.iter().enumerate() {
            let input = match joiner {
                Joiner::Pipe => weighed.printed,
                _ if self.stdin_is_empty => Printed::NOTHING,
                _ => Printed::Anything,
            };
            self.read_config &= *joiner == Joiner::Pipe || self.nesting > 0;
            let piped = script.0.get(index + 1).is_some_and(|(next, _)| *next == Joiner::Pipe);
            let next = self.command(command, &input, top_level && *joiner == Joiner::Then && !piped);
            weighed = Weighed { verdict: weighed.verdict.and(next.verdict), printed: next.printed };
        }
        if script.0.iter().skip(1).any(|(joiner, _)| *joiner != Joiner::Pipe) {
            weighed.printed = Printed::Anything;
        }
        weighed
    }

    fn command(&mut self, command: &Command, input: &Printed, certain: bool) -> Weighed {
        let outer_hazard = self.hazard.take();
        let file = command
            .redirects
            .iter()
            .rev()
            .find_map(|redirect| if let Redirect::Read(file) = redirect { Some(file) } else { None });
        let redirected = file.map(|file| {
            if file.text().is_some_and(|name| name == "/dev/null") { Printed::NOTHING } else { Printed::Anything }
        });
        let outer_stdin = self.stdin_is_empty;
        self.stdin_is_empty = *input == Printed::NOTHING && redirected != Some(Printed::Anything);
        let input = redirected.as_ref().unwrap_or(input);
        let mut weighed = match &command.body {
            Body::Simple(words) => self.simple(words, input, certain && command.redirects.is_empty()),
            Body::Group(script) | Body::Subshell(script) => self.script(script, false).verdict.into(),
            Body::If { condition, then, otherwise } => Verdict::strictest(
                [condition, then].into_iter().chain(otherwise).map(|script| self.script(script, false).verdict),
            )
            .into(),
            Body::For { variable, words, body } => self.for_loop(variable, words, body).into(),
        };
        for redirect in &command.redirects {
            weighed.verdict = weighed.verdict.and(self.redirect(redirect));
            if matches!(redirect, Redirect::Duplicate { .. } | Redirect::Write { from: 1, .. }) {
                weighed.printed = Printed::Anything;
            }
        }
        self.stdin_is_empty = outer_stdin;
        let hazard = std::mem::replace(&mut self.hazard, outer_hazard);
        Weighed { verdict: hazard.into_iter().fold(weighed.verdict, Verdict::and), ..weighed }
    }

    fn simple(&mut self, words: &[Word], input: &Printed, certain: bool) -> Weighed {
        let (assignments, words) = words.split_at(words.iter().take_while(|word| word.assigns().is_some()).count());
        let arguments: Vec<_> = words.iter().map(|word| self.expand(word, true)).collect();
        let mut verdict = Verdict::allow();
        for assignment in assignments {
            let name = assignment.assigns().unwrap_or_default();
            let value = self.assigned_value(assignment, name);
            let allowed = if words.is_empty() {
                certain && self.bind(name, value)
            } else {
                self.policy.programs.may_set(name) && value.shape == Shape::Literal && !value.could_be_supplied()
            };
            if !allowed {
                verdict = verdict.and(sets(name));
            }
        }
        if words.is_empty() {
            return verdict.into();
        }
        let weighed = self.call(&arguments, input);
        Weighed { verdict: weighed.verdict.and(verdict), ..weighed }
    }

    fn assigned_value(&mut self, assignment: &Word, name: &str) -> Argument {
        let mut pieces = assignment.0.clone();
        if let Some(Piece::Bare(first)) = pieces.first_mut() {
            first.drain(..=name.len());
        }
        pieces.retain(|piece| !matches!(piece, Piece::Bare(text) if text.is_empty()));
        self.expand(&Word(pieces), false)
    }

    /// Only a fresh name that no shell or program gives a meaning.
    fn bind(&mut self, name: &str, value: Argument) -> bool {
        let harmless = name.starts_with(|c: char| c.is_ascii_lowercase()) && !name.contains("proxy")
            || PLAIN_NAMES.contains(&name);
        harmless && self.variables.insert(name.into(), value).is_none()
    }

    fn for_loop(&mut self, variable: &str, words: &[Word], body: &Script) -> Verdict {
        let values: Vec<_> = words.iter().map(|word| self.expand(word, true)).collect();
        let values = if values.is_empty() { vec![Argument::unknown()] } else { values };
        Verdict::strictest(values.into_iter().map(|value| {
            let value = match value.shape {
                Shape::Glob => Argument { shape: Shape::Match, ..value },
                Shape::Numbers => Argument::literal(&value.text),
                Shape::Literal | Shape::Match | Shape::Unknown => value,
            };
            let bound = self.bind(variable, value);
            self.loops += 1;
            let verdict = if self.calls > MAX_CALLS { too_long() } else { self.script(body, false).verdict };
            (self.calls, self.loops) = (self.calls + 1, self.loops - 1);
            self.variables.remove(variable);
            if bound { verdict } else { verdict.and(sets(variable)) }
        }))
    }

    fn redirect(&mut self, redirect: &Redirect) -> Verdict {
        match redirect {
            Redirect::Duplicate { .. } => Verdict::allow(),
            Redirect::Read(file) => {
                let file = self.expand(file, true);
                let uncertain =
                    (file.shape > Shape::Glob || file.text.contains(SOME_WORD)).then(|| uncertain(&file.text));
                uncertain.into_iter().fold(self.reading(&file), Verdict::and)
            }
            Redirect::Write { to, .. } => match self.expand(to, true) {
                file if file.as_literal() == Some("/dev/null") => Verdict::allow(),
                file if self.paths.is_disk(&file.text) => {
                    Verdict::deny(format!("it overwrites the disk `{}`", file.text))
                }
                file => Verdict::ask(format!("it writes to `{}`", file.text)),
            },
        }
    }

    fn reading(&self, file: &Argument) -> Verdict {
        // What a stand-in stands for could complete any name.
        if file.text.contains(SOME_NUMBER) {
            let in_proc = file.text.replacen(&format!("/proc/{SOME_NUMBER}/"), "/proc/[0-9]*/", 1);
            return self.reading(&Argument { text: in_proc.replace(SOME_NUMBER, "*"), shape: Shape::Match });
        }
        let folders = self.folders.iter().filter(|_| !file.text.starts_with('/'));
        let within = folders.map(|folder| Argument { text: format!("{folder}/{}", file.text), shape: file.shape });
        Verdict::strictest(within.chain([file.clone()]).map(|file| self.paths.reading(&file)))
    }

    /// The shell `splits` a word everywhere but in an assignment.
    fn expand(&mut self, word: &Word, splits: bool) -> Argument {
        let parts: Vec<_> = (word.0.iter())
            .map(|piece| {
                let (value, quoted) = match piece {
                    Piece::Bare(text) if splits && has_wildcard(word, text) => {
                        (Argument { text: text.clone(), shape: Shape::Glob }, true)
                    }
                    Piece::Bare(text) | Piece::Quoted(text) => (Argument::literal(text), true),
                    Piece::Variable { name, quoted } => (self.variable(name), *quoted),
                    Piece::Output { script, quoted } => (self.substitution(script).as_argument(), *quoted),
                    Piece::Stream(script) => {
                        self.needs_bash = true;
                        self.substitution(script);
                        (Argument::literal(STREAM), true)
                    }
                };
                if quoted || !splits { value } else { value.unquoted() }
            })
            .collect();
        if parts.iter().map(|part| part.text.len()).sum::<usize>() > shell::MAX_COMMAND_BYTES {
            self.note_hazard(too_long());
            return Argument::unknown();
        }
        let (joined, bare) = (Argument::join(&parts), |piece: &Piece| {
            matches!(piece, Piece::Output { quoted: false, .. } | Piece::Variable { quoted: false, .. })
        });
        // An unquoted word that turns out empty is no word at all.
        let may_vanish = splits
            && word.0.iter().all(bare)
            && joined.as_literal().is_some_and(|text| text.replace(SOME_WORD, "").is_empty());
        if may_vanish { Argument::numbers() } else { joined }
    }

    fn variable(&mut self, name: &str) -> Argument {
        match (self.variables.get(name), name) {
            (Some(value), _) => value.clone(),
            (None, "?") => Argument::literal(SOME_WORD),
            (None, "HOME") => Argument::literal("~"),
            (None, "USER" | "PATH" | "HOSTNAME" | "SHELL" | "LANG" | "PWD") => Argument::unknown(),
            (None, _) => {
                self.note_hazard(Verdict::ask(format!(
                    "it uses `${name}`, whose value is not known and may be a secret"
                )));
                Argument { text: format!("${name}"), shape: Shape::Unknown }
            }
        }
    }

    fn substitution(&mut self, script: &Script) -> Printed {
        let weighed = self.script(script, false);
        self.note_hazard(weighed.verdict);
        weighed.printed
    }

    fn note_hazard(&mut self, verdict: Verdict) {
        self.hazard = Some(Verdict::strictest(self.hazard.take().into_iter().chain([verdict])));
    }
}

/// A `[` on its own is the name of `test`.
fn has_wildcard(word: &Word, bare: &str) -> bool {
    bare.contains(['*', '?']) || (bare.contains('[') && (word.0.len() > 1 || bare.contains(']')))
}

fn uncertain(text: &str) -> Verdict {
    let what = if text == "*" { "a wildcard or substitution".into() } else { format!("`{text}`") };
    Verdict::ask(format!("what {what} expands to is not known, and could be an option or a file of credentials"))
}

fn sets(variable: &str) -> Verdict {
    Verdict::ask(format!("it sets `{variable}`, which can change what a command does"))
}

fn too_long() -> Verdict {
    Verdict::ask("it has too many parts to check")
}
