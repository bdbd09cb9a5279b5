//! Rules: which playbook an alert gets, where it is discussed, and who decides.

mod example;
mod index;
mod lint;
mod target;
mod time;
mod written;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use index::Index;
pub(super) use lint::{why_never, why_no_session};
pub use time::{Lull, OpenWindow, Schedule};
pub use written::Defaults;
pub(super) use written::{Known, RuleFile, WrittenRule};

use self::{target::TargetTemplate, time::Window};
use crate::{
    alert::{Labels, Matcher, Target},
    period::Period,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Autonomy {
    /// Only say what it would do.
    Observe,
    /// Each change waits for approval.
    #[default]
    Ask,
    /// The remedy that a finding chose needs no approval.
    Auto,
}

/// Alerts on one target share a session when these are equal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub channel: Option<String>,
    /// `None` is everyone whose role may approve.
    pub approvers: Option<Vec<String>>,
    /// `None` is the config's `model`.
    pub model: Option<String>,
    pub quorum: u8,
    pub autonomy: Autonomy,
    pub expiry: Period,
    /// How long an approval waits before its approvers are called once more.
    pub remind: Period,
}

/// Where neither a rule nor the config says anything.
impl Default for Settings {
    fn default() -> Self {
        Defaults::default().settings(&Default::default())
    }
}

#[derive(Debug)]
pub struct Rule {
    pub name: String,
    pub matchers: Vec<Matcher>,
    /// `None` ignores the alert.
    pub playbook: Option<String>,
    target: Option<TargetTemplate>,
    pub schedule: Option<Schedule>,
    maintenance: Vec<Window>,
    pub settings: Settings,
    pub hold: Period,
    /// It applies only to targets that its playbook is for.
    pub built_in: bool,
    /// Its settings as they are written, for a rule that is to take some of its alerts.
    pub written: serde_json::Map<String, serde_json::Value>,
}

impl Rule {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.first_miss(labels).is_none()
    }

    pub fn first_miss(&self, labels: &Labels) -> Option<&Matcher> {
        self.matchers.iter().find(|matcher| !matcher.matches(labels))
    }

    /// `None` where the rule leaves the target to the usual labels.
    pub(super) fn own_target(&self, labels: &Labels) -> Option<Result<Target, String>> {
        let found = match &self.schedule {
            Some(schedule) => schedule.target_in(labels),
            None => self.target.as_ref()?.render(labels),
        };
        Some(found.map_err(|why| format!("the rule `{}` gives it no target: {why}", self.name)))
    }
}

#[cfg(test)]
impl Rule {
    fn matching(matchers: &str) -> Self {
        Self {
            name: matchers.into(),
            matchers: Matcher::parse_list(matchers).unwrap(),
            playbook: None,
            target: None,
            schedule: None,
            maintenance: Vec::new(),
            settings: Settings::default(),
            hold: Period::default(),
            built_in: false,
            written: Default::default(),
        }
    }
}
