//! Removes secrets from text before anything stores, sends or logs it.

mod blocks;
mod patterns;

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use self::blocks::Block;
use crate::{
    alert::{Alert, Labels, payload::Entry},
    text::fixed_regex,
};

pub const MARK: &str = "[redacted]";

/// A longer line is cut, so that memory stays bounded while waiting for its end.
const MAX_LINE_BYTES: usize = 256 << 10;
/// Dropped from the end of a cut line, since half of a secret there would match no pattern.
const CUT_MARGIN_BYTES: usize = 8 << 10;
/// A shorter configured secret would blank ordinary words.
const MIN_SECRET_BYTES: usize = 6;

#[derive(Clone, Default)]
pub struct Redactor {
    /// The config's own secrets, line by line and longest first.
    known: Vec<String>,
    /// The operator's own.
    patterns: Vec<Regex>,
}

impl Redactor {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let lines = secrets.into_iter().flat_map(str::lines).map(str::trim);
        let mut known: Vec<String> =
            lines.filter(|line| line.len() >= MIN_SECRET_BYTES && !line.starts_with("-----")).map(Into::into).collect();
        // As it stands in JSON, and in JSON within JSON.
        for secret in known.clone().into_iter().filter(|secret| secret.contains(['"', '\\'])) {
            let in_json = crate::text::escape_quotes(&secret);
            let twice = crate::text::escape_quotes(&in_json);
            known.extend([in_json, twice]);
        }
        known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self { known, patterns: Vec::new() }
    }

    pub fn with_patterns(self, patterns: Vec<Regex>) -> Self {
        Self { patterns, ..self }
    }

    pub fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.redact_lines(text, &mut Block::None)
    }

    pub fn redact_entry(&self, entry: &mut Entry) {
        match entry {
            Entry::Alert(alert) => self.redact_alert(alert),
            Entry::Unreadable { cause, stand_in } => {
                self.redact_in_place(cause);
                self.redact_alert(stand_in);
            }
        }
    }

    fn redact_alert(&self, alert: &mut Alert) {
        let redact_map = |map: &mut Labels| {
            for (name, value) in map.iter_mut() {
                // A label called `secret` holds the name of a Kubernetes Secret.
                if name != "secret" && patterns::names_a_secret(name) {
                    *value = MARK.into();
                }
                self.redact_in_place(value);
            }
        };
        redact_map(&mut alert.labels);
        redact_map(&mut alert.annotations);
        self.redact_in_place(&mut alert.generator_url);
    }

    pub fn redact_in_place(&self, text: &mut String) {
        if let Cow::Owned(clean) = self.redact(text) {
            *text = clean;
        }
    }

    pub fn stream(&self) -> RedactingStream<'_> {
        RedactingStream { redactor: self, line: Vec::new(), block: Block::None, skipping: false }
    }

    fn redact_lines<'t>(&self, text: &'t str, block: &mut Block) -> Cow<'t, str> {
        // Colours can stand between a name and its value.
        static COLOUR: LazyLock<Regex> = LazyLock::new(|| fixed_regex("\x1b\\[[0-9;]*m"));
        let mut text = match text.contains('\x1b') {
            true => block.redact(&COLOUR.replace_all(text, "")).into_owned().into(),
            false => block.redact(text),
        };
        for secret in &self.known {
            if text.contains(secret.as_str()) {
                text = text.replace(secret.as_str(), MARK).into();
            }
        }
        let built_in = patterns::matching(&text);
        for pattern in self.patterns.iter().chain(built_in) {
            if let Cow::Owned(clean) =
                pattern.replace_all(&text, |found: &regex::Captures| patterns::blank_secret(found, &text))
            {
                text = clean.into();
            }
        }
        text
    }
}

/// Redacts output as it arrives. It holds back an unfinished line, so a chunk's edge never splits a secret.
pub struct RedactingStream<'a> {
    redactor: &'a Redactor,
    line: Vec<u8>,
    block: Block,
    /// Within the rest of a line that was cut.
    skipping: bool,
}

impl RedactingStream<'_> {
    pub fn push(&mut self, mut chunk: &[u8]) -> String {
        if self.skipping {
            let Some(end) = chunk.iter().position(|byte| *byte == b'\n') else { return String::new() };
            (chunk, self.skipping) = (&chunk[end..], false);
        }
        let (whole_lines, unfinished) =
            chunk.split_at(chunk.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        let mut clean = String::new();
        if !whole_lines.is_empty() {
            self.line.extend_from_slice(whole_lines);
            clean = self.take_line();
        }
        self.line.extend_from_slice(unfinished);
        if self.line.len() > MAX_LINE_BYTES {
            let line = self.take_line();
            clean.push_str(&line[..line.floor_char_boundary(line.len().saturating_sub(CUT_MARGIN_BYTES))]);
            clean.push_str("[… the rest of this long line is left out …]");
            self.skipping = true;
        }
        clean
    }

    /// The last line. When the output was `cut` off, its last word may be half of a secret, and is dropped.
    pub fn finish(mut self, cut: bool) -> String {
        if cut {
            self.line.truncate(self.line.iter().rposition(u8::is_ascii_whitespace).unwrap_or(0));
        }
        self.take_line()
    }

    fn take_line(&mut self) -> String {
        let line = std::mem::take(&mut self.line);
        self.redactor.redact_lines(&String::from_utf8_lossy(&line), &mut self.block).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_their_surroundings_stay() {
        let redactor = Redactor::new(["our-own-webhook-word"]);
        for (text, expected) in [
            ("DB_PASSWORD=hunter2 next", "DB_PASSWORD=[redacted] next"),
            (
                r#"{"token":4711,"secret":null,"password":"x1"}"#,
                r#"{"token":"[redacted]","secret":null,"password":"[redacted]"}"#,
            ),
            (r#""password": 12,ab next"#, r#""password": [redacted] next"#),
            (r#"{"api_key": "a b\"c", "n": 1}"#, r#"{"api_key": "[redacted]", "n": 1}"#),
            ("postgres://shop:p@ss@db:5432/x", "postgres://shop:[redacted]@db:5432/x"),
            ("Authorization: Basic dXNlcjpwYXNz", "Authorization: Basic [redacted]"),
            ("Cookie: sid=abc; theme=dark", "Cookie: [redacted]"),
            ("run --token abc123 --fast", "run --token [redacted] --fast"),
            ("GET /?access_token=abc&page=2", "GET /?access_token=[redacted]&page=2"),
            ("mysql -h db -uroot -pS3cret shop", "mysql -h db -uroot -p[redacted] shop"),
            ("redis-cli -n 2 -a S3cret ping", "redis-cli -n 2 -a [redacted] ping"),
            ("curl -su bob:S3cret localhost", "curl -su bob:[redacted] localhost"),
            ("shop:S3cret@tcp(db:3306)/shop", "shop:[redacted]@tcp(db:3306)/shop"),
            ("Server=db;Uid=shop;Pwd=S3cret;", "Server=db;Uid=shop;Pwd=[redacted];"),
            ("ALTER ROLE a PASSWORD 'S3 cret';", "ALTER ROLE a PASSWORD '[redacted]';"),
            ("<password>S3cret</password>", "<password>[redacted]</password>"),
            ("root:$6$salt$Zm9vYmFyYmF6Zm9vYmFy:19000:", "root:[redacted]:19000:"),
            ("/blob?sv=2024&sig=Zm9vYmFy%3D", "/blob?sv=2024&sig=[redacted]"),
            (r#"{"name":"DB_PASSWORD","value":"S3cret"}"#, r#"{"name":"DB_PASSWORD","value":"[redacted]"}"#),
            (
                "- name: API_TOKEN\n  value: S3cret\n- name: MODE\n  value: fast",
                "- name: API_TOKEN\n  value: [redacted]\n- name: MODE\n  value: fast",
            ),
            ("b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtzc2gtZW\nrest", "[redacted]\nrest"),
            (
                r#"{"Authorization":["Basic dXNlcjpw"],"Cookie":["sid=abc"]}"#,
                r#"{"Authorization":["Basic [redacted]"],"Cookie":["[redacted]"]}"#,
            ),
            (r#"Cookie: a="b"; sid=c"#, "Cookie: [redacted]"),
            (
                "DB_PASSWORD_PROD=a&b STRIPE_KEY=$c pass: d",
                "DB_PASSWORD_PROD=[redacted] STRIPE_KEY=[redacted] pass: [redacted]",
            ),
            ("SetEnv DB_PASSWORD S3cret", "SetEnv DB_PASSWORD [redacted]"),
            ("define('DB_PASSWORD', 'S3cret');", "define('DB_PASSWORD', '[redacted]');"),
            ("https://0123456789abcdef0123456789@o1.example.com/4", "https://[redacted]@o1.example.com/4"),
            ("postgres://shop:a/b+c@db", "postgres://shop:[redacted]@db"),
            ("\x1b[36mpassword\x1b[0m=S3cret", "password=[redacted]"),
            ("password: |\n  S3cret\nnext: 1", "password: |\n  [redacted]\nnext: 1"),
            ("got our-own-webhook-word.", "got [redacted]."),
            ("a\n-----BEGIN EC PRIVATE KEY-----\nMHc\n-----END EC PRIVATE KEY-----\nb", "a\n[redacted]\nb"),
        ] {
            assert_eq!(redactor.redact(text), expected);
            assert_eq!(redactor.redact(expected), expected);
        }
    }

    #[test]
    fn what_a_diagnosis_needs_stays() {
        for text in [
            "Failed password for root from 192.0.2.1 port 4022",
            "image sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
            "request 550e8400-e29b-41d4-a716-446655440000 to http://shop:8080/a@b",
            "PasswordAuthentication no",
            "failed to refresh token: connection refused",
            "fatal: API_TOKEN environment variable is unset",
            "authorization: failed for user a",
            "proxy_pass: http://shop; imagePullSecret: regcred token_id=4411 TOKEN_FILE=/run/a",
            "PGPASSWORD=$POSTGRES_PASSWORD psql",
            "sk-learn-inference-server-7f6b5d8c9-x2x4z",
            "-----BEGIN RSA PRIVATE KEY----- expected but not found\nthe cause",
            "sudo: bob : PWD=/home/bob ; COMMAND=/bin/ls",
            "cat: /etc/passwd: Permission denied",
            "Access denied for user 'a'@'b' (using password: YES)",
            "mysql -P3306 --protocol=tcp; ssh -p 22",
            "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
            "error: invalid token: expired",
            "disk-usage-exporter-for-the-shop-7f6b5d8c9",
        ] {
            assert_eq!(Redactor::default().redact(text), text);
        }
    }

    #[test]
    fn a_chunks_edge_changes_nothing() {
        let text = "é token=abcdef\n-----BEGIN PRIVATE KEY-----\nMIIE\n-----END PRIVATE KEY-----\nname: A_SECRET\nvalue: b\nlast secret: xyz";
        let redactor = Redactor::default();
        for size in 1..text.len() {
            let mut stream = redactor.stream();
            let clean: String = text.as_bytes().chunks(size).map(|chunk| stream.push(chunk)).collect();
            assert_eq!(
                clean + &stream.finish(false),
                "é token=[redacted]\n[redacted]\nname: A_SECRET\nvalue: [redacted]\nlast secret: [redacted]"
            );
        }
    }

    #[test]
    fn a_key_that_never_ends_does_not_hide_the_rest() {
        let text = format!("-----BEGIN PRIVATE KEY-----\n{}the cause", "line\n".repeat(500));
        assert!(Redactor::default().redact(&text).ends_with("line\nthe cause"));
    }

    #[test]
    fn an_endless_line_is_cut_without_half_a_secret() {
        let redactor = Redactor::new(["our-own-webhook-word"]);
        let mut stream = redactor.stream();
        let mut clean = stream.push(format!("{} our-own-web", "x".repeat(MAX_LINE_BYTES)).as_bytes());
        clean += &stream.push(b"hook-word more\nnext our-own-web");
        clean += &stream.finish(true);
        assert!(!clean.contains("our-own") && !clean.contains("hook-word") && clean.ends_with("…]\nnext"));
    }
}
