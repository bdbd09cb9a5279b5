//! Lists of sessions, derived from the journals, so that neither a list nor start-up reads them all.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use futures_util::future::try_join_all;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Entry, Follower, Found, Log, Page, Result, Sessions, Store, Table, words::Words};
use crate::{
    alert::Target,
    session::{self, ApprovalId, Outcome, Session, SessionId, State},
    text,
};

const BATCH: usize = 1024;

/// Keyed so that the newest sorts last. Each session is in one of the two.
const OPEN: Table<Summary> = Table::new("open-session");
pub const DONE: Table<Summary> = Table::new("done-session");
/// By the outcome, and then the time of the ending. It is kept for a day or so.
pub const ENDED: Table<Ended> = Table::new("ended-session");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub id: SessionId,
    pub target: Target,
    pub state: State,
    pub outcome: Option<Outcome>,
    pub title: String,
    #[schemars(with = "String")]
    pub opened_at: Timestamp,
    /// The approval that it waits for.
    pub approval: Option<ApprovalId>,
    /// The person whose task it is; or else the name of its alert.
    pub by: Option<String>,
    pub alert: Option<String>,
    /// The targets of the team that it leads, or is in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub team: Vec<Target>,
    /// The session whose sub-agent it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lead: Option<SessionId>,
    /// Its plan waits for a person.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub plan_waits: bool,
    /// The start of its conclusion.
    pub cause: Option<String>,
    #[schemars(with = "Option<String>")]
    pub diagnosed_at: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub fixed_at: Option<Timestamp>,
    pub reopenings: u32,
    /// Counted once it is done.
    pub tokens: u64,
}

/// When a session ended, with its key in [`DONE`]. A session can end long after it opened.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ended {
    pub at: Timestamp,
    pub key: String,
}

/// Whether a reader may know of a target.
pub type Sees<'a> = dyn Fn(&Target) -> bool + Send + Sync + 'a;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Filter {
    /// Words that must all be in its title, target, cause, alert, person or id, in any letter case.
    pub q: Option<String>,
    pub state: Option<State>,
    pub outcome: Option<Outcome>,
    pub origin: Option<Origin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Alert,
    Task,
}

/// Sorts as the time does.
pub fn time_key(at: Timestamp) -> String {
    format!("{:014x}", at.as_microsecond().max(0))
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
            by: session.asked_by().map(Into::into),
            alert: (session.leading_case().filter(|case| !case.is_a_task()))
                .map(|case| text::clip(case.opening.alert.name(), 120).into()),
            team: session.whole_team().into(),
            lead: session.lead().cloned(),
            plan_waits: session.plan_waits_until().is_some(),
            cause: session.cause().map(|cause| text::clip(&text::one_line(cause), 200).into()),
            diagnosed_at: session.diagnosed_at,
            ended_at: session.end.map(|(_, at)| at),
            fixed_at: session.fixed_at(),
            reopenings: session.reopenings,
            tokens: if session.end.is_some() { session.usage.tokens() } else { 0 },
        }
    }

    pub fn is_seen(&self, sees: &Sees<'_>) -> bool {
        session::all_seen(&self.target, &self.team, sees)
    }

    /// The targets that it leads a team on.
    pub fn led(&self) -> &[Target] {
        if self.lead.is_none() { &self.team } else { &[] }
    }

    /// For people: what it is on.
    pub fn subject(&self) -> String {
        session::subject(&self.target, self.led())
    }

    pub fn key(&self) -> String {
        format!("{}-{}", time_key(self.opened_at), self.id)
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
            // This goes first, since it is not written again once the summary is.
            // A task that only got its answer is no news, and a lead speaks for its sub-agents.
            let is_news = |(outcome, _): &(Outcome, _)| {
                summary.lead.is_none() && (summary.by.is_none() || *outcome != Outcome::Diagnosed)
            };
            if let Some((outcome, at)) = session.end.filter(is_news) {
                ENDED
                    .put(store, &format!("{} {}-{id}", outcome.as_str(), time_key(at)), &Ended { at, key: key.clone() })
                    .await?;
            }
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

/// One page, newest first.
pub async fn list(store: &dyn Store, filter: &Filter, sees: Option<&Sees<'_>>, page: &Page) -> Result<Found<Summary>> {
    let words = Words::of(filter.q.as_deref());
    let wanted = |summary: &Summary| {
        let Summary { id, target, title, by, alert, cause, .. } = summary;
        let text = || {
            [by, alert, cause]
                .into_iter()
                .flatten()
                .fold(format!("{id} {target} {title}"), |all, more| all + " " + more)
        };
        filter.state.is_none_or(|state| state == summary.state)
            && (filter.outcome.is_none() || filter.outcome == summary.outcome)
            && filter.origin.is_none_or(|origin| (origin == Origin::Task) == by.is_some())
            && sees.is_none_or(|sees| summary.is_seen(sees))
            && words.are_in(text)
    };
    let is_plain = words.is_empty() && filter.outcome.is_none() && filter.origin.is_none() && sees.is_none();
    let open = match filter.state {
        None if is_plain => OPEN.newest(store, page).await?,
        Some(State::Done) => Found::default(),
        _ => list_open(store, wanted, page).await?,
    };
    let done = match filter.state {
        None | Some(State::Done) if is_plain => DONE.newest(store, page).await?,
        None | Some(State::Done) => DONE.search(store, page, |json| words.could_be_in(json), wanted).await?,
        Some(_) => Found::default(),
    };
    // An open one from before where the search stopped belongs on a later page.
    let open_items = open.items.into_iter().filter(|(key, _)| done.stopped_at.as_ref().is_none_or(|last| key >= last));
    let all: BTreeMap<_, _> = open_items.chain(done.items).collect();
    Ok(Found {
        items: all.into_iter().rev().take(page.limit).collect(),
        count: open.count + done.count,
        stopped_at: done.stopped_at,
    })
}

pub async fn list_open(store: &dyn Store, wanted: impl Fn(&Summary) -> bool, page: &Page) -> Result<Found<Summary>> {
    let open: Vec<_> = OPEN.all(store).await?.into_iter().filter(|(_, summary)| wanted(summary)).collect();
    let count = open.len() as u64;
    let on_page = open.into_iter().rev().filter(|(key, _)| page.after.as_ref().is_none_or(|after| key < after));
    Ok(Found { items: on_page.take(page.limit).collect(), count, stopped_at: None })
}
