//! The store on one machine, in sled.

mod layout;
mod writer;

use std::{
    fs::{self, File},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{Arc, PoisonError, RwLock, mpsc},
    thread::JoinHandle,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use tokio::sync::{oneshot, watch};

use self::writer::Write;
use super::{Entry, Expect, Log, Page, Result, Sequence, Store, StoreError};
use crate::metrics::Failure;

const FORMAT: u64 = 1;
/// Large enough that no page spills into a file of its own. It cannot change once a store exists.
const SEGMENT_BYTES: usize = 4 << 20;
const CACHE_BYTES: u64 = 16 << 20;
const REOPEN_INTERVAL: Duration = Duration::from_secs(1);

pub struct SledStore {
    shared: Arc<Shared>,
    writer: Option<(mpsc::Sender<writer::Job>, JoinHandle<()>)>,
}

struct Shared {
    folder: PathBuf,
    /// After a failed write sled refuses everything, so it is closed, and the writer opens it again.
    database: RwLock<Result<Database, (StoreError, Instant)>>,
    heads: [watch::Sender<Sequence>; Log::ALL.len()],
    /// Held throughout, so that no other daemon gets in while sled is closed.
    _lock: File,
}

struct Database {
    tree: sled::Db,
    file: File,
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl Database {
    fn open(folder: &Path) -> Result<Self> {
        let config = sled::Config::new()
            .path(folder)
            .segment_size(SEGMENT_BYTES)
            .cache_capacity(CACHE_BYTES)
            .flush_every_ms(None);
        let database = Self { tree: config.open()?, file: File::open(folder.join("db"))? };
        match layout::counter(&database.tree, layout::FORMAT)? {
            0 => drop(database.tree.insert(layout::FORMAT, &FORMAT.to_be_bytes())?),
            FORMAT => {}
            newer => {
                return Err(StoreError::Unreadable(format!(
                    "its format is {newer}, and this stanch reads format {FORMAT}; upgrade stanch"
                )));
            }
        }
        database.sync()?;
        // sled syncs neither its other files nor the folders that name them.
        let files = fs::read_dir(folder)?.filter_map(|entry| Some(entry.ok()?.path()));
        for path in files.chain(std::path::absolute(folder)?.ancestors().take(3).map(PathBuf::from)) {
            File::open(path).ok().map(|file| file.sync_all()).transpose()?;
        }
        Ok(database)
    }

    /// sled's `flush` alone does not survive a power cut.
    fn sync(&self) -> Result<()> {
        self.tree.flush()?;
        Ok(self.file.sync_data()?)
    }
}

impl Shared {
    fn head(&self, log: Log) -> &watch::Sender<Sequence> {
        &self.heads[log as usize]
    }

    fn with<T>(&self, read: impl FnOnce(&Database) -> Result<T>) -> Result<T> {
        match &*self.database.read().unwrap_or_else(PoisonError::into_inner) {
            Ok(database) => read(database),
            Err((error, _)) => Err(error.clone()),
        }
    }

    fn fail(&self, error: &StoreError) {
        let mut database = self.database.write().unwrap_or_else(PoisonError::into_inner);
        if database.is_ok() {
            Failure::Store.count();
            tracing::error!(folder = %self.folder.display(), "{error}; alerts get 503 until it can be written again");
            *database = Err((error.clone(), Instant::now()));
        }
    }

    fn recover(&self) -> Result<()> {
        let due = |database: &Result<_, (_, Instant)>| {
            database.as_ref().is_err_and(|(_, since)| since.elapsed() >= REOPEN_INTERVAL)
        };
        if !due(&self.database.read().unwrap_or_else(PoisonError::into_inner)) {
            return Ok(());
        }
        let reopened = Database::open(&self.folder).inspect(|_| tracing::info!("the store can be written again"));
        *self.database.write().unwrap_or_else(PoisonError::into_inner) =
            reopened.map_err(|error| (error, Instant::now()));
        self.publish_heads()
    }

    fn publish_heads(&self) -> Result<()> {
        self.with(|database| {
            Log::ALL.into_iter().try_for_each(|log| {
                self.head(log).send_replace(layout::counter(&database.tree, &layout::head_key(log))?);
                Ok(())
            })
        })
    }
}

impl SledStore {
    pub fn open(data_dir: &Path) -> Result<Self> {
        let folder = data_dir.join("sled");
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let lock = File::create(data_dir.join("lock"))?;
        lock.try_lock().map_err(|_| StoreError::InUse)?;
        let database = RwLock::new(Ok(Database::open(&folder)?));
        let shared = Arc::new(Shared { folder, database, heads: Log::ALL.map(|_| watch::Sender::new(0)), _lock: lock });
        shared.publish_heads()?;
        let (jobs, queue) = mpsc::channel();
        let for_writer = shared.clone();
        let thread =
            std::thread::Builder::new().name("store-writer".into()).spawn(move || writer::run(&for_writer, &queue))?;
        Ok(Self { shared, writer: Some((jobs, thread)) })
    }

    async fn write(&self, write: Write) -> Result<Sequence> {
        let (reply, answer) = oneshot::channel();
        if let Some((jobs, _)) = &self.writer {
            let _ = jobs.send((write, reply));
        }
        answer.await.unwrap_or_else(|_| Err(StoreError::Unavailable("its writer has stopped".into())))
    }

    /// Readers see an entry only once it is on disk.
    fn durable(&self, log: Log) -> Sequence {
        *self.shared.head(log).borrow()
    }
}

impl Drop for SledStore {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.writer.take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}

#[async_trait]
impl Store for SledStore {
    async fn append(&self, log: Log, journal: &str, expect: Expect, data: Vec<u8>) -> Result<Sequence> {
        self.write(Write::Append { log, journal: journal.into(), expect, data }).await
    }

    async fn read_journal(&self, log: Log, journal: &str, after: Sequence) -> Result<Vec<Entry>> {
        self.shared.with(|database| layout::read_journal(&database.tree, log, journal, after, self.durable(log)))
    }

    async fn read_log(&self, log: Log, after: Sequence, limit: usize) -> Result<Vec<Entry>> {
        self.shared.with(|database| layout::read_log(&database.tree, log, after, self.durable(log), limit))
    }

    async fn trim(&self, log: Log, through: Sequence) -> Result<()> {
        self.write(Write::Trim { log, through }).await.map(drop)
    }

    async fn delete_journal(&self, log: Log, journal: &str, expect: Expect) -> Result<()> {
        self.write(Write::DeleteJournal { log, journal: journal.into(), expect }).await.map(drop)
    }

    fn head(&self, log: Log) -> watch::Receiver<Sequence> {
        self.shared.head(log).subscribe()
    }

    async fn get(&self, table: &'static str, key: &str) -> Result<Option<Entry>> {
        self.shared.with(|database| layout::get(&database.tree, table, key))
    }

    async fn set(&self, table: &'static str, key: &str, expect: Expect, data: Option<Vec<u8>>) -> Result<Sequence> {
        self.write(Write::Set { table, key: key.into(), expect, data }).await
    }

    async fn list(&self, table: &'static str, page: &Page) -> Result<Vec<Entry>> {
        self.shared.with(|database| layout::list(&database.tree, table, page))
    }

    async fn count(&self, table: &'static str) -> Result<u64> {
        self.shared.with(|database| layout::counter(&database.tree, &layout::count_key(table)))
    }
}
