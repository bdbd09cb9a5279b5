//! The forms of secret that span lines: private keys, and a value on the line after its name.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use super::{MARK, patterns::SECRET_NAME};
use crate::text::fixed_regex;

/// More than the largest key has, so that a lone BEGIN line cannot hide all that follows it.
const MAX_KEY_LINES: usize = 250;

static KEY_BEGINS: LazyLock<Regex> = LazyLock::new(|| {
    fixed_regex(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:[ \x22']*(?:[\r\n\\]|$)| ?[A-Za-z0-9+/]{20})")
});
static KEY_ENDS: LazyLock<Regex> = LazyLock::new(|| fixed_regex(r"-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----"));
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    fixed_regex(&format!(r#"name"?: "?[A-Za-z0-9_.-]*{SECRET_NAME}"?,?\r?\n|{SECRET_NAME}: [|>]-?\r?\n"#))
});
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| fixed_regex(r#"^[ \t]*"?value"?: ([^\r\n]+)|^[ \t]+([^[:space:]]*[^[:space:]:{])\r?\n?$"#));
/// A line from the middle of a key, as `tail` or `grep` shows it.
static BASE64_LINE: LazyLock<Regex> =
    LazyLock::new(|| fixed_regex(r"(?m)(?:^|[ \t])([A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?)\r?$"));

/// What the lines so far leave open. It is carried from one piece of a stream to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Block {
    None,
    Key { lines: usize },
    AfterName,
}

impl Block {
    pub fn redact<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        let several_lines = text.contains('\n') || text.len() >= 64;
        let suspect =
            || text.contains("PRIVATE KEY") || (several_lines && (NAME.is_match(text) || BASE64_LINE.is_match(text)));
        if *self == Self::None && !suspect() {
            return text.into();
        }
        let mut clean = String::new();
        text.split_inclusive('\n').for_each(|line| self.line(line, &mut clean));
        clean.into()
    }

    fn line(&mut self, mut line: &str, clean: &mut String) {
        loop {
            if let Self::Key { lines } = *self {
                let Some(end) = KEY_ENDS.find(line) else {
                    *self = if lines < MAX_KEY_LINES { Self::Key { lines: lines + 1 } } else { Self::None };
                    return;
                };
                (line, *self) = (&line[end.end()..], Self::None);
            }
            let Some(begin) = KEY_BEGINS.find(line) else { break };
            clean.extend([&line[..begin.start()], MARK]);
            (line, *self) = (&line[begin.end()..], Self::Key { lines: 0 });
        }
        let value =
            VALUE.captures(line).filter(|_| *self == Self::AfterName).and_then(|found| found.get(1).or(found.get(2)));
        // A hash in hex has letters of one case only.
        let mixed_case =
            |run: &regex::Match| run.as_str().contains(char::is_uppercase) && run.as_str().contains(char::is_lowercase);
        match value.or_else(|| BASE64_LINE.captures(line)?.get(1).filter(mixed_case)) {
            Some(secret) => clean.extend([&line[..secret.start()], MARK, &line[secret.end()..]]),
            None => clean.push_str(line),
        }
        *self = if NAME.is_match(line) { Self::AfterName } else { Self::None };
    }
}
