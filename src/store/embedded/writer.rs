//! The one thread that writes. Whatever has queued up shares one commit.

use std::{
    collections::HashMap,
    sync::mpsc::{Receiver, RecvTimeoutError},
};

use sled::{Batch, Tree};
use tokio::sync::oneshot;

use super::{
    Database, REOPEN_INTERVAL, Shared,
    layout::{self, Header},
};
use crate::store::{Expect, Log, Result, Sequence, StoreError};

const MAX_WRITES_PER_COMMIT: usize = 4096;

pub enum Write {
    Append { log: Log, journal: String, expect: Expect, data: Vec<u8> },
    Set { table: &'static str, key: String, expect: Expect, data: Option<Vec<u8>> },
    Trim { log: Log, through: Sequence },
    DeleteJournal { log: Log, journal: String, expect: Expect },
}

pub type Job = (Write, oneshot::Sender<Result<Sequence>>);

pub fn run(shared: &Shared, jobs: &Receiver<Job>) {
    while let Some(first) = next_job(shared, jobs) {
        let (writes, replies): (Vec<_>, Vec<_>) =
            [first].into_iter().chain(jobs.try_iter().take(MAX_WRITES_PER_COMMIT)).unzip();
        let answers = shared.with(|database| commit(shared, database, writes));
        let answers = answers.unwrap_or_else(|error| {
            shared.fail(&error);
            vec![Err(error); replies.len()]
        });
        for (reply, answer) in replies.into_iter().zip(answers) {
            let _ = reply.send(answer);
        }
    }
}

/// Readers fail while the store is closed, and may never get as far as a write; so it is reopened while waiting too.
fn next_job(shared: &Shared, jobs: &Receiver<Job>) -> Option<Job> {
    while shared.recover().and_then(|()| shared.with(|_| Ok(()))).is_err() {
        match jobs.recv_timeout(REOPEN_INTERVAL) {
            Err(RecvTimeoutError::Timeout) => {}
            received => return received.ok(),
        }
    }
    jobs.recv().ok()
}

fn commit(shared: &Shared, database: &Database, writes: Vec<Write>) -> Result<Vec<Result<Sequence>>> {
    let mut commit = Commit {
        tree: &database.tree,
        batch: Batch::default(),
        counters: HashMap::new(),
        headers: HashMap::new(),
        journals: HashMap::new(),
    };
    let answers = writes.into_iter().map(|write| match commit.stage(write) {
        Err(StoreError::Conflict) => Ok(Err(StoreError::Conflict)),
        staged => staged.map(Ok),
    });
    let answers = answers.collect::<Result<_>>()?;
    for (key, value) in &commit.counters {
        commit.batch.insert(key.as_slice(), &value.to_be_bytes());
    }
    database.tree.apply_batch(commit.batch)?;
    database.sync()?;
    for log in Log::ALL {
        if let Some(head) = commit.counters.get(&layout::head_key(log)) {
            shared.head(log).send_replace(*head);
        }
    }
    Ok(answers)
}

/// A batch, with what it has changed so far, so that each write sees the ones before it.
struct Commit<'a> {
    tree: &'a Tree,
    batch: Batch,
    counters: HashMap<Vec<u8>, u64>,
    headers: HashMap<Vec<u8>, Header>,
    journals: HashMap<(Log, String), Sequence>,
}

impl Commit<'_> {
    fn stage(&mut self, write: Write) -> Result<Sequence> {
        match write {
            Write::Append { log, journal, expect, data } => self.append(log, journal, expect, &data),
            Write::Set { table, key, expect, data } => self.set(table, &key, expect, data.as_deref()),
            Write::DeleteJournal { log, journal, expect } => self.delete_journal((log, journal), expect).map(|()| 0),
            Write::Trim { log, through } => self.trim(log, through).map(|()| through),
        }
    }

    fn add(&mut self, counter: &[u8], amount: i64) -> Result<u64> {
        if !self.counters.contains_key(counter) {
            self.counters.insert(counter.into(), layout::counter(self.tree, counter)?);
        }
        Ok(self.counters.get_mut(counter).map_or(0, |value| {
            *value = value.saturating_add_signed(amount);
            *value
        }))
    }

    fn require(&self, journal: &(Log, String), expect: Expect) -> Result<()> {
        let Expect::At(expected) = expect else { return Ok(()) };
        let last = match self.journals.get(journal) {
            Some(last) => *last,
            None => {
                layout::journal_sequences(self.tree, journal.0, &journal.1, 0).next_back().transpose()?.unwrap_or(0)
            }
        };
        if last == expected { Ok(()) } else { Err(StoreError::Conflict) }
    }

    fn delete_journal(&mut self, journal: (Log, String), expect: Expect) -> Result<()> {
        self.require(&journal, expect)?;
        for sequence in layout::journal_sequences(self.tree, journal.0, &journal.1, 0) {
            let (sequence, log) = (sequence?, journal.0);
            let key = layout::entry_key(log, sequence);
            self.tree.get(&key)?.iter().for_each(|value| Header::of(value).remove(&mut self.batch, &key));
            self.batch.remove(layout::journal_key(log, &journal.1, sequence));
        }
        self.journals.insert(journal, 0);
        Ok(())
    }

    fn append(&mut self, log: Log, journal: String, expect: Expect, data: &[u8]) -> Result<Sequence> {
        let journal = (log, journal);
        self.require(&journal, expect)?;
        let (sequence, revision) = (self.add(&layout::head_key(log), 1)?, self.add(layout::REVISION, 1)?);
        Header::write(
            &mut self.batch,
            &layout::entry_key(log, sequence),
            revision,
            &layout::entry_data(&journal.1, data),
        );
        // A log that is only ever read whole has one journal with no name, which needs no list.
        if !journal.1.is_empty() {
            self.batch.insert(layout::journal_key(log, &journal.1, sequence), &[]);
            self.journals.insert(journal, sequence);
        }
        Ok(sequence)
    }

    fn set(&mut self, table: &str, key: &str, expect: Expect, data: Option<&[u8]>) -> Result<Sequence> {
        let key = layout::table_key(table, key);
        let old = match self.headers.get(&key) {
            Some(header) => *header,
            None => self.tree.get(&key)?.map(|value| Header::of(&value)).unwrap_or_default(),
        };
        if expect != Expect::Anything && expect != Expect::At(old.revision) {
            return Err(StoreError::Conflict);
        }
        if old.revision != 0 {
            old.remove(&mut self.batch, &key);
        }
        let revision = self.add(layout::REVISION, 1)?;
        let new = data.map(|data| Header::write(&mut self.batch, &key, revision, data));
        self.add(&layout::count_key(table), i64::from(new.is_some()) - i64::from(old.revision != 0))?;
        self.headers.insert(key, new.unwrap_or_default());
        Ok(revision)
    }

    fn trim(&mut self, log: Log, through: Sequence) -> Result<()> {
        for item in self.tree.range(layout::entry_key(log, 0)..=layout::entry_key(log, through)) {
            let (key, value) = item?;
            Header::of(&value).remove(&mut self.batch, &key);
            let journal = layout::journal_of(&value);
            if !journal.is_empty() {
                self.batch.remove(layout::journal_key(log, &journal, layout::last_number(&key)));
            }
        }
        Ok(())
    }
}
