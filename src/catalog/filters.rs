//! The filters with which a playbook reads its probes' output.

use std::{
    num::NonZeroUsize,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use jiff::Timestamp;
use lru::LruCache;
use minijinja::{
    Environment, Error, ErrorKind, State, Value, filters,
    value::{Kwargs, Serde},
};
use regex::Regex;

use crate::{period::Period, text};

type Row = serde_json::Map<String, serde_json::Value>;

/// Compiling a pattern costs more than the rest of a finding.
const KEPT_PATTERNS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(127);

pub(super) fn add_to(environment: &mut Environment) {
    environment.add_filter("extract", |text: &str, pattern: &str| -> Result<String, Error> {
        let found = regex(pattern)?.captures(text).and_then(|found| found.get(1).or(found.get(0)));
        Ok(found.map_or("", |found| found.as_str()).into())
    });
    environment.add_filter("grep", |text: &str, pattern: &str, keep: Option<bool>| -> Result<Vec<String>, Error> {
        let regex = regex(pattern)?;
        Ok(text.lines().filter(|line| regex.is_match(line) == keep.unwrap_or(true)).map(Into::into).collect())
    });
    environment.add_filter("table", |text: &str, names: Option<&str>| Value::from(Serde(table(text, names))));
    // A command's output ends in a line break.
    environment.add_filter(
        "int",
        |state: &State, value: Value, default: Option<Value>, base: Option<u32>, more: Kwargs| {
            filters::int(state, &trimmed(value), default, base, more)
        },
    );
    environment.add_filter("float", |state: &State, value: Value, default: Option<Value>, more: Kwargs| {
        filters::float(state, &trimmed(value), default, more)
    });
    environment.add_filter("json", |text: &str| {
        let parsed = serde_json::from_str::<serde_json::Value>(text).map(|parsed| Value::from(Serde(parsed)));
        parsed.map_err(|error| Error::new(ErrorKind::InvalidOperation, format!("it is not JSON: {error}")))
    });
    environment.add_filter("last_run", |journal: &str| last_run(journal).to_owned());
    environment.add_filter("rows", |text: &str, pattern: &str| Ok(Value::from(Serde(rows(text, &*regex(pattern)?)))));
    environment.add_filter("fields", |text: &str| Value::from(Serde(fields(text))));
    environment.add_filter("quantity", |written: Value| {
        let wrong = || Error::new(ErrorKind::InvalidOperation, "it is not a quantity such as 512Mi");
        let quantity = text::quantity(&written.to_string()).ok_or_else(wrong)?;
        Ok(if quantity.fract() == 0.0 { Value::from(quantity as u64) } else { Value::from(quantity) })
    });
    environment.add_filter("size", |bytes: Value| Ok(text::size(whole(&bytes, "`size` needs a number of bytes")?)));
    environment.add_filter("duration", |seconds: Value| {
        Ok(Period::seconds(whole(&seconds, "`duration` needs a number of seconds")?).rounded().to_string())
    });
    environment.add_filter("time", |seconds: Value| {
        const WRONG: &str = "`time` needs seconds since 1970";
        let time = whole(&seconds, WRONG)?.try_into().ok().and_then(|seconds| Timestamp::from_second(seconds).ok());
        time.map(text::utc).ok_or(Error::new(ErrorKind::InvalidOperation, WRONG))
    });
    environment.add_filter("epoch", |time: &str, format: &str| {
        let time =
            jiff::civil::DateTime::strptime(format, time).and_then(|time| jiff::tz::Offset::UTC.to_timestamp(time));
        time.map(Timestamp::as_second).map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
    });
    environment.add_filter("counted", |number: usize, noun: &str| text::count(number, noun));
    environment.add_test("found_in", |pattern: &str, text: &str| Ok(regex(pattern)?.is_match(text)));
    environment.add_filter(
        "percent_of",
        |part: f64, all: f64| if all > 0.0 { (part * 100.0 / all).round() as i64 } else { 0 },
    );
}

fn trimmed(value: Value) -> Value {
    value.as_str().map(|text| text.trim().into()).unwrap_or(value)
}

fn whole(number: &Value, otherwise: &'static str) -> Result<u64, Error> {
    let number = number.to_string().trim().parse::<f64>();
    number.map(|number| number as u64).map_err(|_| Error::new(ErrorKind::InvalidOperation, otherwise))
}

/// One for each match, with a cell for each named group that took part.
fn rows(text: &str, regex: &Regex) -> Vec<Row> {
    let row = |found: regex::Captures| {
        regex
            .capture_names()
            .flatten()
            .filter_map(|name| Some((name.into(), typed(found.name(name)?.as_str()))))
            .collect()
    };
    regex.captures_iter(text).map(row).collect()
}

/// Of lines such as `Result=success`, `MemTotal: 64 kB` and `Uptime 7`. The first of a name counts.
fn fields(text: &str) -> Row {
    let mut fields = Row::new();
    for line in text.lines().map(str::trim) {
        let Some((name, value)) = line.split_once(['=', ':', '\t']).or(line.split_once(' ')) else { continue };
        let kib = value.strip_suffix(" kB").and_then(|kib| kib.trim().parse::<u64>().ok());
        fields
            .entry(name.trim())
            .or_insert(kib.map_or_else(|| typed(value.trim()), |kib| kib.saturating_mul(1024).into()));
    }
    fields
}

/// A row for each line, whose last column takes the rest of it. Without `names`, the first line has them.
fn table(text: &str, names: Option<&str>) -> Vec<Row> {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    // df's last heading is two words.
    let heading = |line: &str| line.to_lowercase().replace("mounted on", "mounted_on");
    let names = names.map_or_else(|| heading(lines.next().unwrap_or_default()), String::from);
    let names: Vec<_> = names.split_whitespace().collect();
    let row = |mut rest: &str| {
        let cell = |(index, name): (usize, &&str)| {
            let end = rest.find(char::is_whitespace).filter(|_| index + 1 < names.len()).unwrap_or(rest.len());
            let (cell, after) = rest.split_at(end);
            rest = after.trim_start();
            (name.to_string(), typed(cell))
        };
        names.iter().enumerate().map(cell).collect()
    };
    lines.map(row).collect()
}

/// Text compares as greater than any number, so `0.10` and `9%` must not stay text. A name such as `007` does.
fn typed(cell: &str) -> serde_json::Value {
    let number = cell.strip_suffix('%').unwrap_or(cell).parse::<serde_json::Number>();
    number.ok().filter(|_| !cell.contains(['e', 'E'])).map_or_else(|| cell.into(), Into::into)
}

/// An error from an earlier run of a unit is not the cause of this failure. A service's first lines can reach the
/// journal before systemd's "Started", so the cut is made where the run before it ended.
fn last_run(journal: &str) -> &str {
    let last = |text: &str, marks: &[&str]| marks.iter().filter_map(|mark| text.rfind(mark)).max();
    let started = last(journal, &["systemd[1]: Starting ", "systemd[1]: Started "]).unwrap_or(0);
    let ends =
        [": Failed with result ", ": Deactivated successfully.", ": Succeeded.", "systemd[1]: Stopped ", "-- Boot "];
    last(&journal[..started], &ends).and_then(|end| journal[end..].split_once('\n')).map_or(journal, |(_, run)| run)
}

fn regex(pattern: &str) -> Result<Arc<Regex>, Error> {
    static KEPT: LazyLock<Mutex<LruCache<String, Arc<Regex>>>> = LazyLock::new(|| LruCache::new(KEPT_PATTERNS).into());
    let kept = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(regex) = kept().get(pattern) {
        return Ok(regex.clone());
    }
    if pattern.contains('\u{8}') {
        return Err(Error::new(ErrorKind::SyntaxError, r"in quotes, `\b` is a backspace; write `\\b`"));
    }
    let regex = Regex::new(&format!("(?m){pattern}")).map(Arc::new);
    let regex = regex.map_err(|error| Error::new(ErrorKind::SyntaxError, text::regex_fault(&error)))?;
    kept().put(pattern.into(), regex.clone());
    Ok(regex)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_table_keeps_the_spaces_of_its_last_column_and_the_zeros_of_a_name() {
        let rows = table("  PID %CPU COMMAND\r\n\n 7  1.5 Web  Content\r\n007 9\n", None);
        let expected =
            json!([{"pid": 7, "%cpu": 1.5, "command": "Web  Content"}, {"pid": "007", "%cpu": 9, "command": ""}]);
        assert_eq!(json!(rows), expected);
        assert_eq!(json!(table("0.10 9% 12e4", Some("a b c"))), json!([{"a": 0.1, "b": 9, "c": "12e4"}]));
        assert_eq!(json!(table("40 /var/a b", Some("kib path"))), json!([{"kib": 40, "path": "/var/a b"}]));
    }

    #[test]
    fn fields_and_rows_give_numbers_where_they_can() {
        let read =
            fields("Result=a=b c\r\nMemTotal:    64 kB\n# Memory\nSystem time  : 0.5 s\nUptime\t7\nnr 2\nnr 3\n");
        assert_eq!(
            json!(read),
            json!({"Result": "a=b c", "MemTotal": 65536, "#": "Memory", "System time": "0.5 s", "Uptime": 7, "nr": 2})
        );
        let found = rows("a 1\nb\n", &regex(r"^(?<name>\w)(?: (?<n>\d))?$").unwrap());
        assert_eq!(json!(found), json!([{"name": "a", "n": 1}, {"name": "b"}]));
    }

    #[test]
    fn the_last_run_keeps_a_line_that_overtook_its_start() {
        let earlier = "a[7]: old error\nsystemd[1]: a.service: Failed with result 'exit-code'.\n";
        let run = "a[9]: new error\nsystemd[1]: Started a.\nsystemd[1]: a.service: Failed with result 'exit-code'.\n";
        assert_eq!(last_run(&format!("{earlier}{run}")), run);
        assert_eq!(last_run(run), run);
    }
}
