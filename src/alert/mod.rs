//! Alerts, the bodies they arrive in, matchers on their labels, and their targets.

mod host_name;
mod matcher;
mod object;
pub mod payload;
mod reason;
mod subject;
mod target;

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use host_name::HostName;
pub use matcher::{Matcher, MatcherError, Requirement};
pub use object::{Kind, Object, is_object_name};
pub use reason::{Reason, ReasonKind};
pub use subject::Subject;
pub use target::Target;

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Alert {
    pub fingerprint: Fingerprint,
    pub status: Status,
    pub labels: Labels,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub annotations: Labels,
    /// By the sender's clock, so it tells firings apart but sets no timer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub starts_at: Option<Timestamp>,
    /// While it fires: when it ends unless it is pushed again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub ends_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub generator_url: String,
}

impl Alert {
    pub fn firing(labels: Labels) -> Self {
        Self {
            fingerprint: Fingerprint::of(&labels),
            status: Status::Firing,
            labels,
            annotations: Labels::new(),
            starts_at: None,
            ends_at: None,
            generator_url: String::new(),
        }
    }

    pub fn is_critical(&self) -> bool {
        const CRITICAL: [&str; 10] =
            ["critical", "crit", "page", "emergency", "fatal", "disaster", "p0", "p1", "sev0", "sev1"];
        self.labels
            .get("severity")
            .is_some_and(|severity| CRITICAL.iter().any(|word| severity.eq_ignore_ascii_case(word)))
    }

    pub fn name(&self) -> &str {
        self.labels.get("alertname").map_or("unnamed alert", String::as_str)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Firing,
    Resolved,
}

/// The identity of a label set, equal to the one Alertmanager shows.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Fingerprint(String);

impl Fingerprint {
    pub fn of(labels: &Labels) -> Self {
        let bytes =
            labels.iter().flat_map(|(name, value)| name.bytes().chain([0xff]).chain(value.bytes()).chain([0xff]));
        let fnv1a =
            bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        Self(format!("{fnv1a:016x}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for Fingerprint {
    fn from(hex: String) -> Self {
        Self(hex)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
pub(crate) fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fingerprints_equal_alertmanagers() {
        assert_eq!(Fingerprint::of(&Labels::new()).as_str(), "cbf29ce484222325");
        let disk = labels(&[("alertname", "DiskFull"), ("instance", "db1:9100"), ("severity", "critical")]);
        assert_eq!(Fingerprint::of(&disk).as_str(), "efb0c6c488e007da");
    }
}
