//! Places outside values in a playbook's command without letting them change its shape.
//!
//! The template engine marks each value. The command is parsed with a stand-in for each, and only then do the
//! values go into the words.

use super::{Body, Piece, Redirect, Script, Word, is_plain, parse};
use crate::{policy::REDACTION_MARK, text};

const OPEN: char = '\u{1}';
const CLOSE: char = '\u{2}';
/// Stand-ins come from a private-use plane, and the parser takes them for ordinary letters.
const FIRST_STAND_IN: u32 = 0xF_0000;
const MAX_VALUES: usize = 256;

/// Programs that read an argument as code.
const INTERPRETERS: [&str; 31] = [
    "sh",
    "bash",
    "dash",
    "ash",
    "zsh",
    "ksh",
    "su",
    "runuser",
    "eval",
    "ssh",
    "watch",
    "flock",
    "script",
    "env",
    "awk",
    "gawk",
    "mawk",
    "sed",
    "jq",
    "perl",
    "python",
    "ruby",
    "node",
    "php",
    "lua",
    "psql",
    "mysql",
    "mariadb",
    "sqlite",
    "mongosh",
    "clickhouse-client",
];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the value {value:?} {fault}")]
pub struct FillError {
    value: String,
    fault: &'static str,
}

fn refuse<T>(value: &str, fault: &'static str) -> Result<T, FillError> {
    Err(FillError { value: text::clip(value, 80).into(), fault })
}

/// What a template prints in place of `value`.
pub fn mark_value(value: &str) -> Result<String, FillError> {
    let fault = if value.is_empty() {
        "is empty"
    } else if value.starts_with('-') {
        "starts with `-`, so it would be read as an option"
    } else if value.contains(REDACTION_MARK) {
        "looked like a secret, and was redacted"
    } else if value.contains(['*', '?', '[']) {
        "holds a wildcard"
    } else if value.contains(char::is_control) {
        "holds a control character"
    } else if value.split('/').any(|segment| segment == "..") {
        "holds a `..` segment"
    } else {
        return Ok(format!("{OPEN}{value}{CLOSE}"));
    };
    refuse(value, fault)
}

/// The command for a rendered template whose values went through [`mark_value`].
pub fn fill(rendered: &str) -> Result<String, FillError> {
    let mut parts = rendered.split([OPEN, CLOSE]);
    let mut skeleton = parts.next().unwrap_or_default().to_owned();
    let mut values = Vec::new();
    while let Some(value) = parts.next() {
        if values.len() == MAX_VALUES {
            return refuse(value, "is one too many for a command");
        }
        skeleton.extend(char::from_u32(FIRST_STAND_IN + values.len() as u32));
        skeleton.push_str(parts.next().unwrap_or_default());
        values.push(value);
    }
    let values = Values(values);
    match parse(&skeleton) {
        Ok(mut script) => values.fill_script(&mut script, false).map(|()| script.to_string()),
        Err(_) => values.fill_text(&skeleton, true),
    }
}

struct Values<'a>(Vec<&'a str>);

impl Values<'_> {
    fn get(&self, stand_in: char) -> Option<&str> {
        self.0.get(u32::from(stand_in).checked_sub(FIRST_STAND_IN)? as usize).copied()
    }

    /// `as_code` is set where something other than this shell will parse the words again.
    fn fill_script(&self, script: &mut Script, as_code: bool) -> Result<(), FillError> {
        let as_code = as_code
            || script
                .0
                .iter()
                .any(|(_, command)| matches!(&command.body, Body::Simple(words) if words.iter().any(is_interpreter)));
        for (_, command) in &mut script.0 {
            for redirect in &mut command.redirects {
                if let Redirect::Read(file) | Redirect::Write { to: file, .. } = redirect {
                    self.fill_word(file, as_code)?;
                }
            }
            match &mut command.body {
                Body::Simple(words) => {
                    let program = words.iter().find(|word| word.assigns().is_none()).and_then(Word::text);
                    if let Some(value) = program.and_then(|program| self.get(program.chars().next()?)) {
                        return refuse(value, "stands where the program's name belongs");
                    }
                    words.iter_mut().try_for_each(|word| self.fill_word(word, as_code))?;
                }
                Body::Group(inner) | Body::Subshell(inner) => self.fill_script(inner, as_code)?,
                Body::If { condition, then, otherwise } => {
                    [condition, then]
                        .into_iter()
                        .chain(otherwise)
                        .try_for_each(|inner| self.fill_script(inner, as_code))?;
                }
                Body::For { words, body, .. } => {
                    // The loop's variable may be used unquoted.
                    words.iter_mut().try_for_each(|word| self.fill_word(word, true))?;
                    self.fill_script(body, as_code)?;
                }
            }
        }
        Ok(())
    }

    fn fill_word(&self, word: &mut Word, as_code: bool) -> Result<(), FillError> {
        let as_code = as_code || word.assigns().is_some_and(|name| name.chars().all(|c| !c.is_lowercase()));
        for mut piece in std::mem::take(&mut word.0) {
            match &mut piece {
                Piece::Bare(text) => {
                    for c in text.chars() {
                        // A bare comma could complete a brace expansion, and a bare `=` an assignment.
                        let bare = self.get(c).is_none_or(|value| {
                            is_plain(value) && !value.contains([',', '=']) && !value.contains("..")
                        });
                        let filled = self.fill_text(&c.to_string(), as_code)?;
                        word.push(if bare { Piece::Bare(filled) } else { Piece::Quoted(filled) });
                    }
                    continue;
                }
                Piece::Quoted(text) => *text = self.fill_text(text, as_code)?,
                Piece::Output { script, .. } | Piece::Stream(script) => self.fill_script(script, true)?,
                Piece::Variable { .. } => {}
            }
            word.push(piece);
        }
        Ok(())
    }

    fn fill_text(&self, text: &str, as_code: bool) -> Result<String, FillError> {
        let mut filled = String::new();
        for c in text.chars() {
            match self.get(c) {
                Some(value) if as_code && !is_plain(value) => {
                    return refuse(value, "holds spaces or punctuation, and this command could read it as code");
                }
                Some(value) => filled.push_str(value),
                None => filled.push(c),
            }
        }
        Ok(filled)
    }
}

fn is_interpreter(word: &Word) -> bool {
    let text = word.text().unwrap_or_default();
    let name = text.rsplit('/').next().unwrap_or_default();
    INTERPRETERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(template: &str, value: &str) -> Result<String, FillError> {
        fill(&template.replace("{{}}", &mark_value(value)?))
    }

    #[test]
    fn a_value_is_one_word_in_any_quotes() {
        assert_eq!(filled("systemctl restart {{}}", "shop@1.service").unwrap(), "systemctl restart shop@1.service");
        assert_eq!(filled("df {{}}/x", "/a b; id").unwrap(), "df '/a b; id'/x");
        assert_eq!(filled(r#"grep "got {{}}" f"#, "$(id)").unwrap(), "grep 'got $(id)' f");
        assert_eq!(filled("grep '{{}}' f", "it's").unwrap(), r#"grep "it's" f"#);
    }

    #[test]
    fn dangerous_values_fail_with_a_reason() {
        for (template, value, fault) in [
            ("ls {{}}", "", "is empty"),
            ("ls {{}}", "--all", "option"),
            ("ls {{}}", "/tmp/*", "wildcard"),
            ("ls {{}}", "a\nb", "control"),
            ("ls /srv/{{}}", "../etc", "`..`"),
            ("{{}} x", "reboot", "program's name"),
            ("sudo sh -c 'ls {{}}'", "a;id", "as code"),
            ("echo ls {{}} | sh", "a;id", "as code"),
            ("ls `echo {{}}`", "a b", "as code"),
        ] {
            assert!(filled(template, value).unwrap_err().to_string().contains(fault), "{template} {value}");
        }
    }
}
