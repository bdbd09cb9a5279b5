//! Sessions as journals: load one by folding it, and append to it only from its latest state.

use std::{
    num::NonZeroUsize,
    sync::{Arc, Mutex, PoisonError},
};

use jiff::Timestamp;
use lru::LruCache;
use serde::{Deserialize, Serialize};

use super::{Expect, Log, Result, Sequence, Store, StoreError, Table, encode};
use crate::{
    session::{Event, Record, Session, SessionId},
    text,
};

const CACHED_SESSIONS: NonZeroUsize = NonZeroUsize::new(512).unwrap();
const MAX_LOG_LINE: usize = 2000;

/// What is kept of a step's output when the journal's excerpt is not all of it. Keys start with the session's id.
pub const OUTPUTS: Table<Output> = Table::new("output");

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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

    pub async fn journal(&self, id: &SessionId) -> Result<Vec<Record>> {
        Ok(self.read(id, 0).await?.into_iter().map(|(_, record)| record).collect())
    }

    async fn read(&self, id: &SessionId, after: Sequence) -> Result<Vec<(Sequence, Record)>> {
        let entries = self.store.read_journal(Log::Sessions, id.as_str(), after).await?;
        entries.iter().map(|entry| Ok((entry.sequence, entry.decode()?))).collect()
    }

    pub async fn load(&self, id: &SessionId) -> Result<Option<Arc<Session>>> {
        Ok(self.load_with_sequence(id).await?.map(|(session, _)| session))
    }

    async fn load_with_sequence(&self, id: &SessionId) -> Result<Option<(Arc<Session>, Sequence)>> {
        let cache = || self.folded.lock().unwrap_or_else(PoisonError::into_inner);
        let mut folded = cache().get(id).cloned();
        for (sequence, record) in self.read(id, folded.as_ref().map_or(0, |(_, sequence)| *sequence)).await? {
            folded = match folded {
                None => Session::open(id.clone(), &record).map(|session| (Arc::new(session), sequence)),
                Some((mut session, _)) => {
                    Arc::make_mut(&mut session).apply(&record);
                    Some((session, sequence))
                }
            };
        }
        Ok(folded.inspect(|folded| drop(cache().put(id.clone(), folded.clone()))))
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
                Err(StoreError::Conflict) => continue,
                appended => appended?,
            }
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
