//! How alarming a line of a log is.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::fixed_regex;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// It says so itself.
    Fatal,
    Grave,
    Error,
    /// It has an alarming word, at a calm level.
    Mention,
    Ordinary,
}

static ALARMS: LazyLock<[(Severity, Regex); 3]> = LazyLock::new(|| {
    // In capitals, or on its own, and not within a name such as critical.css.
    let fatal = r"(?i)(?:^|[^a-z_/.-])(?:fatal|panic(?:ked)?|emerg|crit(?:ical)?)(?:[^a-z_/.-]|\.?$|\. )|(?-i:FATAL|CRITICAL|EMERG|PANIC)|emergency|致命|崩溃";
    let grave = r"(?i-u)segfault|segmentation fault|core[ _-]?dump|out[ _-]?of[ _-]?memory|\boom(?:\b|_|kill)|killed process|no space left|corrupt|traceback";
    let error = r"(?i-u)error|\berr\b|panic|fatal|emerg|\.crit(?:ical)?\b|exception|fail|abort|denied|refused|timed? ?out|cannot|can't|unable|invalid|unreachable|exhausted|too many|killed|[ =\x22]50[0-4]\b|(?u:错误|失败)";
    [(Severity::Fatal, fatal), (Severity::Grave, grave), (Severity::Error, error)]
        .map(|(severity, words)| (severity, fixed_regex(words)))
});
static CALM: LazyLock<Regex> = LazyLock::new(|| {
    fixed_regex(
        r#"(?-u)\b(?:INFO|DEBUG|TRACE|NOTICE)\b|(?i:\[(?:info|debug|note|notice)\]|(level|severity)["=: ]+(?:info|debug|trace))"#,
    )
});

/// The last line that tells of an error. systemd's own last words are the same whatever the cause, and do not count.
pub fn last_alarm(output: &str) -> Option<&str> {
    output.lines().rfind(|line| of(line).0 <= Severity::Error && !line.contains("systemd[1]: "))
}

/// With the place of the word that shows it.
pub fn of(line: &str) -> (Severity, usize) {
    let Some((severity, at)) = ALARMS.iter().find_map(|(severity, words)| Some((*severity, words.find(line)?.start())))
    else {
        return (Severity::Ordinary, 0);
    };
    // A named level counts wherever it stands; a bare one, only before the alarming word.
    let is_calm = CALM.captures(line).is_some_and(|level| level.get(1).is_some() || level.get_match().start() < at);
    (if is_calm { Severity::Mention } else { severity }, at)
}
