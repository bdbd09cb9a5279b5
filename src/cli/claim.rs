//! Who has the store. The daemon comes first: a `stanch ask` that has it gives it up as soon as one starts.

use std::{
    fs::{DirBuilder, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::Path,
    time::Duration,
};

use backon::{ConstantBuilder, Retryable};

use crate::{
    period::Period,
    store::{SledStore, StoreError},
};

const DAEMONS_LOCK: &str = "daemon.lock";
const POLL: Duration = Duration::from_millis(50);
/// To outlast [`daemon_runs`], which holds the lock for a moment.
const TRIES: usize = 4;

/// Held for as long as a daemon runs.
pub struct Claim(#[expect(dead_code, reason = "closing it releases the lock")] File);

/// `patience` is how long a change may take, since `ask` interrupts none.
pub async fn for_the_daemon(data_dir: &Path, patience: Period) -> anyhow::Result<(Claim, SledStore)> {
    DirBuilder::new().recursive(true).mode(0o700).create(data_dir)?;
    let lock = File::create(data_dir.join(DAEMONS_LOCK))?;
    let polling = ConstantBuilder::new().with_delay(POLL);
    (|| async { lock.try_lock() }).retry(polling.with_max_times(TRIES)).await.map_err(|_| StoreError::InUse)?;
    let mut has_said = false;
    let store = (|| async { SledStore::open(data_dir) })
        .retry(polling.with_max_times(TRIES + patience.0.div_duration_f64(POLL) as usize * 2))
        .when(|error| matches!(error, StoreError::InUse))
        .notify(|_, _| {
            if !std::mem::replace(&mut has_said, true) {
                tracing::info!("waiting for a `stanch ask` to hand the store over");
            }
        });
    let store = store.await?;
    Ok((Claim(lock), store))
}

pub fn daemon_runs(data_dir: &Path) -> io::Result<bool> {
    match File::open(data_dir.join(DAEMONS_LOCK)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        lock => Ok(matches!(lock?.try_lock_shared(), Err(TryLockError::WouldBlock))),
    }
}

pub async fn daemon_starts(data_dir: &Path) {
    while !daemon_runs(data_dir).unwrap_or(false) {
        tokio::time::sleep(4 * POLL).await;
    }
}
