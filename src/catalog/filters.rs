//! The filters with which a playbook reads its probes' output.

use minijinja::{Environment, Error, ErrorKind, Value, value::Serde};
use regex::Regex;

use crate::text;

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
    environment.add_filter("json", |text: &str| {
        let parsed = serde_json::from_str::<serde_json::Value>(text).map(|parsed| Value::from(Serde(parsed)));
        parsed.map_err(|error| Error::new(ErrorKind::InvalidOperation, format!("it is not JSON: {error}")))
    });
    environment.add_filter("last_run", |journal: &str| last_run(journal).to_owned());
    environment.add_filter("bytes", |quantity: Value| {
        let wrong = || Error::new(ErrorKind::InvalidOperation, "it is not a quantity such as 512Mi");
        bytes_of(&quantity.to_string()).ok_or_else(wrong)
    });
    environment.add_filter("size", |bytes: Value| {
        let bytes = bytes.to_string().trim().parse::<f64>().map(|bytes| text::size(bytes as u64));
        bytes.map_err(|_| Error::new(ErrorKind::InvalidOperation, "`size` needs a number of bytes"))
    });
}

/// A row for each line, whose last column takes the rest of it. Without `names`, the first line has them.
fn table(text: &str, names: Option<&str>) -> Vec<serde_json::Map<String, serde_json::Value>> {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let names = names.map_or_else(|| lines.next().unwrap_or_default().to_lowercase(), String::from);
    let names: Vec<_> = names.split_whitespace().collect();
    let row = |mut rest: &str| {
        let cell = |(index, name): (usize, &&str)| {
            let end = rest.find(char::is_whitespace).filter(|_| index + 1 < names.len()).unwrap_or(rest.len());
            let (cell, after) = rest.split_at(end);
            rest = after.trim_start();
            (name.to_string(), number_in(cell).map_or_else(|| cell.into(), Into::into))
        };
        names.iter().enumerate().map(cell).collect()
    };
    lines.map(row).collect()
}

/// Text compares as greater than any number, so `0.10` and `9%` must not stay text. A name such as `007` does.
fn number_in(cell: &str) -> Option<serde_json::Number> {
    cell.strip_suffix('%').unwrap_or(cell).parse().ok().filter(|_| !cell.contains(['e', 'E']))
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

/// Of a Kubernetes quantity.
fn bytes_of(quantity: &str) -> Option<u64> {
    let (number, unit) = quantity.split_at(quantity.find(char::is_alphabetic).unwrap_or(quantity.len()));
    let power =
        ["", "K", "M", "G", "T"].iter().position(|known| unit.trim_end_matches('i').replace('k', "K") == *known)?;
    let base: f64 = if unit.ends_with('i') { 1024.0 } else { 1000.0 };
    Some((number.parse::<f64>().ok()? * base.powi(power as i32)) as u64)
}

fn regex(pattern: &str) -> Result<Regex, Error> {
    Regex::new(&format!("(?m){pattern}")).map_err(|error| Error::new(ErrorKind::SyntaxError, text::regex_fault(&error)))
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
    fn quantities_are_read_as_kubernetes_reads_them() {
        let read = ["32Mi", "1.5Gi", "2k", "1G", "64", "100m", ""].map(bytes_of);
        assert_eq!(read, [Some(32 << 20), Some(3 << 29), Some(2000), Some(1_000_000_000), Some(64), None, None]);
    }

    #[test]
    fn the_last_run_keeps_a_line_that_overtook_its_start() {
        let earlier = "a[7]: old error\nsystemd[1]: a.service: Failed with result 'exit-code'.\n";
        let run = "a[9]: new error\nsystemd[1]: Started a.\nsystemd[1]: a.service: Failed with result 'exit-code'.\n";
        assert_eq!(last_run(&format!("{earlier}{run}")), run);
        assert_eq!(last_run(run), run);
    }
}
