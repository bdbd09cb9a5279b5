//! Memories in the store, with their index in this process. The index is built on first use, so start-up does not wait.

use std::sync::{Arc, PoisonError, RwLock};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use futures_util::future::try_join_all;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, MutexGuard, Notify, OnceCell};

use super::{Entry, Page, Result, Sequence, Store, StoreError, Table};
use crate::{
    memory::{Index, Memory, Vector},
    session::{MemoryId, SessionId},
    text,
};

const MEMORIES: Table<Memory> = Table::new("memory");
const VECTORS: Table<StoredVector> = Table::new("memory-vector");
/// By session.
pub const LEARNED: Table<Learning> = Table::new("learned");
/// By session: when it ended, while a model is still to sum it up.
pub const UNSUMMARISED: Table<Timestamp> = Table::new("unsummarised");
const PAGE: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Learning {
    /// How far its journal has been learned, and the episode that this was in.
    pub through: Sequence,
    pub episode: u32,
    /// The time of that record.
    pub at: Timestamp,
    pub given: Vec<Given>,
}

/// That a session has given lessons to a memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Given {
    pub memory: MemoryId,
    pub slot: String,
    /// The last that gave one, and how many have.
    pub episode: u32,
    pub lessons: u32,
    /// False from just before a lesson is written until just after, so that a crash between loses none.
    pub is_written: bool,
}

impl Learning {
    pub fn given_to(&self, slot: &str, episode: u32) -> Option<&Given> {
        self.given.iter().find(|given| given.slot == slot && given.episode == episode)
    }

    pub fn all_are_written(&mut self) {
        self.given.iter_mut().for_each(|given| given.is_written = true);
    }

    pub fn note(&mut self, memory: &MemoryId, slot: &str, episode: u32) {
        match self.given.iter_mut().find(|given| given.memory == *memory && given.slot == slot) {
            Some(given) if episode > given.episode => {
                (given.lessons, given.episode, given.is_written) = (given.lessons + 1, episode, false)
            }
            Some(_) => {}
            None => self.given.push(Given {
                memory: memory.clone(),
                slot: slot.into(),
                episode,
                lessons: 1,
                is_written: false,
            }),
        }
    }

    /// One that cannot be read counts as none.
    pub async fn of(session: &SessionId, store: &dyn Store) -> Result<Self> {
        match LEARNED.get(store, session.as_str()).await {
            Err(StoreError::Unreadable(_)) => Ok(Self::default()),
            read => Ok(read?.unwrap_or_default()),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredVector {
    /// Of the model, and of the text.
    model: String,
    text: String,
    base64: String,
}

pub struct Memories {
    store: Arc<dyn Store>,
    index: OnceCell<RwLock<Index>>,
    /// The model whose vectors the index has.
    vectors_of: RwLock<Option<String>>,
    writing: Mutex<()>,
    /// A memory has been written.
    pub written: Notify,
}

/// One writes at a time, so that the index and the store agree, and nothing is learned from a session as it is deleted.
pub struct Writer<'a> {
    memories: &'a Memories,
    index: &'a RwLock<Index>,
    _turn: MutexGuard<'a, ()>,
}

/// Pages through a table. A record that cannot be read is left out, and stops nothing.
async fn each<T: Serialize + serde::de::DeserializeOwned>(
    table: &Table<T>,
    store: &dyn Store,
    mut take: impl FnMut(&Entry, T) + Send,
) -> Result<()> {
    let mut page = Page { limit: PAGE, ..Page::default() };
    while let entries = table.raw(store, &page).await?
        && let Some(last) = entries.last()
    {
        page.after = Some(last.name.clone());
        for entry in &entries {
            match entry.decode() {
                Ok(value) => take(entry, value),
                Err(error) => tracing::warn!("a memory is left out: {error}"),
            }
        }
        tokio::task::yield_now().await;
    }
    Ok(())
}

impl Memories {
    pub fn new(store: Arc<dyn Store>) -> Arc<Self> {
        let (index, vectors_of, writing, written) = Default::default();
        Arc::new(Self { store, index, vectors_of, writing, written })
    }

    /// The building goes on even if whoever asked stops waiting.
    async fn index(self: &Arc<Self>) -> Result<&RwLock<Index>> {
        if !self.index.initialized() {
            let own = self.clone();
            let building = tokio::spawn(async move { own.index.get_or_try_init(|| own.build()).await.map(drop) });
            building.await.map_err(|error| StoreError::Unavailable(error.to_string()))??;
        }
        self.index.get_or_try_init(|| self.build()).await
    }

    async fn build(&self) -> Result<RwLock<Index>> {
        let mut index = Index::default();
        each(&MEMORIES, &*self.store, |_, memory| index.put(&memory)).await?;
        Ok(RwLock::new(index))
    }

    pub async fn look<T>(self: &Arc<Self>, at: impl FnOnce(&Index) -> T) -> Result<T> {
        Ok(at(&self.index().await?.read().unwrap_or_else(PoisonError::into_inner)))
    }

    pub async fn get(&self, id: &MemoryId) -> Result<Option<Memory>> {
        MEMORIES.get(&*self.store, id.as_str()).await
    }

    /// For one who will write it. What cannot be read is of no use, and must not keep the same from being learned again.
    pub async fn get_or_replace(&self, id: &MemoryId) -> Result<Option<Memory>> {
        match self.get(id).await {
            Err(StoreError::Unreadable(_)) => Ok(None),
            read => read,
        }
    }

    /// In their order, without any that has gone meanwhile.
    pub async fn get_all(&self, ids: &[MemoryId]) -> Result<Vec<Memory>> {
        Ok(try_join_all(ids.iter().map(|id| self.get(id))).await?.into_iter().flatten().collect())
    }

    pub async fn starting_with(&self, prefix: &str) -> Result<Vec<Memory>> {
        let whole = MEMORIES.get(&*self.store, prefix).await?;
        Ok(whole
            .into_iter()
            .chain(MEMORIES.under(&*self.store, prefix, 16).await?.into_iter().map(|(_, memory)| memory))
            .collect())
    }

    pub async fn writer(self: &Arc<Self>) -> Result<Writer<'_>> {
        Ok(Writer { memories: self, index: self.index().await?, _turn: self.writing.lock().await })
    }

    /// Whether a query's vector from this model can be compared with the index's.
    pub fn has_vectors_of(&self, model: &str) -> bool {
        self.vectors_of.read().unwrap_or_else(PoisonError::into_inner).as_deref() == Some(model)
    }
}

impl Writer<'_> {
    fn change(&self, change: impl FnOnce(&mut Index)) {
        change(&mut self.index.write().unwrap_or_else(PoisonError::into_inner));
    }

    pub async fn put(&self, memory: &Memory) -> Result<()> {
        MEMORIES.put(&*self.memories.store, memory.id.as_str(), memory).await?;
        self.change(|index| index.put(memory));
        self.memories.written.notify_one();
        Ok(())
    }

    pub async fn forget(&self, id: &MemoryId) -> Result<()> {
        let store = &*self.memories.store;
        tokio::try_join!(VECTORS.delete(store, id.as_str()), MEMORIES.delete(store, id.as_str()))?;
        self.change(|index| index.remove(id));
        Ok(())
    }

    /// Takes a session's lessons out of every memory, and forgets those that had no other.
    pub async fn unlearn(&self, session: &SessionId) -> Result<()> {
        let store = &*self.memories.store;
        for Given { memory: id, lessons, .. } in Learning::of(session, store).await?.given {
            let Some(mut memory) = self.memories.get_or_replace(&id).await? else {
                self.forget(&id).await?;
                continue;
            };
            VECTORS.delete(store, id.as_str()).await?;
            if memory.unlearn(session, lessons) { self.put(&memory).await? } else { self.forget(&id).await? }
        }
        Ok(())
    }

    /// A size of 0 turns memory off, and leaves what there is.
    pub async fn trim_to(&self, size: usize) -> Result<()> {
        let size = if size == 0 { usize::MAX } else { size };
        let excess = self.index.read().unwrap_or_else(PoisonError::into_inner).least_useful(size, Timestamp::now());
        try_join_all(excess.iter().map(|id| self.forget(id))).await.map(drop)
    }

    /// Gives the index the stored vectors of this model, in place of any others.
    pub async fn use_vectors_of(&self, model: &str) -> Result<()> {
        let (store, mut stored) = (&*self.memories.store, Vec::new());
        self.change(Index::drop_vectors);
        each(&VECTORS, store, |entry, vector| {
            let bytes = BASE64_STANDARD.decode(&vector.base64).ok().filter(|_| vector.model == model);
            stored.extend(
                bytes.map(|bytes| (MemoryId::from(entry.name.clone()), vector.text, Vector::from_bytes(&bytes))),
            );
        })
        .await?;
        for (id, text, vector) in stored {
            if self
                .memories
                .get(&id)
                .await
                .is_ok_and(|memory| memory.is_some_and(|memory| text::digest(&memory.searchable()) == text))
            {
                self.change(|index| index.set_vector(&id, vector));
            }
        }
        *self.memories.vectors_of.write().unwrap_or_else(PoisonError::into_inner) = Some(model.into());
        Ok(())
    }

    /// It is dropped if the memory has changed since it was `embedded`.
    pub async fn put_vector(&self, embedded: &Memory, model: &str, vector: Vector) -> Result<()> {
        let (id, text) = (&embedded.id, embedded.searchable());
        if self.memories.get(id).await?.is_some_and(|now| now.searchable() == text) {
            let stored = StoredVector {
                model: model.into(),
                text: text::digest(&text),
                base64: BASE64_STANDARD.encode(vector.to_bytes()),
            };
            VECTORS.put(&*self.memories.store, id.as_str(), &stored).await?;
            self.change(|index| index.set_vector(id, vector));
        }
        Ok(())
    }
}
