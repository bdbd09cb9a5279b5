//! The verdict on one program and its arguments.

use std::sync::LazyLock;

use regex::Regex;

use super::{Judge, MAX_CALLS, MAX_FOLDERS, MAX_NESTING, Weighed, sets, too_long, uncertain};
use crate::{
    alert::HostName,
    policy::{
        Level, Verdict,
        argument::{Argument, Printed, SOME_NUMBER, SOME_WORD, STREAM, Shape},
        language::{awk, check_jq, sed},
        programs::{Prints, Read},
        usage::{Call, Kind, Misfit},
    },
    text,
};

impl Judge<'_> {
    pub(super) fn call(&mut self, arguments: &[Argument], input: &Printed) -> Weighed {
        self.calls += arguments.iter().map(|argument| 1 + argument.text.len() / 64).sum::<usize>();
        if self.calls > MAX_CALLS || self.nesting > MAX_NESTING {
            return too_long().into();
        }
        self.nesting += 1;
        let weighed = match arguments.iter().position(|argument| argument.shape == Shape::Numbers) {
            // None, one or several numbers each shift the other arguments differently.
            Some(index) => {
                // An option that is left without its value is only an error.
                let ends_an_option =
                    index + 1 == arguments.len() && index > 0 && arguments[index - 1].text.starts_with('-');
                Verdict::strictest((usize::from(ends_an_option)..=3).rev().map(|count| {
                    let mut arguments = arguments.to_vec();
                    arguments.splice(index..=index, vec![Argument::literal(SOME_NUMBER); count]);
                    self.call(&arguments, input).verdict
                }))
                .into()
            }
            None if arguments.iter().any(|argument| argument.text.contains(SOME_WORD)) => {
                Verdict::strictest([SOME_NUMBER, ""].map(|word| {
                    let arguments: Vec<_> = arguments
                        .iter()
                        .map(|argument| argument.replacing(SOME_WORD, &Argument::literal(word)))
                        .collect();
                    self.call(&arguments, input).verdict
                }))
                .into()
            }
            None => {
                let weighed = self.as_read(arguments, input);
                let forbidden = self.forbidden(arguments, weighed.verdict.level == Level::Allow);
                Weighed { verdict: weighed.verdict.and(forbidden), ..weighed }
            }
        };
        self.nesting -= 1;
        weighed
    }

    /// The most lenient verdict among the reads that the arguments fit.
    fn as_read(&mut self, arguments: &[Argument], input: &Printed) -> Weighed {
        let [name, arguments @ ..] = arguments else { return Verdict::allow().into() };
        let Some(name) = name.as_literal() else { return uncertain(&name.text).into() };
        let Some(program) = self.policy.programs.exactly(name).filter(|program| !program.reads.is_empty()) else {
            return Verdict::ask(format!("`{name}` is not known to be a read")).into();
        };
        let reads_streams = self.policy.programs.reads_streams(name);
        if !reads_streams && arguments.iter().any(|argument| argument.text.contains(STREAM)) {
            return Verdict::ask(format!("`{name}` could take what `<(…)` gives it for a config")).into();
        }
        let (mut best, mut misfit): (Option<Weighed>, _) = (None, Misfit::Operands);
        for read in &program.reads {
            match read.usage.fit(arguments) {
                Ok(call) => {
                    let weighed = self.fitted(read, &call, input);
                    if weighed.verdict.level == Level::Allow {
                        return weighed;
                    }
                    best = best.into_iter().chain([weighed]).min_by_key(|weighed| weighed.verdict.level);
                }
                Err(why) => misfit = misfit.max(why),
            }
        }
        best.unwrap_or_else(|| explain(name, arguments, misfit).into())
    }

    fn fitted(&mut self, read: &Read, call: &Call, input: &Printed) -> Weighed {
        let mut verdict = Verdict::strictest(call.words.iter().map(|(kind, word)| self.word(kind, word)));
        if read
            .input
            .as_ref()
            .is_some_and(|kinds| !kinds.iter().any(|kind| kind.fits(&input.as_argument(), read.usage.ignore_case)))
        {
            verdict =
                verdict.and(Verdict::ask("what it would be sent on its standard input is not known to be a read"));
        }
        let (values, operands) = call.words.split_at(call.first_operand);
        let is_supplied =
            |(kind, word): &&(&Kind, Argument)| matches!(kind, Kind::Path | Kind::File) && word.could_be_supplied();
        if let Some((_, file)) = values.iter().find(is_supplied) {
            verdict = verdict.and(Verdict::ask(format!(
                "with `{}`, it could be handed a config of the command's own making",
                file.text
            )));
        }
        verdict = verdict.and(self.search_for_secrets(call));
        if read.usage.feeds_its_input {
            return verdict.and(self.call(&fed(call, input), &Printed::NOTHING).verdict).into();
        } else if !call.command.is_empty() {
            let inner = self.call(&call.command, input);
            return Weighed { verdict: verdict.and(inner.verdict), ..inner };
        }
        let of_kind =
            |wanted: fn(&Kind) -> bool| operands.iter().filter(move |(kind, _)| wanted(kind)).map(|(_, word)| word);
        let files: Vec<_> = of_kind(|kind| matches!(kind, Kind::Path | Kind::File | Kind::Tree)).collect();
        for command in &call.execs {
            for folder in files.iter().map(|folder| folder.text.as_str()).chain(files.is_empty().then_some(".")) {
                let found = Argument { text: format!("{folder}/**"), shape: Shape::Glob };
                let command: Vec<_> = command.iter().map(|word| word.replacing("{}", &found)).collect();
                verdict = verdict.and(self.call(&command, &Printed::Anything).verdict);
            }
        }
        let printed = match (read.prints, files.as_slice()) {
            (Some(Prints::Ids), _) => Printed::Numbers,
            (Some(Prints::Word), _) => Printed::Text(SOME_WORD.into()),
            (Some(Prints::Words), _) => Printed::Text(format!("{SOME_WORD} {SOME_WORD}")),
            (Some(Prints::Operands), _) => {
                // Shells differ on whether `echo` reads escapes and options.
                let words = call
                    .words
                    .iter()
                    .map(|(_, word)| word.as_literal().filter(|text| !text.contains('\\') && !text.starts_with('-')));
                words.collect::<Option<Vec<_>>>().map_or(Printed::Anything, |words| Printed::Text(words.join(" ")))
            }
            (Some(Prints::Lines), []) if !matches!(input, Printed::Text(_)) => input.clone(),
            (Some(Prints::Matches), [glob]) if glob.shape == Shape::Glob => Printed::Paths(glob.text.clone()),
            (Some(Prints::Descendants), [folder]) if call.execs.is_empty() => {
                Printed::Paths(format!("{}/**", folder.text))
            }
            _ => Printed::Anything,
        };
        Weighed { verdict, printed }
    }

    /// Config files are read all day, and redaction guards them; but one searched for its password is a credential.
    fn search_for_secrets(&mut self, call: &Call) -> Verdict {
        static SECRET: LazyLock<Regex> = LazyLock::new(|| {
            text::fixed_regex(
                r"(?i-u:pass(?:word|wd)|requirepass|masterauth|secret|token|credential|(?:api|access|private)[_. -]?key)s?(?:[^A-Za-z]|$)",
            )
        });
        let is_config = |(kind, file): &(&Kind, Argument)| {
            matches!(kind, Kind::File | Kind::Tree) && !self.paths.is_log(&file.text)
        };
        self.read_config |= call.words.iter().any(is_config);
        let mut searches = call
            .words
            .iter()
            .filter(|(kind, _)| matches!(kind, Kind::Text | Kind::Any | Kind::Awk | Kind::Sed | Kind::Jq));
        match searches.find(|(_, word)| self.read_config && SECRET.is_match(&word.text)) {
            Some((_, word)) => {
                Verdict::ask(format!("`{}` looks for a secret in a file that is not a log", text::clip(&word.text, 40)))
            }
            None => Verdict::allow(),
        }
    }

    fn word(&mut self, kind: &Kind, word: &Argument) -> Verdict {
        let in_language = |language: &str, checked: Result<(), &str>| {
            checked.map_or_else(|fault| Verdict::ask(format!("its {language} {fault}")), |()| Verdict::allow())
        };
        match kind {
            Kind::File if word.as_literal() == Some(STREAM) => Verdict::allow(),
            Kind::File => self.reading(word),
            Kind::Tree if word.text.contains(SOME_NUMBER) => uncertain(&word.text),
            Kind::Tree => self.paths.reading_tree(word),
            Kind::Url => self.url(word),
            Kind::Host => self.reaching(&word.text, HostName::from_address(&word.text)),
            Kind::Shell => self.shell_string(&word.text),
            // What it stands for could spell a keyword, or hold a delimiter.
            Kind::Awk | Kind::Sed | Kind::Jq | Kind::Sql if word.text.contains(SOME_NUMBER) => uncertain(&word.text),
            Kind::Awk => in_language("awk program", awk::check(&word.text)),

            Kind::Sed => in_language("sed script", sed::check(&word.text)),
            Kind::Jq => in_language("jq filter", check_jq(&word.text)),
            Kind::Sql => self.policy.sql.judge(&word.text),
            Kind::Folder if self.loops > 0 => Verdict::ask("it changes folder in a loop"),
            Kind::Folder => {
                // An earlier `cd` may not have happened, so a relative name could start from any of them.
                let starts = self.folders.iter().filter(|_| !word.text.starts_with(['/', '~']));
                let within: Vec<_> = starts.map(|start| format!("{start}/{}", word.text)).collect();
                self.folders.extend([word.text.clone()].into_iter().chain(within));
                let too_many = self.folders.len() > MAX_FOLDERS;
                self.folders.drain(..self.folders.len().saturating_sub(MAX_FOLDERS));
                if too_many || word.text.split('/').any(|name| ["dev", "fd"].contains(&name)) {
                    uncertain(&word.text)
                } else {
                    Verdict::allow()
                }
            }
            Kind::Setting => match word.text.split('=').next().unwrap_or_default() {
                name if self.policy.programs.may_set(name)
                    && !word.could_be_supplied()
                    && !word.text.ends_with("=stdin") =>
                {
                    Verdict::allow()
                }
                name => sets(name),
            },
            Kind::Literal(_) | Kind::Pattern(_) | Kind::Any | Kind::Text | Kind::Number | Kind::Path => {
                Verdict::allow()
            }
            Kind::Command | Kind::Xargs | Kind::Exec | Kind::End | Kind::Separator | Kind::System | Kind::Disk => {
                uncertain(&word.text)
            }
        }
    }

    fn url(&self, url: &Argument) -> Verdict {
        let start = url.certain_start();
        let rest = start.strip_prefix("http://").or(start.strip_prefix("https://")).unwrap_or(start);
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        // Parsers of URLs disagree about `@` and `\`, and curl expands braces.
        let plain =
            authority.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c)) && !authority.ends_with(':');
        if !plain || (url.shape != Shape::Literal && path.is_empty()) {
            return Verdict::ask(format!("`{}` is not a plain HTTP address", url.text));
        }
        let doubt = self.paths.doubtful_word_in_url(&url.text[start.len() - path.len()..]);
        let doubt =
            doubt.map(|word| Verdict::ask(format!("a request for `{word}` may change something, or show secrets")));
        doubt.into_iter().fold(self.reaching(authority, HostName::from_address(authority)), Verdict::and)
    }

    fn reaching(&self, written: &str, host: Option<HostName>) -> Verdict {
        match host {
            Some(host) if !written.contains(['@', '/', ',']) && (host.is_loopback() || Some(&host) == self.target) => {
                Verdict::allow()
            }
            _ => Verdict::ask(format!("it sends a request to `{written}`, which is neither loopback nor the target")),
        }
    }
}

/// The command that xargs runs.
fn fed(call: &Call, input: &Printed) -> Vec<Argument> {
    let option = |names: &[&str]| call.options.iter().rev().find(|(name, _)| names.contains(&name.as_str()));
    let line = match input {
        // xargs reads quotes and blanks in its own way.
        Printed::Text(_) => Argument::unknown(),
        other => other.as_argument(),
    };
    if let Some((_, placeholder)) = option(&["-I", "-i", "--replace"]) {
        let placeholder = placeholder.as_ref().map_or(Some("{}"), Argument::as_literal).filter(|text| !text.is_empty());
        let line = if line.shape == Shape::Numbers { Argument::literal(&line.text) } else { line };
        // A later -n or -L cancels the placeholder.
        return match placeholder.filter(|_| option(&["-n", "-L", "--max-args", "--max-lines"]).is_none()) {
            Some(placeholder) => call.command.iter().map(|word| word.replacing(placeholder, &line)).collect(),
            None => vec![Argument::unknown()],
        };
    }
    let whole_names = line.shape == Shape::Match && option(&["-0", "--null"]).is_some();
    let lines = if whole_names { Argument { shape: Shape::Glob, ..line } } else { line.unquoted() };
    call.command.iter().cloned().chain([lines]).collect()
}

fn explain(name: &str, arguments: &[Argument], misfit: Misfit) -> Verdict {
    match misfit {
        Misfit::Uncertain(text) => uncertain(&text),
        Misfit::Option(option) => {
            Verdict::ask(format!("`{name}` with `{}` is not known to be a read", text::clip(&option, 40)))
        }
        Misfit::Needs(_) | Misfit::Operands => {
            let words: Vec<_> =
                [name].into_iter().chain(arguments.iter().map(|argument| argument.text.as_str())).collect();
            Verdict::ask(format!("`{}` is not known to be a read", text::clip(&words.join(" "), 60)))
        }
    }
}
