//! Asks Prometheus whether an alert's own expression has cleared while its series still report.
//!
//! The expression comes from Prometheus's own rules. Labels are compared here, and never placed in a query.

use std::{
    sync::{LazyLock, OnceLock},
    time::Duration,
};

use regex::Regex;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    alert::{Alert, Labels},
    catalog::config,
    http,
    period::Period,
    session::Reading,
    text::{self, fixed_regex},
};

const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Prometheus {
    config: config::Prometheus,
    client: OnceLock<Result<reqwest::Client, String>>,
}

#[derive(Deserialize)]
struct Envelope<T> {
    data: Option<T>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Rules {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
struct Rule {
    name: String,
    query: String,
    #[serde(default)]
    labels: Labels,
}

#[derive(Deserialize)]
struct Vector {
    result: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    metric: Labels,
}

impl Prometheus {
    pub fn new(config: config::Prometheus) -> Self {
        Self { config, client: OnceLock::new() }
    }

    /// The series `of_a_pod` end with it, and a good fix often replaces it.
    pub async fn read(&self, alert: &Alert, of_a_pod: bool) -> Reading {
        self.try_read(alert, of_a_pod)
            .await
            .unwrap_or_else(|why| Reading::Unknown(format!("Prometheus could not be asked: {why}")))
    }

    async fn try_read(&self, alert: &Alert, of_a_pod: bool) -> Result<Reading, String> {
        let Rules { groups } = self.get("api/v1/rules", &[("type", "alert"), ("rule_name[]", alert.name())]).await?;
        // One name often has a rule for each severity.
        let agrees = |(name, value): (&String, &String)| value.contains("{{") || alert.labels.get(name) == Some(value);
        let rules: Vec<_> = groups
            .into_iter()
            .flat_map(|group| group.rules)
            .filter(|rule| rule.name == alert.name() && rule.labels.iter().all(agrees))
            .collect();
        let mut reading = Reading::NoSuchRule;
        for rule in rules {
            let is_ours =
                |series: &Series| series.metric.iter().all(|(name, value)| agrees_with(alert, &rule, name, value));
            if self.query(&rule.query).await?.iter().any(is_ours) {
                return Ok(Reading::Firing { window: longest_window(&rule.query) });
            }
            if let Some(selector) = first_selector(&rule.query)
                && self.query(selector).await?.iter().any(is_ours)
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

    async fn query(&self, expression: &str) -> Result<Vec<Series>, String> {
        self.get("api/v1/query", &[("query", expression)]).await.map(|vector: Vector| vector.result)
    }

    async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T, String> {
        let client =
            self.client.get_or_init(|| http::client(&self.config.url, TIMEOUT)).as_ref().map_err(Clone::clone)?;
        let mut request = client.get(http::join(&self.config.url, path)).query(query);
        if let Some(token) = &self.config.token {
            request = request.bearer_auth(token.expose());
        }
        let response = request.send().await.map_err(http::describe)?;
        let status = response.status();
        match serde_json::from_slice(&http::body(response).await?) {
            Ok(Envelope { data: Some(data), .. }) => Ok(data),
            Ok(Envelope { error: Some(error), .. }) => Err(text::clip(&error, 200).into()),
            Ok(_) | Err(_) => Err(format!("it answered HTTP {status} with no data; check `prometheus.url`")),
        }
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

/// The leftmost series selector, which is the one whose values the alert is about.
fn first_selector(expression: &str) -> Option<&str> {
    selectors(expression).next()
}

fn selectors(expression: &str) -> impl Iterator<Item = &str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let (text, name) = (r#""(?:[^"\\]|\\.)*""#, "[A-Za-z_:][A-Za-z0-9_:]*");
        let (grouping, matchers) =
            (r"(?:by|without|on|ignoring|group_left|group_right)\s*\([^)]*\)", format!(r#"\{{(?:{text}|[^}}"])*\}}"#));
        fixed_regex(&format!(
            r"{text}|\[[^\]]*\]|[0-9][0-9A-Za-z.]*|{grouping}|{name}\s*(?:\(|{grouping})|((?:{name})?{matchers}|{name})"
        ))
    });
    let words = ["and", "or", "unless", "bool", "offset", "atan2", "Inf", "NaN"];
    TOKEN
        .captures_iter(expression)
        .filter_map(|token| Some(token.get(1)?.as_str()))
        .filter(move |selector| !words.contains(selector))
}

/// `None` when it uses a recording rule, which by convention has a `:` in its name.
fn longest_window(expression: &str) -> Option<Period> {
    static RANGE: LazyLock<Regex> = LazyLock::new(|| fixed_regex(r"\[([0-9]+[a-z][0-9a-z]*)[:\]]"));
    let recorded =
        selectors(expression).any(|selector| selector.split('{').next().is_some_and(|name| name.contains(':')));
    (!recorded)
        .then(|| RANGE.captures_iter(expression).filter_map(|range| range[1].parse().ok()).max().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_selector_and_the_longest_window_are_found() {
        for (expression, selector, minutes) in [
            (r#"node_systemd_unit_state{state="failed"} == 1"#, Some(r#"node_systemd_unit_state{state="failed"}"#), 0),
            (r#"100 - (avg by (instance) (rate(cpu{mode=~"a}|b"}[5m])) * 1e2) > 80"#, Some(r#"cpu{mode=~"a}|b"}"#), 5),
            ("time() - max_over_time(last_run[1h30m:1m]) > bool 3 and on () up[2m]", Some("last_run"), 90),
            (r#"absent({job="shop"})"#, Some(r#"{job="shop"}"#), 0),
            ("vector(1)", None, 0),
        ] {
            assert_eq!(
                (first_selector(expression), longest_window(expression)),
                (selector, Some(Period::minutes(minutes)))
            );
        }
        assert_eq!(longest_window("instance:errors:rate30m > 1"), None);
    }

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
