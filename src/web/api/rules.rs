//! The rules in force, and where an alert would go under them.

use axum::Json;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Answer, List, Payload};
use crate::{
    alert::{
        Alert, Labels,
        payload::{self, Entry},
    },
    catalog::{Autonomy, Detail, Rule},
    text,
    web::{ApiError, auth::Person},
};

const MAX_TRIED: usize = 50;

#[derive(Serialize, JsonSchema)]
pub struct RuleSummary {
    pub name: String,
    pub built_in: bool,
    #[serde(rename = "match")]
    pub matchers: Vec<String>,
    pub scheduled: bool,
    /// None for a rule that ignores its alerts.
    pub playbook: Option<String>,
    pub autonomy: Autonomy,
    pub quorum: u8,
    /// None is everyone whose role may approve.
    pub approvers: Option<Vec<String>>,
    pub channel: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    /// Labels as `name=value`, one to a line; or a body as Alertmanager, Grafana or Prometheus sends it.
    pub alert: String,
}

/// Rules name hosts, and a trial tells of the inventory.
fn require_full_sight(person: &Person) -> Result<(), ApiError> {
    match person.is_confined() {
        true => Err(ApiError::forbidden("The rules cover every target, and you may see only some.")),
        false => Ok(()),
    }
}

pub(in crate::web) async fn list(person: Person) -> Answer<List<RuleSummary>> {
    require_full_sight(&person)?;
    let summary = |rule: &Rule| RuleSummary {
        name: rule.name.clone(),
        built_in: rule.built_in,
        matchers: rule
            .matchers
            .iter()
            .map(|matcher| person.catalog.redactor.redact(&matcher.to_string()).into())
            .collect(),
        scheduled: rule.schedule.is_some(),
        playbook: rule.playbook.clone(),
        autonomy: rule.settings.autonomy,
        quorum: rule.settings.quorum,
        approvers: rule.settings.approvers.clone(),
        channel: rule.settings.channel.clone(),
    };
    Ok(Json(List::whole(person.catalog.rules.iter().map(summary).collect())))
}

/// Each item is as a line of `stanch route --explain`.
pub(in crate::web) async fn route(
    person: Person,
    Payload(Trial { alert }): Payload<Trial>,
) -> Answer<List<Map<String, Value>>> {
    require_full_sight(&person)?;
    let (now, alert) = (Timestamp::now(), alert.trim_start_matches('\u{feff}').trim());
    let entries = match alert.starts_with(['{', '[']) {
        true => {
            payload::parse(alert.as_bytes(), now)
                .map_err(|error| ApiError::bad_request(person.catalog.redactor.redact(&error.to_string())))?
                .entries
        }
        false => vec![Entry::Alert(Alert::firing(labels_in(alert)?))],
    };
    if entries.len() > MAX_TRIED {
        return Err(ApiError::bad_request(format!("Try at most {MAX_TRIED} alerts here; `stanch route` takes more.")));
    }
    let reports = entries
        .into_iter()
        .map(|entry| person.catalog.route_report(entry, now, Detail { has_config: true, explain: true }));
    Ok(Json(List::whole(reports.filter_map(|report| report.as_object().cloned()).collect())))
}

fn labels_in(lines: &str) -> Result<Labels, ApiError> {
    let label = |(index, line): (usize, &str)| {
        let (name, value) = line
            .split_once('=')
            .map(|(name, value)| (name.trim(), value.trim()))
            .filter(|(name, _)| !name.is_empty())
            .ok_or_else(|| {
                ApiError::bad_request(format!(
                    "Line {} is not a label such as alertname=DiskFull: {}",
                    index + 1,
                    text::clip(line, 60)
                ))
            })?;
        Ok((name.into(), value.strip_prefix('"').and_then(|value| value.strip_suffix('"')).unwrap_or(value).into()))
    };
    let labels: Labels = lines
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty())
        .map(label)
        .collect::<Result<_, ApiError>>()?;
    Some(labels)
        .filter(|labels| !labels.is_empty())
        .ok_or_else(|| ApiError::bad_request("Give the alert's labels, one to a line."))
}
