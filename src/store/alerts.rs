//! Every alert, with its session or the reason why it has none.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Table;
use crate::{
    alert::{Alert, Target},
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
}
