//! Typed keys, and readers that keep their place in a log.

use std::{marker::PhantomData, sync::Arc, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::watch;

use super::{Entry, Expect, Log, Page, Result, Sequence, Store, StoreError, encode};

/// What one search may cost, in keys read. Decoding a value counts as so many more.
const SEARCH_BUDGET: usize = 10_000;
const DECODING_COST: usize = 2;
const SEARCH_STEP: usize = 500;

pub struct Found<T> {
    pub items: Vec<(String, T)>,
    /// With those beyond the page, as far as it looked.
    pub count: u64,
    /// The last key that it looked at, if there are more.
    pub stopped_at: Option<String>,
}

impl<T> Default for Found<T> {
    fn default() -> Self {
        Self { items: Vec::new(), count: 0, stopped_at: None }
    }
}

pub struct Table<T> {
    name: &'static str,
    values: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned> Table<T> {
    pub const fn new(name: &'static str) -> Self {
        Self { name, values: PhantomData }
    }

    pub async fn get(&self, store: &dyn Store, key: &str) -> Result<Option<T>> {
        Ok(self.get_with_revision(store, key).await?.0)
    }

    pub async fn get_with_revision(&self, store: &dyn Store, key: &str) -> Result<(Option<T>, Sequence)> {
        let entry = store.get(self.name, key).await?;
        Ok((entry.as_ref().map(Entry::decode).transpose()?, entry.map_or(0, |entry| entry.sequence)))
    }

    pub async fn put(&self, store: &dyn Store, key: &str, value: &T) -> Result<()> {
        self.set(store, key, Expect::Anything, Some(value)).await
    }

    pub async fn delete(&self, store: &dyn Store, key: &str) -> Result<()> {
        self.set(store, key, Expect::Anything, None).await
    }

    pub async fn set(&self, store: &dyn Store, key: &str, expect: Expect, value: Option<&T>) -> Result<()> {
        store.set(self.name, key, expect, value.map(encode).transpose()?).await.map(drop)
    }

    /// Changes a value in place, starting from its default, and trying again if another write comes first.
    pub async fn update<R>(&self, store: &dyn Store, key: &str, mut change: impl FnMut(&mut T) -> R) -> Result<R>
    where
        T: Default,
    {
        loop {
            let (value, revision) = self.get_with_revision(store, key).await?;
            let mut value = value.unwrap_or_default();
            let answer = change(&mut value);
            match self.set(store, key, Expect::At(revision), Some(&value)).await {
                Err(StoreError::Conflict) => {}
                written => return written.map(|()| answer),
            }
        }
    }

    pub async fn list(&self, store: &dyn Store, page: &Page) -> Result<Vec<(String, T)>> {
        store
            .list(self.name, page)
            .await?
            .into_iter()
            .map(|entry| entry.decode().map(|value| (entry.name, value)))
            .collect()
    }

    /// Not yet decoded.
    pub async fn raw(&self, store: &dyn Store, page: &Page) -> Result<Vec<Entry>> {
        store.list(self.name, page).await
    }

    /// Newest first from `page.after`, and only so far that it answers quickly however large the table is.
    ///
    /// `hint` spares decoding a value whose JSON it does not hold for.
    pub async fn search(
        &self,
        store: &dyn Store,
        page: &Page,
        hint: impl Fn(&[u8]) -> bool + Send,
        wanted: impl Fn(&T) -> bool + Send,
    ) -> Result<Found<T>> {
        let (mut found, mut cost) = (Found::default(), 0);
        let mut scan = Page { after: page.after.clone(), descending: true, limit: SEARCH_STEP };
        while cost < SEARCH_BUDGET {
            let entries = store.list(self.name, &scan).await?;
            for entry in entries.iter().filter(|entry| hint(&entry.data)) {
                cost += DECODING_COST;
                let Some(value) = Some(entry.decode()?).filter(&wanted) else { continue };
                found.count += 1;
                found.items.extend((found.items.len() < page.limit).then(|| (entry.name.clone(), value)));
            }
            if entries.len() < SEARCH_STEP {
                return Ok(found);
            }
            (cost, scan.after) = (cost + SEARCH_STEP, entries.last().map(|entry| entry.name.clone()));
        }
        Ok(Found { stopped_at: scan.after, ..found })
    }

    /// One page of them all, as a search would give it.
    pub async fn newest(&self, store: &dyn Store, page: &Page) -> Result<Found<T>> {
        Ok(Found { items: self.list(store, page).await?, count: self.count(store).await?, stopped_at: None })
    }

    /// Those whose keys go on from `prefix`.
    pub async fn under(&self, store: &dyn Store, prefix: &str, limit: usize) -> Result<Vec<(String, T)>> {
        let (mut found, mut page) = (Vec::new(), Page { after: Some(prefix.into()), descending: false, limit: 1 });
        while found.len() < limit {
            let listed = store.list(self.name, &page).await?;
            let before = found.len();
            for entry in listed.into_iter().take_while(|entry| entry.name.starts_with(prefix)) {
                found.push((entry.name.clone(), entry.decode()?));
            }
            if found.len() < before + page.limit {
                break;
            }
            (page.after, page.limit) =
                (found.last().map(|(key, _)| key.clone()), (page.limit * 8).min(limit - found.len()).min(4096));
        }
        Ok(found)
    }

    /// A key that changes meanwhile is left.
    pub async fn delete_where(&self, store: &dyn Store, is_stale: impl Fn(&T) -> bool) -> Result<()> {
        let mut page = Page { limit: 1000, ..Page::default() };
        while let listed = store.list(self.name, &page).await?
            && let Some(last) = listed.last()
        {
            page.after = Some(last.name.clone());
            for entry in &listed {
                if is_stale(&entry.decode()?) {
                    self.delete_at(store, &entry.name, entry.sequence).await?;
                }
            }
        }
        Ok(())
    }

    /// Deletes the key only if it still has this value.
    pub async fn delete_if(&self, store: &dyn Store, key: &str, value: &T) -> Result<()>
    where
        T: PartialEq,
    {
        match self.get_with_revision(store, key).await? {
            (Some(stored), revision) if stored == *value => self.delete_at(store, key, revision).await,
            _ => Ok(()),
        }
    }

    async fn delete_at(&self, store: &dyn Store, key: &str, revision: Sequence) -> Result<()> {
        match self.set(store, key, Expect::At(revision), None).await {
            Err(StoreError::Conflict) => Ok(()),
            deleted => deleted,
        }
    }

    /// For tables that stay small.
    pub async fn all(&self, store: &dyn Store) -> Result<Vec<(String, T)>> {
        self.list(store, &Page { limit: usize::MAX, ..Page::default() }).await
    }

    pub async fn count(&self, store: &dyn Store) -> Result<u64> {
        store.count(self.name).await
    }
}

const POSITIONS: Table<Sequence> = Table::new("position");

/// Reads a log from where it last stopped. After a crash, the entries since its last `advance` come again.
pub struct Follower {
    store: Arc<dyn Store>,
    log: Log,
    name: String,
    position: watch::Sender<Sequence>,
}

impl Follower {
    pub async fn resume(store: Arc<dyn Store>, log: Log, name: String) -> Result<Self> {
        let position = POSITIONS.get(&*store, &name).await?.unwrap_or(0);
        Ok(Self { store, log, name, position: watch::Sender::new(position) })
    }

    pub fn position(&self) -> watch::Receiver<Sequence> {
        self.position.subscribe()
    }

    /// What lies beyond its position now.
    pub async fn unread(&self, limit: usize) -> Result<Vec<Entry>> {
        let position = *self.position.borrow();
        self.store.read_log(self.log, position, limit).await
    }

    /// Waits until something lies beyond its position.
    pub async fn next(&self, limit: usize) -> Result<Vec<Entry>> {
        let mut head = self.store.head(self.log);
        loop {
            head.mark_unchanged();
            let entries = self.unread(limit).await?;
            if !entries.is_empty() {
                return Ok(entries);
            }
            head.changed().await.map_err(|_| StoreError::Unavailable("it is closed".into()))?;
        }
    }

    pub async fn advance(&self, handled: &[Entry]) -> Result<()> {
        if let Some(last) = handled.last() {
            POSITIONS.put(&*self.store, &self.name, &last.sequence).await?;
            self.position.send_replace(last.sequence);
        }
        Ok(())
    }
}

/// Under a backlog a list gives up after this, and is a moment behind.
pub const BRIEFLY: Duration = Duration::from_secs(1);

/// Waits for a follower to reach what is in the log now, so that a list shows a write that was just acknowledged.
/// Says whether it got there in time.
pub async fn caught_up(store: &dyn Store, log: Log, position: &watch::Receiver<Sequence>, patience: Duration) -> bool {
    let (head, mut position) = (*store.head(log).borrow(), position.clone());
    let reached = async { position.wait_for(|position| *position >= head).await.is_ok() };
    tokio::time::timeout(patience, reached).await.unwrap_or(false)
}
