//! Where stanch keeps everything: ordered logs, and keys with compare-and-set.
//!
//! The trait has only what a replicated store can also do. Sequences may have gaps, a write that failed may have
//! landed, and there is no transaction across keys; so each hand-over built on it is safe to repeat.

pub mod alerts;
pub mod audit;
mod embedded;
pub mod index;
pub mod memories;
pub mod overview;
pub mod pauses;
pub mod people;
pub mod posted;
mod sessions;
pub mod storms;
mod table;
pub mod words;

use async_trait::async_trait;
use tokio::sync::watch;

pub use embedded::SledStore;
pub use sessions::{JOINABLE, OUTPUTS, Output, Sessions, joinable_key};
pub use table::{BRIEFLY, Follower, Found, Table, caught_up};

/// The ids of sign-in links that have been used and of cookies that were signed out, each with when it expires.
pub const SPENT: Table<jiff::Timestamp> = Table::new("spent-pass");

/// A place in a log, or the revision of a key. 0 comes before all, and means "absent".
pub type Sequence = u64;

/// Each log has its own order, and holds any number of journals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Log {
    Inbox,
    Sessions,
    /// Its entries are empty, and say only that a storm has changed.
    Storms,
}

impl Log {
    const ALL: [Self; 3] = [Self::Inbox, Self::Sessions, Self::Storms];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    Anything,
    /// The journal's last sequence, or the key's revision.
    At(Sequence),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub sequence: Sequence,
    /// The journal's name, or the key.
    pub name: String,
    pub data: Vec<u8>,
}

/// A stretch of a table's keys.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// Start beyond this key.
    pub after: Option<String>,
    pub descending: bool,
    pub limit: usize,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("another write came first")]
    Conflict,
    #[error("another stanch is using it")]
    InUse,
    #[error("the store is not available: {0}")]
    Unavailable(String),
    #[error("the store holds a record that cannot be read: {0}")]
    Unreadable(String),
}

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// A write returns once it would survive a power cut.
#[async_trait]
pub trait Store: Send + Sync {
    async fn append(&self, log: Log, journal: &str, expect: Expect, data: Vec<u8>) -> Result<Sequence>;
    async fn read_journal(&self, log: Log, journal: &str, after: Sequence) -> Result<Vec<Entry>>;
    /// Every journal's entries, in order. It may return fewer than `limit` to bound their size.
    async fn read_log(&self, log: Log, after: Sequence, limit: usize) -> Result<Vec<Entry>>;
    /// Deletes the log's entries up to and including `through`.
    async fn trim(&self, log: Log, through: Sequence) -> Result<()>;
    async fn delete_journal(&self, log: Log, journal: &str, expect: Expect) -> Result<()>;
    /// The log's last sequence, as it grows.
    fn head(&self, log: Log) -> watch::Receiver<Sequence>;

    async fn get(&self, table: &'static str, key: &str) -> Result<Option<Entry>>;
    /// `None` deletes the key.
    async fn set(&self, table: &'static str, key: &str, expect: Expect, data: Option<Vec<u8>>) -> Result<Sequence>;
    async fn list(&self, table: &'static str, page: &Page) -> Result<Vec<Entry>>;
    async fn count(&self, table: &'static str) -> Result<u64>;
}

pub fn encode(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| StoreError::Unreadable(error.to_string()))
}

impl Entry {
    pub fn decode<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.data)
            .map_err(|error| StoreError::Unreadable(format!("{} at {}: {error}", self.name, self.sequence)))
    }
}
