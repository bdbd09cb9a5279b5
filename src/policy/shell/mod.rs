//! The part of the shell's grammar that stanch understands.
//!
//! A command is parsed once. What is shown, stored and run is this tree printed again, so a shell never sees
//! syntax that the policy did not.

mod fill;
mod parse;
mod print;

pub use fill::{FillError, fill, mark_value};
pub use parse::{MAX_COMMAND_BYTES, Unsupported, parse};
pub use print::quote;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Script(pub Vec<(Joiner, Command)>);

/// How a command follows the one before it. The first has `Then`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Joiner {
    Then,
    And,
    Or,
    Pipe,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub negated: bool,
    pub body: Body,
    pub redirects: Vec<Redirect>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    /// Assignments, a program and its arguments.
    Simple(Vec<Word>),
    Group(Script),
    Subshell(Script),
    If {
        condition: Script,
        then: Script,
        otherwise: Option<Script>,
    },
    For {
        variable: String,
        words: Vec<Word>,
        body: Script,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Redirect {
    Read(Word),
    Write { from: u8, append: bool, to: Word },
    Duplicate { from: u8, to: u8 },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Word(pub Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// Unquoted, so `*`, `?` and `[` are wildcards, and a leading `~` is a home folder.
    Bare(String),
    Quoted(String),
    Variable {
        name: String,
        quoted: bool,
    },
    /// `$(…)`
    Output {
        script: Script,
        quoted: bool,
    },
    /// `<(…)`
    Stream(Script),
}

impl Word {
    pub fn bare(text: &str) -> Self {
        Self(vec![Piece::Bare(text.into())])
    }

    /// Its text, when it holds no variable or substitution.
    pub fn text(&self) -> Option<String> {
        let text = self.0.iter().map(|piece| match piece {
            Piece::Bare(text) | Piece::Quoted(text) => Some(text.as_str()),
            Piece::Variable { .. } | Piece::Output { .. } | Piece::Stream(_) => None,
        });
        text.collect()
    }

    /// Whether the shell passes it on exactly as written.
    pub fn is_literal(&self) -> bool {
        self.0.iter().all(|piece| match piece {
            Piece::Bare(text) => !text.contains(['*', '?', '[', '~']),
            Piece::Quoted(_) => true,
            Piece::Variable { .. } | Piece::Output { .. } | Piece::Stream(_) => false,
        })
    }

    /// `NAME`, when this is `NAME=…`.
    pub fn assigns(&self) -> Option<&str> {
        let Some(Piece::Bare(text)) = self.0.first() else { return None };
        text.split_once('=').map(|(name, _)| name).filter(|name| is_name(name))
    }

    fn push(&mut self, piece: Piece) {
        match (self.0.last_mut(), piece) {
            (Some(Piece::Bare(last)), Piece::Bare(more)) | (Some(Piece::Quoted(last)), Piece::Quoted(more)) => {
                last.push_str(&more);
            }
            (_, Piece::Bare(empty)) if empty.is_empty() => {}
            (_, piece) => self.0.push(piece),
        }
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && text.chars().all(is_name_char)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Text that means only itself, to a shell and to the little languages of awk and sed.
fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_./:@%+=,-".contains(c))
}

/// `command` as it runs through `sudo -n`. Plain commands each get their own, so that sudoers can list them.
pub fn with_sudo(command: &str) -> String {
    const SHELL_ONLY: [&str; 9] = ["cd", "export", "set", "umask", "ulimit", ".", "source", "exec", "exit"];
    let plain = |command: &Command| {
        let Body::Simple(words) = &command.body else { return false };
        let harmless = |redirect: &Redirect| match redirect {
            Redirect::Write { to, .. } => to.text().is_some_and(|to| to == "/dev/null"),
            Redirect::Duplicate { .. } => true,
            Redirect::Read(_) => false,
        };
        let program = words.first().filter(|word| word.assigns().is_none()).and_then(Word::text);
        program.is_some_and(|program| !SHELL_ONLY.contains(&program.as_str()))
            && words.iter().all(Word::is_literal)
            && command.redirects.iter().all(harmless)
    };
    match parse(command) {
        Ok(mut script) if script.0.iter().all(|(_, command)| plain(command)) => {
            for (_, command) in &mut script.0 {
                if let Body::Simple(words) = &mut command.body
                    && words.first().and_then(Word::text).is_some_and(|program| program != "sudo")
                {
                    words.splice(0..0, [Word::bare("sudo"), Word::bare("-n")]);
                }
            }
            script.to_string()
        }
        _ => format!("sudo -n sh -c {}", quote(command)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sudo_covers_every_part() {
        for (command, expected) in [
            ("systemctl restart shop", "sudo -n systemctl restart shop"),
            ("nginx -t && sudo nginx -s reload", "sudo -n nginx -t && sudo nginx -s reload"),
            ("rm /var/log/*.1", "sudo -n sh -c 'rm /var/log/*.1'"),
            ("echo 1 > /proc/x", "sudo -n sh -c 'echo 1 > /proc/x'"),
            ("cd /srv && make", "sudo -n sh -c 'cd /srv && make'"),
        ] {
            assert_eq!(with_sudo(command), expected);
        }
    }
}
