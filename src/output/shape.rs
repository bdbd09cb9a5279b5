//! A line without what differs each time that one fault recurs: times, sizes, counts, process ids and pods' suffixes.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::{self, fixed_regex};

const GAP: &str = "#";
/// The number after one of these says which fault it is.
const TELLING: [&str; 16] = [
    "status", "code", "exit", "exited", "signal", "errno", "error", "err", "rc", "port", "http", "returned", "with",
    "result", "state", "sqlstate",
];

static WORD: LazyLock<Regex> = LazyLock::new(|| fixed_regex(r"\w(?:[\w.:/+-]*\w)?"));
static FLEETING: LazyLock<Regex> = LazyLock::new(|| {
    let names = "Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|[KMGT]?i?B|(?:second|minute|hour|day)s?";
    fixed_regex(&format!(r"^(?:(?:[0-9][0-9.:/TZ+-]*(?:[mun]?s|min|[mhd]|[kKMGT]i?B?)?)+|{names})$"))
});
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| fixed_regex(r"^[0-9]+(?:\.[0-9]+){3}(?::[0-9]+)?$"));
static HTTP_ERROR: LazyLock<Regex> = LazyLock::new(|| fixed_regex("^[45][0-9][0-9]$"));
/// What follows a size, a time or a process's id.
static MEASURED: LazyLock<Regex> = LazyLock::new(|| fixed_regex(r"^(?:\]| ?(?:[KMGT]?i?B|m?s)\b)"));
static POD_SUFFIX: LazyLock<Regex> =
    LazyLock::new(|| fixed_regex(r"-[b-df-hj-np-tv-xz2-9]{6,10}-[b-df-hj-np-tv-xz2-9]{5}\b"));
static DIGITS_OR_TEXT: LazyLock<Regex> = LazyLock::new(|| fixed_regex("[0-9]+|#|[^0-9#]+"));
static GAPS: LazyLock<Regex> = LazyLock::new(|| fixed_regex(&format!("{GAP}(?:[ ,]*{GAP})+")));

/// The numbers in `kept` stay as they are.
pub fn shape(line: &str, kept: &[String]) -> String {
    let (line, mut before) = (text::one_line(super::without_count(line)), String::new());
    let shaped = WORD.replace_all(&line, |found: &Captures| {
        let (word, is_telling) = (&found[0], TELLING.contains(&before.as_str()));
        let is_of_a_time = before.contains(':') && line[..found.get_match().start()].ends_with(',');
        let is_no_status = is_of_a_time || ["pid", "process"].contains(&before.as_str());
        before = word.to_lowercase();
        let is_a_status =
            HTTP_ERROR.is_match(word) && !is_no_status && !MEASURED.is_match(&line[found.get_match().end()..]);
        let stays = is_telling || is_a_status || ADDRESS.is_match(word) || kept.iter().any(|number| number == word);
        if FLEETING.is_match(word) && !stays { GAP.into() } else { POD_SUFFIX.replace(word, "-#").into_owned() }
    });
    GAPS.replace_all(&shaped, GAP).into()
}

/// Those that could be a process's id, a port or a version, and are no option.
pub fn numbers_in(command: &str) -> Vec<String> {
    let words = WORD.find_iter(command).filter(|word| !command[..word.start()].ends_with('-'));
    words
        .map(|word| word.as_str())
        .filter(|word| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_digit()))
        .map(Into::into)
        .collect()
}

fn pieces(command: &str) -> Vec<String> {
    DIGITS_OR_TEXT.find_iter(&POD_SUFFIX.replace_all(command, "-#")).map(|piece| piece.as_str().into()).collect()
}

fn is_a_number(piece: &str) -> bool {
    piece.starts_with(|first: char| first.is_ascii_digit())
}

/// What the commands share, with `#` for a pod's suffix and for just those numbers in which they differ. `None` if they
/// differ in more.
pub fn command_pattern<'a>(commands: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let mut commands = commands.into_iter().map(pieces);
    let first = commands.next()?;
    let shared: Option<Vec<String>> = commands.try_fold(first, |shared, next| {
        let merge = |(old, new): (&String, &String)| match old == new {
            true => Some(old.clone()),
            false => ((old == GAP || is_a_number(old)) && is_a_number(new)).then(|| GAP.into()),
        };
        (shared.len() == next.len()).then(|| shared.iter().zip(&next).map(merge).collect())?
    });
    Some(shared?.concat())
}

pub fn fits_pattern(command: &str, pattern: &str) -> bool {
    command_pattern([pattern, command]).is_some_and(|shared| shared == pattern)
}

/// A regular expression for the pods of the same workload.
pub fn pod_pattern(pod: &str) -> String {
    match POD_SUFFIX.find(pod).filter(|suffix| suffix.end() == pod.len()) {
        Some(suffix) => format!("{}-[a-z0-9]{{6,10}}-[a-z0-9]{{5}}", regex::escape(&pod[..suffix.start()])),
        None => regex::escape(pod),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_recurs_has_one_shape() {
        for pair in [
            [
                "Jan  2 03:12:07 shop[4121]: FATAL: lock held for 12s",
                "Feb 11 23:00:59 shop[77]: FATAL: lock held for 3m20s",
            ],
            ["/var is 97% full: debug.log holds 512 MiB.", "/var is 100% full: debug.log holds 1.2 GiB."],
            ["killed at Sat 2027-01-02 03:12:07 UTC", "killed at Mon 2027-03-01 10:00:00 UTC"],
            ["03:12:07,123 ERROR held by pid 77", "03:12:07,456 ERROR held by pid 503"],
            ["expires in 2 days", "expires in 47 hours"],
            ["web-5d8f7c9b4-x2k9q restarts", "web-6c7d8b9f5d-bb7zt restarts"],
        ] {
            assert_eq!(shape(pair[0], &[]), shape(pair[1], &[]));
        }
    }

    #[test]
    fn a_commands_number_is_free_only_if_it_differed() {
        let pattern = command_pattern(["stop -p 6380 -n 3 41", "stop -p 6380 -n 3 977"]).unwrap();
        assert_eq!(pattern, "stop -p 6380 -n 3 #");
        assert!(fits_pattern("stop -p 6380 -n 3 5", &pattern));
        for other in ["stop -p 6379 -n 3 5", "stop -p 6380 -n 4 5", "stop -p 6380 -n 3 all", "stop -p 6380 -n 3 5 6"] {
            assert!(!fits_pattern(other, &pattern), "{other}");
        }
        assert_eq!(command_pattern(["gentle", "drastic"]), None);
    }

    #[test]
    fn what_tells_faults_apart_stays() {
        for [one, other] in [
            ["exited with status 1", "exited with status 203"],
            ["/dev/sda1 is full", "/dev/sda2 is full"],
            ["cannot reach 192.0.2.1:5432", "cannot reach 192.0.2.2:5432"],
            ["holds port 80", "holds port 443"],
            ["upstream answers 503", "upstream answers 401"],
            ["SQLSTATE[53300]", "SQLSTATE[53100]"],
            ["child exited with 1", "child exited with 137"],
            ["shard-1.log", "shard-2.log"],
        ] {
            assert_ne!(shape(one, &[]), shape(other, &[]));
        }
        let kept = numbers_in("kill -15 4121");
        assert_eq!(kept, ["4121"]);
        assert_ne!(shape("4121 runaway", &kept), shape("5000 runaway", &kept));
    }
}
