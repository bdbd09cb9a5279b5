//! Lists of sessions, derived from the journals, so that neither a list nor start-up reads them all.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use futures_util::future::try_join_all;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Entry, Follower, Log, Page, Result, Sessions, Store, Table};
use crate::{
    alert::Target,
    session::{ApprovalId, Outcome, Session, SessionId, State},
};

const BATCH: usize = 1024;

/// Keyed so that the newest sorts last. Each session is in one of the two.
const OPEN: Table<Summary> = Table::new("open-session");
pub const DONE: Table<Summary> = Table::new("done-session");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub id: SessionId,
    pub target: Target,
    pub state: State,
    pub outcome: Option<Outcome>,
    pub title: String,
    pub opened_at: Timestamp,
    /// The approval that it waits for.
    pub approval: Option<ApprovalId>,
}

impl Summary {
    pub fn of(session: &Session) -> Self {
        Self {
            id: session.id.clone(),
            target: session.target.clone(),
            state: session.state(),
            outcome: session.outcome(),
            title: session.title().into(),
            opened_at: session.opened_at,
            approval: session.pending_approval().map(|change| session.approval_id(change)),
        }
    }

    pub fn key(&self) -> String {
        format!("{:014x}-{}", self.opened_at.as_microsecond(), self.id)
    }
}

pub struct Indexer {
    store: Arc<dyn Store>,
    sessions: Arc<Sessions>,
    pub follower: Follower,
}

impl Indexer {
    /// Returns once the lists are up to date.
    pub async fn resume(store: Arc<dyn Store>, sessions: Arc<Sessions>) -> Result<Self> {
        let indexer =
            Self { follower: Follower::resume(store.clone(), Log::Sessions, "index".into()).await?, store, sessions };
        loop {
            match indexer.follower.unread(BATCH).await? {
                entries if entries.is_empty() => return Ok(indexer),
                entries => indexer.index(&entries).await?,
            }
        }
    }

    pub async fn step(&self) -> Result<()> {
        self.index(&self.follower.next(BATCH).await?).await
    }

    async fn index(&self, entries: &[Entry]) -> Result<()> {
        try_join_all(sessions_in(entries).iter().map(|id| self.refresh(id))).await?;
        self.follower.advance(entries).await
    }

    async fn refresh(&self, id: &SessionId) -> Result<()> {
        let Some(session) = self.sessions.load(id).await? else { return Ok(()) };
        let (store, summary) = (&*self.store, Summary::of(&session));
        let (key, (now_in, not_in)) =
            (summary.key(), if summary.state == State::Done { (DONE, OPEN) } else { (OPEN, DONE) });
        if now_in.get(store, &key).await?.as_ref() != Some(&summary) {
            now_in.put(store, &key, &summary).await?;
        }
        if not_in.get(store, &key).await?.is_some() {
            not_in.delete(store, &key).await?;
        }
        Ok(())
    }
}

/// The sessions that these entries belong to, each once, in order.
pub fn sessions_in(entries: &[Entry]) -> Vec<SessionId> {
    let mut seen = HashSet::new();
    entries.iter().filter(|entry| seen.insert(&entry.name)).filter_map(|entry| entry.name.parse().ok()).collect()
}

/// Oldest first.
pub async fn open_sessions(store: &dyn Store) -> Result<Vec<Summary>> {
    Ok(OPEN.all(store).await?.into_iter().map(|(_, summary)| summary).collect())
}

pub async fn count_open(store: &dyn Store) -> Result<u64> {
    OPEN.count(store).await
}

/// One page, newest first, and how many there are in all.
pub async fn list(store: &dyn Store, state: Option<State>, page: &Page) -> Result<(u64, Vec<Summary>)> {
    if state.is_some_and(|state| state != State::Done) {
        return list_open(store, |summary| Some(summary.state) == state, page).await;
    }
    let (mut total, mut found) = (0, BTreeMap::new());
    for table in [OPEN, DONE].into_iter().skip(usize::from(state.is_some())) {
        total += table.count(store).await?;
        found.extend(table.list(store, page).await?);
    }
    Ok((total, found.into_values().rev().take(page.limit).collect()))
}

pub async fn list_open(
    store: &dyn Store,
    wanted: impl Fn(&Summary) -> bool,
    page: &Page,
) -> Result<(u64, Vec<Summary>)> {
    let open: Vec<_> = OPEN.all(store).await?.into_iter().filter(|(_, summary)| wanted(summary)).collect();
    let total = open.len() as u64;
    let on_page = open.into_iter().rev().filter(|(key, _)| page.after.as_ref().is_none_or(|after| key < after));
    Ok((total, on_page.take(page.limit).map(|(_, summary)| summary).collect()))
}
