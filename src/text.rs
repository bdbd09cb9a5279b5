//! Fitting outside text into a bounded, harmless form.

use std::{
    borrow::Cow,
    num::NonZeroU32,
    sync::{LazyLock, OnceLock},
};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use regex::{Captures, Regex};

/// Compiles a pattern that is part of the source. Unit tests exercise each one.
pub(crate) fn fixed_regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a pattern in the source is valid")
}

/// Why a pattern does not compile, without the drawing that points at the place.
pub fn regex_fault(error: &regex::Error) -> String {
    error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").into()
}

/// At most `limit` characters, ending in `…` where it was cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().map(|(start, _)| start).skip(limit.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some(end), Some(_)) => format!("{}…", &text[..end]).into(),
        _ => text.into(),
    }
}

/// The start of a server's message, on one line.
pub fn first_words(message: &str) -> String {
    words_within(&one_line(message), 300)
}

/// For text that is not yet redacted. It ends at a space or a comma, so that redaction never meets half a secret.
pub fn words_within(text: &str, limit: usize) -> String {
    match clip(text, limit) {
        Cow::Borrowed(whole) => whole.into(),
        Cow::Owned(start) => {
            format!("{} …", start.rsplit_once(' ').or(start.rsplit_once(',')).map_or("", |(words, _)| words))
        }
    }
}

/// Text without its quotes, and anything else as JSON.
pub fn plain(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Of a Kubernetes quantity, such as `512Mi` or `250m`.
pub fn quantity(written: &str) -> Option<f64> {
    let (number, unit) = written.split_at(written.find(char::is_alphabetic).unwrap_or(written.len()));
    let units = ["n", "u", "m", "", "K", "M", "G", "T", "P"];
    let power = units.iter().position(|known| unit.trim_end_matches('i').replace('k', "K") == *known)? as i32 - 3;
    let (number, base) = (number.parse::<f64>().ok()?, if unit.ends_with('i') { 1024_f64 } else { 1000.0 });
    Some(if power < 0 { number / base.powi(-power) } else { number * base.powi(power) })
}

/// About `limit` bytes from the two ends of `text`, in whole lines where it has them.
pub fn both_ends(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(limit / 3)];
    let tail = &text[text.ceil_char_boundary(text.len() - limit * 2 / 3)..];
    let head = head.rsplit_once('\n').map_or(head, |(whole_lines, _)| whole_lines);
    let tail = tail.split_once('\n').map(|(_, rest)| rest).filter(|rest| !rest.is_empty()).unwrap_or(tail);
    with_gap(head, text.len() - head.len() - tail.len(), tail).into()
}

pub fn with_gap(head: &str, left_out: usize, tail: &str) -> String {
    format!("{head}\n[… {left_out} bytes left out …]\n{tail}")
}

/// Whether this is the line that [`with_gap`] puts in.
pub fn is_a_gap(line: &str) -> bool {
    line.starts_with("[… ") && line.ends_with(" left out …]")
}

/// As it stands within the double quotes of JSON, PromQL or LogQL, if it has no control character.
pub fn escape_quotes(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"")
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Spells out what a reader could not see or a terminal would obey. Line breaks and tabs stay.
pub fn visible(text: &str) -> Cow<'_, str> {
    static UNSEEN: LazyLock<Regex> =
        LazyLock::new(|| fixed_regex(r"[\p{Cc}\p{Cf}\p{Co}\p{Z}\p{Default_Ignorable_Code_Point}\u{2800}--[ \n\t]]"));
    UNSEEN.replace_all(text, |found: &Captures| found[0].escape_unicode().to_string())
}

/// `1 alert`, `2 alerts`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `1, 2, 3`.
pub fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// 32 hex digits that stand for text of any length.
pub fn digest(text: &str) -> String {
    hex::encode(&aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, text.as_bytes()).as_ref()[..16])
}

/// Keeps one kind of line from flooding the log.
pub struct LogLimit(u32, OnceLock<DefaultDirectRateLimiter>);

impl LogLimit {
    pub const fn per_minute(lines: u32) -> Self {
        Self(lines, OnceLock::new())
    }

    pub fn allows(&self) -> bool {
        let quota = Quota::per_minute(NonZeroU32::new(self.0).unwrap_or(NonZeroU32::MIN));
        self.1.get_or_init(|| RateLimiter::direct(quota)).check().is_ok()
    }
}

pub fn utc(time: jiff::Timestamp) -> String {
    time.strftime("%F %H:%M UTC").to_string()
}

pub fn size(bytes: u64) -> String {
    let units = [(1 << 40, "TiB"), (1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    match units.into_iter().find(|(unit, _)| bytes >= *unit) {
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / unit as f64).replace(".0 ", " "),
        None => format!("{bytes} B"),
    }
}

/// The candidate that `wrong` is most likely a slip for.
pub fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = wrong.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::normalized_damerau_levenshtein(&wrong, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// What to write instead of `wrong`: the nearest candidate, or else all of them.
pub fn suggest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let candidates: Vec<_> = candidates.into_iter().collect();
    match nearest(wrong, candidates.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if candidates.is_empty() => "none is defined yet".into(),
        None => format!("use one of: {}", clip(&candidates.join(", "), 300)),
    }
}

/// Gives a type that serde writes as a string its JSON Schema.
macro_rules! written_as_text {
    ($name:ty, $description:literal) => {
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "description": $description})
            }
        }
    };
}
pub(crate) use written_as_text;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clip_counts_characters() {
        assert_eq!(clip("磁盘已满", 4), "磁盘已满");
        assert_eq!(clip("磁盘已满了", 4), "磁盘已…");
    }

    #[test]
    fn a_cut_leaves_no_part_of_a_word() {
        assert_eq!(words_within("bad token our-own-webhook-word", 20), "bad token …");
        assert_eq!(words_within("a:1,b:our-own-webhook-word", 20), "a:1 …");
    }

    #[test]
    fn quantities_are_read_as_kubernetes_reads_them() {
        let read = ["32Mi", "1.5Gi", "2k", "1G", "64", "100m"].map(quantity);
        assert_eq!(read, [33_554_432.0, 1_610_612_736.0, 2000.0, 1e9, 64.0, 0.1].map(Some));
        assert_eq!(["", "much", "1X"].map(quantity), [None; 3]);
    }

    #[test]
    fn both_ends_keeps_the_first_and_last_lines() {
        let text: String = (0..1000).map(|n| format!("línea {n}\n")).collect();
        let kept = both_ends(&text, 300);
        assert!(kept.starts_with("línea 0\n") && kept.ends_with("línea 999\n") && kept.len() < 340, "{kept}");
    }

    #[test]
    fn escapes_and_direction_marks_are_spelled_out() {
        assert_eq!(visible("a\u{1b}[2J\u{202e}b\u{a0}\r\n主机"), "a\\u{1b}[2J\\u{202e}b\\u{a0}\\u{d}\n主机");
    }
}
