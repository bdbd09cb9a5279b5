//! The audit: who asked, who approved, what ran where, and what came of it. It is stored apart from the journals.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Found, Page, Result, Store, Table,
    index::{Sees, time_key},
    words::Words,
};
use crate::{
    alert::Target,
    session::{ApprovalId, Outcome, SessionId},
    text,
};

/// The log's filter always lets this target through.
pub const LOG_TARGET: &str = "stanch::audit";

const AUDIT: Table<Record> = Table::new("audit");
const SPOOL_SUFFIX: &str = ".audit.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "AuditRecord")]
pub struct Record {
    /// Starts with its time. Writing a record twice leaves one.
    pub id: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub action: Action,
    /// A person, or `model`, `playbook` or `stanch`.
    pub by: String,
    #[serde(flatten)]
    pub about: About,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    pub detail: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct About {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<ApprovalId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Proposed,
    Approved,
    Rejected,
    Refused,
    Held,
    Started,
    Ran,
    Ended,
    Paused,
    Resumed,
    Silenced,
    Released,
    Loaded,
    Token,
    SignedIn,
    Asked,
    Cancelled,
    Deleted,
    Taught,
}

impl Action {
    pub const ALL: [Self; 19] = [
        Self::Asked,
        Self::Proposed,
        Self::Approved,
        Self::Rejected,
        Self::Refused,
        Self::Held,
        Self::Started,
        Self::Ran,
        Self::Ended,
        Self::Cancelled,
        Self::Deleted,
        Self::Taught,
        Self::Paused,
        Self::Resumed,
        Self::Silenced,
        Self::Released,
        Self::Loaded,
        Self::Token,
        Self::SignedIn,
    ];
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Filter {
    /// Words that must all be in it, in any letter case.
    pub q: Option<String>,
    pub action: Option<Action>,
    pub by: Option<String>,
    pub target: Option<Target>,
    pub session: Option<SessionId>,
    pub rule: Option<String>,
    #[schemars(with = "Option<String>")]
    pub since: Option<Timestamp>,
}

impl Record {
    /// `number` tells apart records of the same instant.
    pub fn new(at: Timestamp, number: u64, action: Action, by: &str, about: About, detail: &str) -> Self {
        let id = format!("{}-{number:016x}", time_key(at));
        let about = About { command: about.command.map(|command| text::visible(&command).into()), ..about };
        Self {
            id,
            at,
            action,
            by: text::visible(by).into(),
            about,
            outcome: None,
            detail: text::visible(detail).into(),
        }
    }

    pub fn now(action: Action, by: &str, about: About, detail: &str) -> Self {
        Self::new(Timestamp::now(), fastrand::u64(..), action, by, about, detail)
    }

    /// It is logged first, so that it leaves the machine even if the store fails.
    pub async fn write(&self, store: &dyn Store) -> Result<()> {
        tracing::info!(target: LOG_TARGET, "audit {}", serde_json::json!(self));
        AUDIT.put(store, &self.id, self).await
    }

    /// Leaves the record in `data_dir`, for a command that must work while the daemon holds the store or is down.
    pub fn spool(&self, data_dir: &Path) -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(data_dir)?;
        draft.write_all(&serde_json::to_vec(self)?)?;
        // The daemon may run as another user than this command.
        draft.as_file().set_permissions(fs::Permissions::from_mode(0o644))?;
        draft.as_file().sync_all()?;
        draft.persist(data_dir.join(format!("{}{SPOOL_SUFFIX}", self.id)))?;
        Ok(())
    }
}

pub async fn collect_spooled(store: &dyn Store, data_dir: &Path) -> Result<()> {
    let files = fs::read_dir(data_dir).into_iter().flatten().flatten().map(|entry| entry.path());
    for file in files.filter(|file| file.to_string_lossy().ends_with(SPOOL_SUFFIX)) {
        if let Some(record) = fs::read(&file).ok().and_then(|json| serde_json::from_slice::<Record>(&json).ok()) {
            record.write(store).await?;
            let _ = fs::remove_file(file);
        }
    }
    Ok(())
}

/// `sees` says whether the reader may know of a target.
pub async fn list(store: &dyn Store, filter: &Filter, sees: Option<&Sees<'_>>, page: &Page) -> Result<Found<Record>> {
    if *filter == Filter::default() && sees.is_none() {
        return AUDIT.newest(store, page).await;
    }
    let words = Words::of(filter.q.as_deref());
    let wanted = |record: &Record| {
        let About { target, command, session, .. } = &record.about;
        let text = || {
            format!("{} {} {}", record.by, record.detail, serde_json::json!([record.action, target, command, session]))
        };
        filter.matches(record) && sees.is_none_or(|sees| target.as_ref().is_some_and(sees)) && words.are_in(text)
    };
    let mut found = AUDIT.search(store, page, |json| words.could_be_in(json), wanted).await?;
    found.stopped_at.take_if(|last| filter.since.is_some_and(|since| *last < time_key(since)));
    Ok(found)
}

impl Filter {
    fn matches(&self, record: &Record) -> bool {
        self.action.is_none_or(|action| action == record.action)
            && self.since.is_none_or(|since| record.at >= since)
            && self.by.as_ref().is_none_or(|by| *by == record.by)
            && (self.target.is_none() || self.target == record.about.target)
            && (self.rule.is_none() || self.rule == record.about.rule)
            && (self.session.is_none() || self.session == record.about.session)
    }
}
