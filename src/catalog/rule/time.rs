//! A rule's times: the schedule on which it runs, and the windows in which it holds back.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Autonomy, Rule, Settings};
use crate::{
    alert::{Labels, Matcher, Reason, ReasonKind, Target},
    catalog::cron::{Cron, Zone},
    period::Period,
    text,
};

/// Of one window with itself. Past this, its end is given too early, and is then worked out again.
const MAX_OVERLAPS: usize = 24;
const SCHEDULE_LABEL: &str = "schedule";
const TARGET_LABEL: &str = "target";

/// Runs the rule's playbook as a health check. A finding becomes an alert.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    cron: Cron,
    #[serde(default)]
    zone: Zone,
    /// Such as `host/web-1.example.com` or `deployment/shop/web`.
    #[schemars(with = "Vec<String>")]
    pub targets: Vec<Target>,
    /// What the playbook sees as the alert's labels.
    #[serde(default)]
    labels: Labels,
}

impl Schedule {
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        self.cron.next_after(time, &self.zone)
    }

    /// Those of the alert that a finding on `target` becomes.
    pub fn labels(&self, rule: &str, target: &Target) -> Labels {
        let mut labels = self.shared_labels(rule);
        labels.insert(TARGET_LABEL.into(), target.to_string());
        labels
    }

    fn shared_labels(&self, rule: &str) -> Labels {
        let named = |label: &str| (label.to_owned(), rule.to_owned());
        let own = self.labels.clone().into_iter().filter(|(name, value)| name != TARGET_LABEL && !value.is_empty());
        [named("alertname")].into_iter().chain(own).chain([named(SCHEDULE_LABEL)]).collect()
    }

    /// They take its own alerts, and no others.
    pub(super) fn matchers(&self, rule: &str) -> Vec<Matcher> {
        let targets = Matcher::one_of(TARGET_LABEL.into(), self.targets.iter().map(ToString::to_string).collect());
        self.shared_labels(rule)
            .into_iter()
            .map(|(name, value)| Matcher::one_of(name, vec![value]))
            .chain([targets])
            .collect()
    }

    pub(super) fn target_in(&self, labels: &Labels) -> Result<Target, String> {
        labels.get(TARGET_LABEL).map_or("", String::as_str).parse()
    }
}

/// A time of planned work.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Window {
    /// When it opens.
    cron: Cron,
    #[serde(default)]
    zone: Zone,
    /// How long it stays open.
    #[serde(rename = "for")]
    pub length: Period,
    #[serde(default)]
    then: Lull,
}

/// From the lesser restraint to the greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Lull {
    /// Diagnose, and change nothing.
    #[default]
    Observe,
    /// Open no session.
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OpenWindow<'a> {
    pub then: Lull,
    pub until: Timestamp,
    rule: &'a str,
}

impl Rule {
    /// As a maintenance window leaves them.
    pub fn settings_in(&self, window: Option<OpenWindow>) -> Settings {
        Settings { autonomy: window.map_or(self.settings.autonomy, |_| Autonomy::Observe), ..self.settings.clone() }
    }

    /// The strictest that is open at that time.
    pub fn window_at(&self, time: Timestamp) -> Option<OpenWindow<'_>> {
        let open = |window: &Window| {
            let next =
                |after: &Timestamp| window.cron.next_after(*after, &window.zone).filter(|opened| *opened <= time);
            let opened = std::iter::successors(next(&window.length.before(time)), next).take(MAX_OVERLAPS).last()?;
            Some(OpenWindow { then: window.then, until: window.length.after(opened), rule: &self.name })
        };
        self.maintenance.iter().filter_map(open).max()
    }
}

impl OpenWindow<'_> {
    pub fn reason(&self) -> Reason {
        let words = format!("the rule `{}` is in a maintenance window until {}", self.rule, text::utc(self.until));
        Reason { until: Some(self.until), ..ReasonKind::Maintenance.because(words) }
    }
}
