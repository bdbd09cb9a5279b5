//! A digest of output: its lines folded into patterns with counts, rare errors first; then its head and its tail.
//!
//! It is made as the output streams by, in bounded memory.

use std::{
    collections::{HashMap, HashSet},
    fmt::Write as _,
    hash::BuildHasher,
};

use super::severity::{self, Severity};
use crate::text;

/// For each severity, so that a flood of ordinary lines cannot crowd out an error; and as many variants.
const MAX_PATTERNS: usize = 1000;
/// Of the variants of one form, so many keep their rank. The rest go last.
const FEW_VARIANTS: usize = 8;
const MAX_LINE: usize = 320;
/// Also the most that is ever shown whole.
const END_BYTES: usize = 24_000;
const MOST_COMMON: usize = 3;
const OPENING: &str = "[Digest of ";

struct Pattern {
    severity: Severity,
    /// One of many that differ from each other only in a few places, such as a user's name.
    is_in_a_crowd: bool,
    count: u64,
    first_line: u64,
    /// Its first line as it was, so that it can be quoted.
    example: String,
}

/// What has been kept of one severity.
#[derive(Default)]
struct Known {
    words: HashSet<u64>,
    /// How many variants each form has. A form is a line with blanks for the words that were new.
    forms: HashMap<u64, usize>,
    originals: usize,
    variants: usize,
}

#[derive(Default)]
pub struct Digest {
    patterns: HashMap<Vec<u8>, Pattern>,
    known: HashMap<Severity, Known>,
    /// Lines whose pattern there was no room for.
    unfolded: u64,
    lines: u64,
    bytes: u64,
    head: String,
    tail: String,
    mask: Vec<u8>,
}

impl Digest {
    /// `text` ends with a whole line, or with the output.
    pub fn push(&mut self, text: &str) {
        if self.bytes == self.head.len() as u64 {
            self.head.push_str(&text[..text.floor_char_boundary(END_BYTES - self.head.len())]);
        }
        self.tail.push_str(&text[text.ceil_char_boundary(text.len().saturating_sub(END_BYTES))..]);
        self.tail.drain(..self.tail.ceil_char_boundary(self.tail.len().saturating_sub(END_BYTES)));
        self.bytes += text.len() as u64;
        text.lines().for_each(|line| self.fold(line));
    }

    fn fold(&mut self, line: &str) {
        self.lines += 1;
        mask(line, &mut self.mask);
        if let Some(pattern) = self.patterns.get_mut(&self.mask) {
            pattern.count += 1;
            return;
        }
        let (severity, at) = severity::of(line);
        let known = self.known.entry(severity).or_default();
        let hasher = self.patterns.hasher();
        let words = self.mask.split_inclusive(|byte| *byte == b' ').map(|word| hasher.hash_one(word));
        let form: Vec<_> = words.clone().map(|word| known.words.get(&word).copied()).collect();
        let is_a_variant = form.iter().flatten().count() * 2 >= form.len();
        let kept = if is_a_variant { &mut known.variants } else { &mut known.originals };
        let of_its_form = known.forms.get(&hasher.hash_one(&form)).copied().unwrap_or(0);
        if *kept == MAX_PATTERNS || of_its_form == MAX_PATTERNS / 4 {
            self.unfolded += 1;
        } else if !line.trim().is_empty() {
            *kept += 1;
            known.forms.extend(is_a_variant.then(|| (hasher.hash_one(&form), of_its_form + 1)));
            known.words.extend(words.filter(|_| of_its_form == 0));
            let is_in_a_crowd = of_its_form >= FEW_VARIANTS;
            let pattern =
                Pattern { severity, is_in_a_crowd, count: 1, first_line: self.lines, example: around(line, at) };
            self.patterns.insert(self.mask.clone(), pattern);
        }
    }

    /// In about `budget` bytes.
    pub fn render(&self, budget: usize) -> String {
        if self.bytes <= budget as u64 && self.bytes == self.head.len() as u64 {
            return self.head.trim_end().into();
        }
        let (head, tail) = (within(self.head.lines(), budget / 8), within(self.tail.lines().rev(), budget / 4));
        let mut digest = format!(
            "{OPENING}{}, {}. Like lines are folded, errors first.]",
            text::count(self.lines as usize, "line"),
            text::size(self.bytes)
        );
        let ends = format!(
            "\n[First lines]\n{}\n[Last lines]\n{}",
            head.join("\n"),
            tail.iter().rev().map(String::as_str).collect::<Vec<_>>().join("\n")
        );
        let in_the_ends = |pattern: &Pattern| {
            pattern.first_line <= head.len() as u64 || pattern.first_line > self.lines - tail.len() as u64
        };

        let mut ranked: Vec<_> = self
            .patterns
            .values()
            .filter(|pattern| pattern.count > 1 || pattern.severity != Severity::Ordinary || !in_the_ends(pattern))
            .collect();
        ranked.sort_by_key(|pattern| (pattern.is_in_a_crowd, pattern.severity, pattern.count, pattern.first_line));
        let mut common: Vec<_> = ranked.iter().copied().filter(|pattern| pattern.count > 1).collect();
        common.sort_by_key(|pattern| (std::cmp::Reverse(pattern.count), pattern.first_line));

        // The most telling line is always shown; then what the bulk is; then as many more as fit.
        let by_claim = ranked.iter().take(1).chain(common.iter().take(MOST_COMMON)).chain(&ranked);
        let (mut room, mut shown) = (budget.saturating_sub(digest.len() + ends.len() + 50), HashSet::new());
        for pattern in by_claim {
            let size = pattern.example.len() + pattern.count.ilog10() as usize + 5;
            if (size <= room || shown.is_empty()) && shown.insert(pattern.first_line) {
                room = room.saturating_sub(size);
            }
        }
        let mut left_out = self.unfolded;
        for pattern in ranked {
            if shown.contains(&pattern.first_line) {
                let _ = write!(digest, "\n{}× {}", pattern.count, pattern.example);
            } else {
                left_out += pattern.count;
            }
        }
        if left_out > 0 {
            let _ = write!(digest, "\n[{} of other kinds]", text::count(left_out as usize, "line"));
        }
        digest + &ends
    }
}

/// The line without its words that hold a digit, which are times, ids and sizes. An HTTP 5xx stays apart.
fn mask(line: &str, mask: &mut Vec<u8>) {
    mask.clear();
    // Chinese has no spaces, so a number within it is a word of its own.
    let kind = |byte: &u8| (byte.is_ascii(), byte.is_ascii_alphanumeric());
    let words = line.as_bytes().chunk_by(|one, next| kind(one) == kind(next));
    for word in words.filter(|word| kind(&word[0]) != (true, false)) {
        let is_an_id =
            word.iter().any(u8::is_ascii_digit) || (word.len() > 3 && word.iter().all(u8::is_ascii_hexdigit));
        match word {
            [b'5', b'0', b'0'..=b'4'] if is_a_word_of_its_own(line, word) => mask.extend_from_slice(b"5xx "),
            _ if is_an_id => {}
            _ if mask.len() < MAX_LINE => mask.extend(word.iter().chain(b" ")),
            // Beyond this, words are only mixed in, so that a long line costs no more memory.
            _ => mask[..8]
                .iter_mut()
                .zip(word.iter().cycle())
                .for_each(|(kept, byte)| *kept = kept.rotate_left(3) ^ byte),
        }
    }
}

/// As a status is, and the end of a time or an address is not. `word` is a slice of `line`.
fn is_a_word_of_its_own(line: &str, word: &[u8]) -> bool {
    let start = word.as_ptr().addr() - line.as_ptr().addr();
    start.checked_sub(1).is_none_or(|before| b" =\"".contains(&line.as_bytes()[before]))
}

/// The part of a long line that holds the byte `at`.
fn around(line: &str, at: usize) -> String {
    let start = if at < MAX_LINE * 2 / 3 { 0 } else { line.floor_char_boundary(at - MAX_LINE / 4) };
    let end = line.floor_char_boundary(start + MAX_LINE);
    format!(
        "{}{}{}",
        if start > 0 { "…" } else { "" },
        line[start..end].trim_end(),
        if end < line.len() { "…" } else { "" }
    )
}

/// As many of these lines as fit, and some of the first in any case.
fn within<'a>(lines: impl Iterator<Item = &'a str>, mut room: usize) -> Vec<String> {
    let mut taken = Vec::new();
    for line in lines {
        if line.len() >= room {
            taken.extend(taken.is_empty().then(|| format!("{}…", &line[..line.floor_char_boundary(room)])));
            break;
        }
        room -= line.len() + 1;
        taken.push(line.into());
    }
    taken
}

/// Text in `budget` bytes, and a few marks. A digest already leads with what matters, so it is only cut.
pub fn fit(text: &str, budget: usize) -> String {
    let digest = if text.len() <= budget || text.starts_with(OPENING) {
        text.to_owned()
    } else {
        let mut digest = Digest::default();
        digest.push(text);
        digest.render(budget)
    };
    if digest.len() <= budget {
        return digest;
    }
    // With little room, the most telling line goes before the heading.
    let head = within(digest.lines().skip(usize::from(budget < 2 * MAX_LINE)), budget * 3 / 4);
    let mut tail = within(digest.lines().rev(), budget / 4);
    tail.reverse();
    [head, vec!["[…]".into()], tail].concat().join("\n")
}

/// Splits `budget` evenly among texts of these sizes, passing on what the short ones do not need.
pub fn share_out(sizes: &[usize], mut budget: usize) -> Vec<usize> {
    let (mut order, mut shares) = (Vec::from_iter(0..sizes.len()), vec![0; sizes.len()]);
    order.sort_by_key(|index| sizes[*index]);
    for (done, index) in order.into_iter().enumerate() {
        shares[index] = sizes[index].min(budget / (sizes.len() - done));
        budget -= shares[index];
    }
    shares
}

/// A line of a digest, as it was in the output.
pub fn without_count(line: &str) -> &str {
    line.split_once("× ").filter(|(count, _)| count.parse::<u64>().is_ok()).map_or(line, |(_, line)| line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest_of(lines: impl Iterator<Item = String>, budget: usize) -> String {
        let mut digest = Digest::default();
        lines.for_each(|line| digest.push(&format!("{line}\n")));
        digest.render(budget)
    }

    #[test]
    fn the_one_fatal_line_leads_among_floods_of_errors_and_of_lines_that_never_fold() {
        let mut random = fastrand::Rng::with_seed(1);
        let line = |number: usize| match (number, String::from_iter((0..9).map(|_| random.lowercase()))) {
            (30_001, _) => format!("{} FATAL: the ledger is corrupt at page 7", "x".repeat(900)),
            (_, _) if number.is_multiple_of(3) => format!("12:00:{number} ERROR retry #{number} failed"),
            (_, user) if number % 3 == 1 => format!("12:00:{number} ERROR no such user {user}"),
            (_, user) => format!("12:00:{number} INFO hello {user}"),
        };
        let digest = digest_of((0..60_000).map(line), 4000);
        assert!(digest.lines().nth(1).unwrap().ends_with("FATAL: the ledger is corrupt at page 7"), "{digest}");
        assert!(
            digest.contains("20000× 12:00:0 ERROR retry #0 failed")
                && digest.contains("12:00:59999 INFO")
                && digest.len() <= 4000,
            "{digest}"
        );
        assert!(fit(&digest, 900).contains("corrupt at page 7"));
    }

    #[test]
    fn a_rare_line_shows_without_any_alarming_word() {
        let line = |number: usize| match number {
            700 => "switching to read-only mode".into(),
            900 => "GET /cart 503 12ms".into(),
            _ => format!("GET /cart 200 {}ms", number % 400),
        };
        let digest = digest_of((0..2000).map(line), 1000);
        assert_eq!(
            digest.lines().skip(1).take(3).collect::<Vec<_>>(),
            ["1× GET /cart 503 12ms", "1× switching to read-only mode", "1998× GET /cart 200 0ms"]
        );
    }

    #[test]
    fn the_telling_line_is_not_lost_among_lines_that_only_sound_alarming() {
        let mut random = fastrand::Rng::with_seed(3);
        for (noise, telling) in [
            ("[Note] Aborted connection 7 to db: 'shop' user: 'NAME'", "[ERROR] InnoDB: page 7 cannot be read"),
            ("ERROR aborted by NAME", "[FATAL] InnoDB: no more"),
            ("ERROR no such user NAME", "ERROR ledger unbalanced"),
            (r#"{"error":null,"level":"info","user":"NAME"}"#, r#"{"error":"stale","level":"error"}"#),
            ("ERROR no such user NAME from xNAME", "ERROR ledger unbalanced"),
            ("ERROR no such user NAME", "ERROR no such table"),
            ("GET /NAME/critical.css 200", "java.lang.OutOfMemoryError: Java heap space"),
            ("ERROR NAME xNAME yNAME", "production.CRITICAL: the ledger is gone"),
            ("ERROR NAME xNAME yNAME", "FATAL_ERROR ledger"),
            ("订单7处理成功", "致命错误：磁盘1写入失败，进程退出"),
        ] {
            let line = |number| match number {
                2500 => telling.into(),
                _ => noise.replace("NAME", &String::from_iter((0..9).map(|_| random.char('g'..='z')))),
            };
            let digest = digest_of((0..3000).map(line), 2000);
            assert!(digest.contains(&format!("\n1× {telling}\n")), "{digest}");
        }
    }

    #[test]
    fn any_text_fits_any_budget() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let text: String = (0..random.usize(..3000))
                .map(|_| random.choice(["磁", "a", "\n", " ", "7", "fatal", "\r\n", "500"]).unwrap())
                .collect();
            let budget = random.usize(..2000);
            assert!(fit(&text, budget).len() <= budget + 16, "{text:?}");
        }
    }
}
