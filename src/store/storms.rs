//! Storms: one cause on many targets. A few get sessions, and the alerts of the rest are held.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Result, Store, Table};
use crate::{
    alert::Target,
    session::{AlertId, SessionId},
    text,
};

/// By id, and so in order of their beginning.
pub const STORMS: Table<Storm> = Table::new("storm");
/// By [`held_key`]. Every count is taken from these keys, so that routing an alert twice cannot count it twice.
pub const HELD: Table<()> = Table::new("held-alert");
/// By [`Cause::key`]: its latest sessions.
pub const WORKED_ON: Table<Vec<Work>> = Table::new("cause");

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Work {
    #[schemars(with = "String")]
    pub since: Timestamp,
    pub target: Target,
    pub session: SessionId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    pub rule: String,
    pub alertname: String,
    pub critical: bool,
}

impl Cause {
    pub fn key(&self) -> String {
        // A name can be of any length, and a key cannot.
        text::digest(&serde_json::json!(self).to_string())
    }

    /// Shared by all the names of its rule and rank.
    pub fn key_of_its_rule(&self) -> String {
        text::digest(&serde_json::json!([self.rule, self.critical]).to_string())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Storm {
    /// That of the first alert that it held.
    pub id: AlertId,
    #[schemars(with = "String")]
    pub began_at: Timestamp,
    pub channel: Option<String>,
    /// The first began it, and the others followed on its targets. All have one rule.
    pub causes: Vec<Cause>,
    /// Those that had sessions when it began.
    pub worked_on: Vec<Target>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    #[serde(flatten)]
    pub storm: Storm,
    pub held: Vec<HeldTarget>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HeldTarget {
    pub target: Target,
    pub alerts: usize,
    pub first_alert: AlertId,
}

impl Storm {
    /// A storm of warnings never explains a critical alert.
    pub fn could_be_behind(&self, cause: &Cause) -> bool {
        self.causes.first().is_some_and(|first| first.rule == cause.rule && first.critical >= cause.critical)
    }
}

pub fn held_prefix(storm: &AlertId, target: Option<&Target>) -> String {
    format!("{} {}", storm.as_str(), target.map(|target| format!("{target} ")).unwrap_or_default())
}

pub fn held_key(storm: &AlertId, target: &Target, alert: &AlertId) -> String {
    held_prefix(storm, Some(target)) + alert.as_str()
}

pub fn alert_in(held_key: &str) -> AlertId {
    AlertId::from(held_key.rsplit(' ').next().unwrap_or_default().to_owned())
}

pub async fn overview(store: &dyn Store, storm: Storm) -> Result<Overview> {
    let keys = HELD.under(store, &held_prefix(&storm.id, None), usize::MAX).await?;
    let target_in = |(key, ()): &(String, ())| key.split(' ').nth(1).unwrap_or_default().to_owned();
    let held = keys.chunk_by(|one, next| target_in(one) == target_in(next)).filter_map(|alerts| {
        let first = alerts.first()?;
        Some(HeldTarget {
            target: target_in(first).parse().ok()?,
            alerts: alerts.len(),
            first_alert: alert_in(&first.0),
        })
    });
    Ok(Overview { held: held.collect(), storm })
}

/// Those that still hold an alert, newest first.
pub async fn holding(store: &dyn Store) -> Result<Vec<Overview>> {
    let mut storms = Vec::new();
    for (_, storm) in STORMS.all(store).await?.into_iter().rev() {
        storms.extend(Some(overview(store, storm).await?).filter(|overview| !overview.held.is_empty()));
    }
    Ok(storms)
}

impl Overview {
    pub fn held_alerts(&self) -> usize {
        self.held.iter().map(|held| held.alerts).sum()
    }

    /// Its alerts' names.
    pub fn title(&self) -> String {
        let first = self.storm.causes.first().map_or("", |cause| &cause.alertname);
        let first = text::visible(&text::clip(&text::one_line(first), 120)).into_owned();
        match self.storm.causes.len() {
            0 | 1 => first,
            names => format!("{first} and {}", text::count(names - 1, "other alert")),
        }
    }
}
