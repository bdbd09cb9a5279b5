//! Every alert, with its session or the reason why it has none.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Found, Page, Result, Store, Table, index::Sees, storms, words::Words};
use crate::{
    alert::{Alert, Fingerprint, Labels, Reason, ReasonKind, Status, Target},
    session::{AlertId, SessionId},
};

/// By id, and so in order of arrival.
pub const ALERTS: Table<AlertRecord> = Table::new("alert");
/// From a fingerprint to its latest alert.
pub const LATEST: Table<AlertId> = Table::new("latest-alert");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AlertRecord {
    pub id: AlertId,
    #[serde(flatten)]
    pub alert: Alert,
    #[schemars(with = "String")]
    pub received_at: Timestamp,
    pub target: Option<Target>,
    pub rule: Option<String>,
    pub session: Option<SessionId>,
    pub reason: Option<String>,
    /// The delivery that resolved it. Any before that one, should it be routed again, is already accounted for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolved_by: Option<AlertId>,
    /// Its last re-send, or its resolution.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub last_seen_at: Option<Timestamp>,
    /// While it fires: when it ends, unless it is sent again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Timestamp>,
    /// When the silence, maintenance window or limit that it met may be over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub look_again_at: Option<Timestamp>,
    /// Why its resolution may be no recovery.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forerunner: Option<Forerunner>,
    /// The storm that holds it back, or did until it resolved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storm: Option<AlertId>,
    /// A person has started on it, so no storm holds it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub released: bool,
}

/// Of an alert that flaps: the firing before this one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Forerunner {
    /// As its sender gave it.
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<Timestamp>,
    /// Its session, or the one that it would have rejoined.
    pub session: Option<SessionId>,
    /// The storm that held it.
    pub storm: Option<AlertId>,
}

impl AlertRecord {
    pub fn as_forerunner(&self) -> Forerunner {
        Forerunner {
            ended_at: self.resolved_by.as_ref().and(self.alert.ends_at),
            session: self.session.clone().or_else(|| self.forerunner.as_ref()?.session.clone()),
            storm: self.storm.clone(),
        }
    }

    pub fn new(id: AlertId, alert: Alert, received_at: Timestamp) -> Self {
        Self {
            id,
            alert,
            received_at,
            target: None,
            rule: None,
            session: None,
            reason: None,
            resolved_by: None,
            last_seen_at: None,
            expires_at: None,
            look_again_at: None,
            doubt: None,
            forerunner: None,
            storm: None,
            released: false,
        }
    }

    pub fn refuse(&mut self, Reason { kind, words, until }: Reason) -> ReasonKind {
        (self.reason, self.look_again_at) = (Some(words), until);
        kind
    }

    pub fn last_seen(&self) -> Timestamp {
        self.last_seen_at.unwrap_or(self.received_at)
    }

    /// When something is next to be done about it, if nothing more arrives.
    pub fn due_at(&self) -> Option<Timestamp> {
        self.expires_at.into_iter().chain(self.look_again_at).min()
    }

    pub fn held_key(&self) -> Option<String> {
        let (storm, target) = self.storm.as_ref().zip(self.target.as_ref())?;
        (self.alert.status == Status::Firing).then(|| storms::held_key(storm, target, &self.id))
    }
}

pub async fn latest(store: &dyn Store, fingerprint: &Fingerprint) -> Result<Option<AlertRecord>> {
    match LATEST.get(store, fingerprint.as_str()).await? {
        Some(id) => ALERTS.get(store, id.as_str()).await,
        None => Ok(None),
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Filter {
    /// Words that must all be in its labels, target, rule or reason, in any letter case. A label reads as `name=value`.
    pub q: Option<String>,
    pub status: Option<Status>,
}

/// One page, newest first.
pub async fn list(
    store: &dyn Store,
    filter: &Filter,
    sees: Option<&Sees<'_>>,
    page: &Page,
) -> Result<Found<AlertRecord>> {
    let words = Words::of(filter.q.as_deref());
    if words.is_empty() && filter.status.is_none() && sees.is_none() {
        return ALERTS.newest(store, page).await;
    }
    let wanted = |AlertRecord { alert, target, rule, reason, .. }: &AlertRecord| {
        let labels = || alert.labels.iter().map(|(name, value)| format!("{name}={value}"));
        let text = || {
            labels()
                .chain(target.iter().map(Target::to_string))
                .chain(rule.clone())
                .chain(reason.clone())
                .collect::<Vec<_>>()
                .join(" ")
        };
        filter.status.is_none_or(|status| status == alert.status)
            && sees.is_none_or(|sees| target.as_ref().is_some_and(sees))
            && words.are_in(text)
    };
    ALERTS.search(store, page, |json| words.could_be_in(json), wanted).await
}

/// Of the recent alerts that have all of these labels: the latest that fires and has a session, if there is one.
pub async fn with_labels(store: &dyn Store, labels: &Labels, sees: &Sees<'_>) -> Result<Option<AlertRecord>> {
    let is_seen = |record: &AlertRecord| sees(record.target.as_ref().unwrap_or(&Target::None));
    if let Some(exact) = latest(store, &Fingerprint::of(labels)).await?.filter(is_seen) {
        return Ok(Some(exact));
    }
    let words = Words::of(labels.values().map(String::as_str));
    let wanted = |record: &AlertRecord| {
        is_seen(record) && labels.iter().all(|(name, value)| record.alert.labels.get(name) == Some(value))
    };
    let found =
        ALERTS.search(store, &Page { limit: 20, ..Page::default() }, |json| words.could_be_in(json), wanted).await?;
    let rank = |record: &AlertRecord| (record.alert.status != Status::Firing, record.session.is_none());
    Ok(found.items.into_iter().map(|(_, record)| record).min_by_key(rank))
}
