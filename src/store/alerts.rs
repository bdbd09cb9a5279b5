//! Every alert, with its session or the reason why it has none.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Result, Store, Table, storms};
use crate::{
    alert::{Alert, Fingerprint, Reason, ReasonKind, Status, Target},
    session::{AlertId, SessionId},
};

/// By id, and so in order of arrival.
pub const ALERTS: Table<AlertRecord> = Table::new("alert");
/// From a fingerprint to its latest alert.
pub const LATEST: Table<AlertId> = Table::new("latest-alert");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AlertRecord {
    pub id: AlertId,
    #[serde(flatten)]
    pub alert: Alert,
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
    pub last_seen_at: Option<Timestamp>,
    /// While it fires: when it ends, unless it is sent again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// When the silence, maintenance window or limit that it met may be over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forerunner {
    /// As its sender gave it.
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
