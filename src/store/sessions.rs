//! Sessions as journals: load one by folding it, and append to it only from its latest state.

use std::{
    num::NonZeroUsize,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use lru::LruCache;
use serde::{Deserialize, Serialize};

use super::{Expect, Log, Result, Sequence, Store, StoreError, Table, encode};
use crate::{
    alert::Target,
    catalog::Settings,
    metrics::{Failure, METRICS},
    period::Period,
    session::{Ending, Event, Exit, Outcome, Record, Session, SessionId},
    text,
};

const CACHED_SESSIONS: NonZeroUsize = NonZeroUsize::new(512).unwrap();
const MAX_LOG_LINE: usize = 2000;

/// What is kept of a step's output when the journal's excerpt is not all of it. Keys start with the session's id.
pub const OUTPUTS: Table<Output> = Table::new("output");

/// By [`joinable_key`]: the last session opened for such alerts.
pub const JOINABLE: Table<SessionId> = Table::new("joinable");

/// Alerts with no target join by name.
pub fn joinable_key(target: &Target, settings: &Settings, alertname: &str) -> String {
    let name = if *target == Target::None { text::digest(alertname) } else { String::new() };
    format!("{target}{name} {}", serde_json::json!(settings))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

pub struct Sessions {
    store: Arc<dyn Store>,
    /// Only saves folding: each use reads whatever the journal has gained since.
    folded: Mutex<LruCache<SessionId, (Arc<Session>, Sequence)>>,
}

impl Sessions {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, folded: Mutex::new(LruCache::new(CACHED_SESSIONS)) }
    }

    fn cache(&self) -> MutexGuard<'_, LruCache<SessionId, (Arc<Session>, Sequence)>> {
        self.folded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says whether it is gone. It is kept if it has entries beyond `read_through`, or gains one meanwhile.
    pub async fn delete(
        &self,
        id: &SessionId,
        read_through: Sequence,
        is_over: impl Fn(&Session) -> bool + Send,
    ) -> Result<bool> {
        let Some((session, sequence)) = self.load_with_sequence(id).await? else { return Ok(true) };
        if sequence > read_through || !is_over(&session) {
            return Ok(false);
        }
        let name = session.cases.first().map_or("", |case| case.opening.alert.name());
        let deleted = self.store.delete_journal(Log::Sessions, id.as_str(), Expect::At(sequence)).await;
        self.cache().pop(id);
        match deleted {
            Err(StoreError::Conflict) => return Ok(false),
            deleted => deleted?,
        }
        JOINABLE
            .delete_if(&*self.store, &joinable_key(&session.target, &session.settings, name), id)
            .await
            .map(|()| true)
    }

    pub async fn journal(&self, id: &SessionId) -> Result<Vec<Record>> {
        Ok(self.read(id, 0).await?.into_iter().map(|(_, record)| record).collect())
    }

    pub async fn read(&self, id: &SessionId, after: Sequence) -> Result<Vec<(Sequence, Record)>> {
        let entries = self.store.read_journal(Log::Sessions, id.as_str(), after).await?;
        entries.iter().map(|entry| Ok((entry.sequence, entry.decode()?))).collect()
    }

    pub async fn load(&self, id: &SessionId) -> Result<Option<Arc<Session>>> {
        Ok(self.load_with_sequence(id).await?.map(|(session, _)| session))
    }

    async fn load_with_sequence(&self, id: &SessionId) -> Result<Option<(Arc<Session>, Sequence)>> {
        let mut folded = self.cache().get(id).cloned();
        for (sequence, record) in self.read(id, folded.as_ref().map_or(0, |(_, sequence)| *sequence)).await? {
            folded = match folded {
                None => Session::open(id.clone(), &record).map(|session| (Arc::new(session), sequence)),
                Some((mut session, _)) => {
                    Arc::make_mut(&mut session).apply(&record);
                    Some((session, sequence))
                }
            };
        }
        Ok(folded.inspect(|folded| drop(self.cache().put(id.clone(), folded.clone()))))
    }

    /// Safe to repeat: a journal that exists is left as it is.
    pub async fn open(&self, id: &SessionId, opened: Event) -> Result<()> {
        match self.append(id, 0, &Record { at: Timestamp::now(), event: opened }).await {
            Err(StoreError::Conflict) => Ok(()),
            appended => appended,
        }
    }

    /// Appends the event that `next` draws from the latest state, and says whether there was one.
    pub async fn update(
        &self,
        id: &SessionId,
        mut next: impl FnMut(&Session, Timestamp) -> Option<Event> + Send,
    ) -> Result<bool> {
        let updated = self.try_update(id, |session, now| next(session, now).ok_or(())).await?;
        Ok(matches!(updated, Some(Ok(_))))
    }

    /// `None` when there is no such session. If another write comes first, `next` is asked again.
    pub async fn try_update<E: Send>(
        &self,
        id: &SessionId,
        mut next: impl FnMut(&Session, Timestamp) -> Result<Event, E> + Send,
    ) -> Result<Option<Result<Arc<Session>, E>>> {
        while let Some((mut session, sequence)) = self.load_with_sequence(id).await? {
            let at = Timestamp::now();
            let record = match next(&session, at) {
                Ok(event) => Record { at, event },
                Err(refusal) => return Ok(Some(Err(refusal))),
            };
            match self.append(id, sequence, &record).await {
                // It may have been pruned, which no further read would show.
                Err(StoreError::Conflict) if self.read(id, sequence).await?.is_empty() => {
                    self.cache().pop(id);
                    continue;
                }
                Err(StoreError::Conflict) => continue,
                appended => appended?,
            }
            measure(&session, &record);
            Arc::make_mut(&mut session).apply(&record);
            return Ok(Some(Ok(session)));
        }
        Ok(None)
    }

    async fn append(&self, id: &SessionId, after: Sequence, record: &Record) -> Result<()> {
        self.store.append(Log::Sessions, id.as_str(), Expect::At(after), encode(record)?).await?;
        if let Some(line) = record.event.log_line() {
            tracing::info!(session = %id, "{}", text::clip(&text::visible(&text::one_line(&line)), MAX_LOG_LINE));
        }
        Ok(())
    }
}

/// `session` is the state just before the record.
fn measure(session: &Session, Record { at, event }: &Record) {
    match event {
        Event::Started(_) if session.reopenings == 0 => {
            METRICS.queue_seconds.observe(Period::between(session.opened_at, *at).0.as_secs_f64())
        }
        Event::Probed { probes, .. } if probes.iter().any(|probe| matches!(probe.step.exit, Exit::Unreachable(_))) => {
            Failure::Target.count()
        }
        Event::Approved { .. } => METRICS.decisions.count("approved"),
        Event::ChangeStarted { .. } | Event::UndoStarted { .. } => _ = METRICS.changes.inc(),
        Event::ChangeEnded { ending: Ending::Rejected { .. }, .. } => METRICS.decisions.count("rejected"),
        Event::ChangeEnded { ending: Ending::Expired, .. } => METRICS.decisions.count("expired"),
        Event::ChangeEnded { ending, .. } if ending.halts() || ending.outcome() >= Some(Outcome::Undone) => {
            Failure::Change.count()
        }
        Event::Finished { outcome } => METRICS.finished.count(outcome.as_str()),
        _ => {}
    }
}
