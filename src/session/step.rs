//! Commands that were run, or could not be.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{period::Period, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub command: String,
    pub exit: Exit,
    /// Its redacted output, or a digest of it, with stderr last.
    pub excerpt: String,
    /// The key of the longer output, which is stored apart, when the excerpt is not all of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    pub millis: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Status(i32),
    Signal(String),
    TimedOut(Period),
    /// It may have started, and no result came back.
    Lost(String),
    /// It certainly did not start: the host could not be reached. The text says what to do.
    Unreachable(String),
    /// It certainly did not start: stanch or sudo would not run it.
    Refused(String),
}

impl Step {
    pub fn without_result(command: impl fmt::Display, exit: Exit) -> Self {
        Self { command: command.to_string(), exit, excerpt: String::new(), output: None, millis: 0 }
    }

    pub fn succeeded(&self) -> bool {
        self.exit == Exit::Status(0)
    }

    /// Its exit and the last line that it printed.
    pub fn summary(&self) -> String {
        match self.excerpt.lines().map(str::trim).rfind(|line| !line.is_empty()) {
            Some(last) if matches!(self.exit, Exit::Status(_)) => format!("{}: {}", self.exit, text::clip(last, 200)),
            _ => self.exit.to_string(),
        }
    }
}

/// A session's steps since it opened or last reopened, numbered from 1.
#[derive(Clone, Debug, Default)]
pub struct Steps {
    all: Vec<Arc<Step>>,
    /// So many came before a change, a question or another alert, and may no longer be true.
    stale: usize,
    /// Over the session's whole life: how many have their output stored apart.
    pub kept: usize,
}

impl Steps {
    pub fn get(&self, number: usize) -> Option<&Step> {
        self.all.get(number.checked_sub(1)?).map(|step| &**step)
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = (usize, &Step)> + ExactSizeIterator {
        self.all.iter().enumerate().map(|(index, step)| (index + 1, &**step))
    }

    /// Of the steps since the last change or question: why none could run, if the target was out of reach for them all.
    pub(super) fn why_unreachable(&self) -> Option<&str> {
        let reasons = self.fresh().map(|(_, step)| match &step.exit {
            Exit::Unreachable(why) => Some(why.as_str()),
            _ => None,
        });
        reasons.collect::<Option<Vec<_>>>()?.pop()
    }

    pub(super) fn fresh(&self) -> impl DoubleEndedIterator<Item = (usize, &Step)> {
        self.all().skip(self.stale)
    }

    /// Returns its number.
    pub(super) fn push(&mut self, step: &Step) -> usize {
        self.kept += usize::from(step.output.is_some());
        self.all.push(Arc::new(step.clone()));
        self.all.len()
    }

    pub(super) fn outdate(&mut self) {
        self.stale = self.all.len();
    }

    pub(super) fn clear(&mut self) {
        *self = Self { kept: self.kept, ..Self::default() };
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "exit {status}"),
            Self::Signal(signal) => write!(f, "killed by signal {signal}"),
            Self::TimedOut(limit) => write!(f, "stopped at its deadline of {limit}"),
            Self::Lost(why) => f.write_str(why),
            Self::Unreachable(why) | Self::Refused(why) => write!(f, "not run: {why}"),
        }
    }
}
