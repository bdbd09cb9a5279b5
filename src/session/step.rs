//! One command that was run, or could not be.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{period::Period, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub command: String,
    pub exit: Exit,
    /// The two ends of its redacted output, with stderr last.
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
