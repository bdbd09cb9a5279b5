//! The audit: who asked, who approved, what ran where, and what came of it. It is stored apart from the journals.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Page, Result, Store, Table};
use crate::{
    alert::Target,
    session::{ApprovalId, Outcome, SessionId},
    text,
};

/// The log's filter always lets this target through.
pub const LOG_TARGET: &str = "stanch::audit";

const AUDIT: Table<Record> = Table::new("audit");
const SPOOL_SUFFIX: &str = ".audit.json";
const SCAN: usize = 2000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Starts with its time. Writing a record twice leaves one.
    pub id: String,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Filter {
    pub action: Option<Action>,
    pub by: Option<String>,
    pub target: Option<Target>,
    pub session: Option<SessionId>,
    pub rule: Option<String>,
    pub since: Option<Timestamp>,
}

impl Record {
    /// `number` tells apart records of the same instant.
    pub fn new(at: Timestamp, number: u64, action: Action, by: &str, about: About, detail: &str) -> Self {
        let id = format!("{:014x}-{number:016x}", at.as_microsecond());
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

/// One page, newest first, and how many match in all.
pub async fn list(store: &dyn Store, filter: &Filter, page: &Page) -> Result<(u64, Vec<Record>)> {
    if let Filter { action: None, by: None, target: None, session: None, rule: None, since: None } = filter {
        return Ok((
            AUDIT.count(store).await?,
            AUDIT.list(store, page).await?.into_iter().map(|(_, record)| record).collect(),
        ));
    }
    let (mut total, mut found, mut scan) = (0, Vec::new(), Page { after: None, descending: true, limit: SCAN });
    let is_recent = |record: &Record| filter.since.is_none_or(|since| record.at >= since);
    loop {
        let records = AUDIT.list(store, &scan).await?;
        scan.after = records.last().filter(|(_, oldest)| is_recent(oldest)).map(|(id, _)| id.clone());
        for (id, record) in records.into_iter().filter(|(_, record)| is_recent(record) && filter.matches(record)) {
            total += 1;
            if found.len() < page.limit && page.after.as_ref().is_none_or(|after| id < *after) {
                found.push(record);
            }
        }
        if scan.after.is_none() {
            return Ok((total, found));
        }
        tokio::task::yield_now().await;
    }
}

impl Filter {
    fn matches(&self, record: &Record) -> bool {
        self.action.is_none_or(|action| action == record.action)
            && self.by.as_ref().is_none_or(|by| *by == record.by)
            && (self.target.is_none() || self.target == record.about.target)
            && (self.rule.is_none() || self.rule == record.about.rule)
            && (self.session.is_none() || self.session == record.about.session)
    }
}
