//! `analyze_output`: searches, slices and counts the output that was kept of a step.

use std::{collections::HashMap, fmt};

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use crate::{catalog::operation::maybe_in_quotes, text};

const MAX_BYTES: usize = 4000;
const MAX_LINE: usize = 400;
const MAX_CONTEXT: usize = 20;
const DEFAULT_LINES: usize = 40;
const REGEX_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Analysis {
    #[serde(deserialize_with = "maybe_in_quotes")]
    pub step: usize,
    pattern: Option<String>,
    #[serde(default, deserialize_with = "maybe_in_quotes")]
    count: Option<bool>,
    /// Below zero, it is counted from the end.
    #[serde(default, deserialize_with = "maybe_in_quotes")]
    from_line: Option<i64>,
    /// How many to show; with a pattern, how many around each match.
    #[serde(default, deserialize_with = "maybe_in_quotes")]
    lines: Option<usize>,
}

impl Analysis {
    pub fn run(&self, output: &str) -> Result<String, String> {
        let lines: Vec<_> = output.lines().collect();
        let first = match self.from_line.unwrap_or(1) {
            back @ ..0 => lines.len().saturating_sub(back.unsigned_abs() as usize),
            number => (number as usize).saturating_sub(1).min(lines.len()),
        };
        let of_all = text::count(lines.len(), "line");
        let Some(regex) = self.regex()? else {
            let shown =
                (first..lines.len()).take(self.lines.filter(|_| self.count != Some(true)).unwrap_or(DEFAULT_LINES));
            return Ok(listing(
                format!("{of_all} were kept."),
                shown.filter(|_| self.count != Some(true)),
                &lines,
                None,
            ));
        };
        let hits: Vec<_> = (first..lines.len()).filter(|index| regex.is_match(lines[*index])).collect();
        let gap = lines.iter().position(|line| text::is_a_gap(line));
        let gap = gap.map(|index| {
            format!(" The middle of the output, at line {}, was not kept: run a narrower read to search it.", index + 1)
        });
        let heading = format!("{} of {of_all} match.{}", hits.len(), gap.unwrap_or_default());
        if self.count == Some(true) {
            return Ok(heading + &tally(&regex, hits.iter().map(|index| lines[*index])));
        }
        let (context, mut next) = (self.lines.unwrap_or(0).min(MAX_CONTEXT), 0);
        let with_context = hits.into_iter().flat_map(|hit| {
            let range = hit.saturating_sub(context).max(next)..lines.len().min(hit + context + 1);
            next = range.end;
            range
        });
        Ok(listing(heading, with_context, &lines, Some(&regex)))
    }

    fn regex(&self) -> Result<Option<Regex>, String> {
        let compile =
            |pattern: &String| RegexBuilder::new(pattern).case_insensitive(true).size_limit(REGEX_BYTES).build();
        self.pattern
            .as_ref()
            .map(compile)
            .transpose()
            .map_err(|error| format!("`pattern` is no regular expression: {}", text::regex_fault(&error)))
    }
}

fn listing(mut listing: String, indexes: impl Iterator<Item = usize>, lines: &[&str], regex: Option<&Regex>) -> String {
    for index in indexes {
        let line = lines[index];
        let at = regex.and_then(|regex| regex.find(line)).map_or(0, |found| found.start());
        let shown =
            text::clip(&line[line.floor_char_boundary(if at < MAX_LINE { 0 } else { at - MAX_LINE / 4 })..], MAX_LINE);
        if listing.len() + shown.len() > MAX_BYTES {
            return format!("{listing}\n[More from_line {}]", index + 1);
        }
        listing = format!("{listing}\n{}: {shown}", index + 1);
    }
    listing
}

/// By the pattern's first group, or else its match; the most common first.
fn tally<'a>(regex: &Regex, lines: impl Iterator<Item = &'a str>) -> String {
    let mut counts = HashMap::<_, usize>::new();
    for found in lines.filter_map(|line| regex.captures(line)) {
        *counts.entry(found.get(1).unwrap_or(found.get_match()).as_str()).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(value, count)| (std::cmp::Reverse(*count), *value));
    let rest = (counts.len() > 20).then(|| format!("\n[{} more values]", counts.len() - 20));
    counts.iter().take(20).map(|(value, count)| format!("\n{count}× {}", text::clip(value, 160))).chain(rest).collect()
}

impl fmt::Display for Analysis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "analyze_output step={}", self.step)?;
        self.pattern.iter().try_for_each(|pattern| write!(f, " pattern={pattern}"))?;
        self.count.iter().try_for_each(|count| write!(f, " count={count}"))?;
        self.from_line.iter().try_for_each(|line| write!(f, " from_line={line}"))?;
        self.lines.iter().try_for_each(|lines| write!(f, " lines={lines}"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_searches_slices_and_counts() {
        let output = "GET /a 200\nGET /b 500\nGET /b 500\nGET /c 200\nGET /d 502\n";
        for (mut arguments, expected) in [
            (json!({"pattern": "get /d"}), "1 of 5 lines match.\n5: GET /d 502"),
            (
                json!({"pattern": "/b", "lines": "1"}),
                "2 of 5 lines match.\n1: GET /a 200\n2: GET /b 500\n3: GET /b 500\n4: GET /c 200",
            ),
            (json!({"pattern": "(/\\w) 5", "count": true}), "3 of 5 lines match.\n2× /b\n1× /d"),
            (json!({"from_line": -2, "lines": 1}), "5 lines were kept.\n4: GET /c 200"),
            (json!({"from_line": 99}), "5 lines were kept."),
        ] {
            arguments["step"] = json!(1);
            assert_eq!(serde_json::from_value::<Analysis>(arguments).unwrap().run(output).unwrap(), expected);
        }
    }
}
