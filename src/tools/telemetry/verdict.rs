//! Asks Prometheus whether an alert's own expression has cleared while its series still report.
//!
//! The expression comes from Prometheus's own rules. Labels are compared here, and never placed in a query.

use serde::Deserialize;

use super::{
    Prometheus, Series,
    promql::{first_selector, longest_window},
};
use crate::{
    alert::{Alert, Labels},
    session::Reading,
};

#[derive(Deserialize)]
struct Rules {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
pub(super) struct Rule {
    name: String,
    pub query: String,
    #[serde(default)]
    labels: Labels,
}

impl Prometheus {
    /// The series `of_a_pod` end with it, and a good fix often replaces it.
    pub async fn read(&self, alert: &Alert, of_a_pod: bool) -> Reading {
        self.try_read(alert, of_a_pod)
            .await
            .unwrap_or_else(|why| Reading::Unknown(format!("Prometheus could not be asked: {why}")))
    }

    pub(super) async fn rules_of(&self, alert: &Alert) -> Result<Vec<Rule>, String> {
        let Rules { groups } = self.0.get("api/v1/rules", &[("type", "alert"), ("rule_name[]", alert.name())]).await?;
        // One name often has a rule for each severity.
        let agrees = |(name, value): (&String, &String)| value.contains("{{") || alert.labels.get(name) == Some(value);
        Ok(groups
            .into_iter()
            .flat_map(|group| group.rules)
            .filter(|rule| rule.name == alert.name() && rule.labels.iter().all(agrees))
            .collect())
    }

    async fn try_read(&self, alert: &Alert, of_a_pod: bool) -> Result<Reading, String> {
        let mut reading = Reading::NoSuchRule;
        for rule in self.rules_of(alert).await? {
            let is_ours = |series: &Series| rule.could_raise(alert, series);
            if self.query(&rule.query).await?.series().iter().any(is_ours) {
                return Ok(Reading::Firing { window: longest_window(&rule.query) });
            }
            if let Some(selector) = first_selector(&rule.query)
                && self.query(selector).await?.series().iter().any(is_ours)
            {
                reading = Reading::Cleared;
            } else if reading != Reading::Cleared && of_a_pod {
                reading = Reading::Gone;
            } else if reading != Reading::Cleared {
                reading = Reading::Unknown("the alert's series no longer report to Prometheus".into());
            }
        }
        Ok(reading)
    }
}

impl Rule {
    pub fn could_raise(&self, alert: &Alert, series: &Series) -> bool {
        series.metric.iter().all(|(name, value)| agrees_with(alert, self, name, value))
    }
}

/// Whether a series with this label could be the alert's own.
fn agrees_with(alert: &Alert, rule: &Rule, name: &str, value: &str) -> bool {
    match (alert.labels.get(name), rule.labels.get(name)) {
        // A template usually trims the series' own value, as `stripPort` does.
        (Some(ours), Some(template)) if template.contains("{{") => {
            value.strip_prefix(ours.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '.']))
        }
        (Some(ours), None) => ours == value,
        // The rule overwrites it, or relabelling dropped it.
        (Some(_), Some(_)) | (None, _) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_templated_label_still_tells_hosts_apart() {
        let alert = Alert::firing(crate::alert::labels(&[("instance", "web-1")]));
        let rule = Rule {
            name: String::new(),
            query: String::new(),
            labels: crate::alert::labels(&[("instance", "{{ $labels.instance | stripPort }}")]),
        };
        assert_eq!(
            ["web-1:9100", "web-10:9100"].map(|value| agrees_with(&alert, &rule, "instance", value)),
            [true, false]
        );
    }
}
