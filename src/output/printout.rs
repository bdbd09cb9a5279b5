//! What a command must print for a fault to count as one that has been seen.

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    last_alarm,
    shape::{numbers_in, shape},
};
use crate::text;

/// So many last lines stand for output in which nothing was quoted, and nothing is alarming.
const LAST_LINES: usize = 10;
/// Output of no more lines than this counts whole.
const FEW_LINES: usize = 5;

/// Lines are given as shapes, with `#` for a time, size, count or process id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Printout {
    pub status: i32,
    /// It must have each of these.
    pub lines: Vec<String>,
    /// Its last line that tells of an error; or none, if it must have none.
    pub last_alarm: Option<String>,
    /// All that may follow that line, or else the last of `lines`. A log still has the old error when the next fault comes.
    pub after: Vec<String>,
    /// The numbers that count, since the fix names them.
    pub numbers: Vec<String>,
}

fn lines_of(output: &str) -> Vec<String> {
    output.lines().map(text::one_line).filter(|line| !line.is_empty() && !text::is_a_gap(line)).collect()
}

/// The shape of the last alarming line, and those of the lines after it; or, if there is none, after the last of `telling`.
fn ending(output: &str, telling: &[String], numbers: &[String]) -> (Option<String>, IndexSet<String>) {
    let Some(alarm) = last_alarm(output) else {
        let shapes = lines_of(output).into_iter().rev().map(|line| shape(&line, numbers));
        return (None, shapes.take_while(|line| !telling.contains(line)).collect());
    };
    let after = output.rsplit_once(alarm).map_or("", |(_, after)| after);
    (Some(shape(alarm, numbers)), lines_of(after).iter().map(|line| shape(line, numbers)).collect())
}

impl Printout {
    /// `quotes` are what a model cited of it.
    pub fn of(output: &str, status: i32, quotes: &[&str], numbers: &[String]) -> Self {
        let (lines, is_calm) = (lines_of(output), last_alarm(output).is_none());
        let is_quoted = |line: &str| quotes.iter().flat_map(|quote| quote.split(" … ")).any(|part| line.contains(part));
        let is_telling = |(place, line): &(usize, &String)| match quotes {
            _ if numbers_in(line).iter().any(|number| numbers.contains(number)) => true,
            [] => lines.len() <= FEW_LINES || (is_calm && place + LAST_LINES >= lines.len()),
            _ => is_quoted(line),
        };
        let shapes: IndexSet<_> =
            lines.iter().enumerate().rev().filter(is_telling).map(|(_, line)| shape(line, numbers)).collect();
        let lines: Vec<_> = shapes.into_iter().take(LAST_LINES).collect();
        let (last_alarm, after) = ending(output, &lines, numbers);
        Self { status, lines, last_alarm, after: after.into_iter().collect(), numbers: numbers.into() }
    }

    pub fn says_something(&self) -> bool {
        !self.lines.is_empty() || self.last_alarm.is_some()
    }

    pub fn is_shown_by(&self, output: &str, status: i32) -> bool {
        let (last_alarm, after) = ending(output, &self.lines, &self.numbers);
        let has = |wanted: &String| output.lines().rev().any(|line| shape(line, &self.numbers) == *wanted);
        status == self.status
            && last_alarm == self.last_alarm
            && after.iter().all(|line| self.after.contains(line))
            && self.lines.iter().all(has)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_error_counts_only_while_nothing_new_follows_it() {
        let log = format!("{}03:12 FATAL: lock held by 101\n03:12 stopping\n", "served\n".repeat(9));
        let printout = Printout::of(&log, 0, &["lock held by 101"], &[]);
        for (more, is_the_same) in [
            ("04:00 started\n05:00 FATAL: lock held by 77\n05:00 stopping\n", true),
            ("04:00 started\n05:00 its licence is over\n", false),
            ("05:00 FATAL: lock held by the running backup\n", false),
            ("05:00 FATAL: no route\n", false),
        ] {
            assert_eq!(printout.is_shown_by(&(log.clone() + more), 0), is_the_same, "{more}");
        }
        assert!(!printout.is_shown_by(&log, 1));
    }

    #[test]
    fn so_does_a_quoted_line_that_tells_of_no_error() {
        let log = format!("{}lock held by 101, giving up\n", "served\n".repeat(9));
        let printout = Printout::of(&log, 0, &["lock held by 101"], &[]);
        assert!(printout.is_shown_by(&format!("{log}started\nlock held by 77, giving up\n"), 0));
        assert!(!printout.is_shown_by(&format!("{log}started\nlicence is over, giving up\n"), 0));
    }

    #[test]
    fn a_long_trace_is_like_itself() {
        let trace = ('a'..='z').fold("FATAL: no lock\n".to_owned(), |trace, name| format!("{trace}  at {name}()\n"));
        assert!(Printout::of(&trace, 0, &["no lock"], &[]).is_shown_by(&trace, 0));
    }
}
