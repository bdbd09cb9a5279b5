//! Looks for what nobody may approve. Unlike a read, it needs no proof: a likeness is enough.

use std::sync::Arc;

use super::{Judge, MAX_NESTING};
use crate::policy::{
    Verdict,
    argument::{Argument, Printed},
    programs::Forbidden,
    shell::Unsupported,
    usage::{Kind, Usage},
};

/// After these options, a credential is used, written or left out rather than shown, which a person may approve.
const USING_OPTIONS: [&str; 4] = ["-i", "-f", "-v", "-out"];
const USING_WORDS: [&str; 11] =
    ["key", "config", "cert", "defaults", "identity", "env-file", "filename", "exclude", "volume", "mount", "values"];

impl Judge<'_> {
    /// In a proved read, each file was already judged for what the program does with it.
    pub(super) fn forbidden(&mut self, arguments: &[Argument], proved_read: bool) -> Verdict {
        let [name, arguments @ ..] = arguments else { return Verdict::allow() };
        let program = self.policy.programs.resembling(&name.text);
        let applies = |forbid: &&Arc<Forbidden>| {
            self.resembles(&forbid.usage, arguments)
                && !arguments.iter().any(|argument| forbid.unless.contains(&argument.text))
        };
        if let Some(forbid) = program.and_then(|program| program.forbids.iter().find(applies)) {
            return Verdict::deny(&forbid.because);
        }
        let has = |option: &String| arguments.iter().any(|argument| argument.text.starts_with(option));
        if proved_read || program.is_some_and(|program| program.blind || program.blind_with.iter().any(has)) {
            return Verdict::allow();
        }
        if program.is_some_and(|program| program.runs_commands) {
            let inner = arguments.iter().position(|argument| self.policy.programs.resembling(&argument.text).is_some());
            let (own, inner) = arguments.split_at(inner.unwrap_or(arguments.len()));
            let scripts = own.iter().filter(|argument| argument.text.contains(' ') && self.nesting < MAX_NESTING / 2);
            let scripts: Vec<_> = scripts.map(|script| script.text.as_str()).collect();
            let in_scripts = Verdict::strictest(scripts.into_iter().map(|script| self.shell_string(script)));
            return in_scripts.and(self.named_credential(own, false)).and(self.call(inner, &Printed::Anything).verdict);
        }
        self.named_credential(arguments, program.is_some_and(|program| program.shows_files))
    }

    /// A name without a folder, such as `cache.key`, is a file only to a program that `shows_files`.
    fn named_credential(&self, arguments: &[Argument], shows_files: bool) -> Verdict {
        let uses = |word: &str| {
            let is_setting = word
                .split_once('=')
                .is_some_and(|(name, _)| !name.is_empty() && name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_'));
            is_setting
                || USING_OPTIONS.contains(&word)
                || (word.starts_with('-') && USING_WORDS.iter().any(|part| word.contains(part)))
        };
        let is_credential = |name: &&str| {
            let is_file = (shows_files || name.contains('/') || name.starts_with("id_")) && !name.starts_with("//");
            is_file && self.paths.is_credential(name)
        };
        let mut previous = "";
        for text in arguments.iter().map(|argument| argument.text.as_str()) {
            let mut names = text.split(|c: char| c.is_whitespace() || "=@:'\"(),".contains(c));
            if !uses(previous)
                && !uses(text)
                && let Some(file) = names.find(is_credential)
            {
                return Verdict::deny(format!("`{file}` holds credentials"));
            }
            previous = if text.contains('=') { "" } else { text };
        }
        Verdict::allow()
    }

    /// Whether the required options are there, and the operands in order, among whatever else.
    fn resembles(&self, usage: &Usage, arguments: &[Argument]) -> bool {
        let mut operands = usage.likely_operands(arguments);
        let fits = |kind: &Kind, text: &str| match kind {
            Kind::System => {
                let within = self
                    .folders
                    .last()
                    .filter(|_| !text.starts_with(['/', '~']))
                    .map(|folder| format!("{folder}/{text}"));
                self.paths.is_system_tree(within.as_deref().unwrap_or(text))
            }
            Kind::Disk => self.paths.is_disk(text.strip_prefix("of=").unwrap_or(text)),
            other => other.fits(&Argument::literal(text), usage.ignore_case),
        };
        usage.required.iter().all(|names| names.iter().any(|name| usage.likely_has(name, arguments)))
            && (usage.slots.iter().filter(|slot| !slot.optional)).all(|slot| match slot.choices[..] {
                [Kind::End] => operands.next().is_none(),
                _ => operands.any(|operand| slot.choices.iter().any(|kind| fits(kind, &operand.text))),
            })
    }

    /// Text outside the listed grammar always asks. It is also cut roughly into commands, in case one is forbidden.
    pub(super) fn not_understood(&mut self, text: &str, what: &Unsupported) -> Verdict {
        let asks = Verdict::ask(format!("it uses {what}, which stanch does not check"));
        let text = text.replace(['\'', '"', '\\'], "");
        let commands = text.split(|c: char| ";|&(){}`\n".contains(c)).map(|command| {
            let keywords = ["do", "then", "else", "elif", "if", "while", "until", "time", "!"];
            let words = command.split(|c: char| c.is_whitespace() || c == '<').filter(|word| !word.is_empty());
            let arguments: Vec<_> =
                words.skip_while(|word| keywords.contains(word) || word.contains('=')).map(Argument::literal).collect();
            self.call(&arguments, &Printed::Anything).verdict
        });
        commands.fold(asks, Verdict::and)
    }
}
