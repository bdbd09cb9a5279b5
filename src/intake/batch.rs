//! What one pass of the router has changed. It is read back at once, and written together.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures_util::future::{try_join, try_join_all};

use super::timers::Timers;
use crate::{
    alert::Fingerprint,
    session::AlertId,
    store::{
        Expect, Log, Result, Store,
        alerts::{self, ALERTS, AlertRecord, LATEST},
        storms::HELD,
    },
};

pub struct Batch<'a> {
    store: &'a dyn Store,
    records: HashMap<String, AlertRecord>,
    latest: HashMap<Fingerprint, AlertId>,
    /// Whether each key is now there.
    held: BTreeMap<String, bool>,
    storms: BTreeSet<AlertId>,
    timers: Timers,
}

impl<'a> Batch<'a> {
    pub fn new(store: &'a dyn Store) -> Self {
        Self {
            store,
            records: HashMap::new(),
            latest: HashMap::new(),
            held: BTreeMap::new(),
            storms: BTreeSet::new(),
            timers: Timers::default(),
        }
    }

    pub async fn record(&self, id: &AlertId) -> Result<Option<AlertRecord>> {
        match self.records.get(id.as_str()) {
            Some(record) => Ok(Some(record.clone())),
            None => ALERTS.get(self.store, id.as_str()).await,
        }
    }

    pub async fn latest(&self, fingerprint: &Fingerprint) -> Result<Option<AlertRecord>> {
        match self.latest.get(fingerprint) {
            Some(id) => self.record(id).await,
            None => Ok(alerts::latest(self.store, fingerprint)
                .await?
                .map(|stored| self.records.get(stored.id.as_str()).cloned().unwrap_or(stored))),
        }
    }

    /// Up to about `limit` of the keys of held alerts.
    pub async fn held_under(&self, prefix: &str, limit: usize) -> Result<BTreeSet<String>> {
        let own = || self.held.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
        let mut keys: BTreeSet<_> = own().filter(|(_, held)| **held).take(limit).map(|(key, _)| key.clone()).collect();
        if keys.len() < limit {
            let stored = HELD.under(self.store, prefix, limit.saturating_add(own().count())).await?;
            keys.extend(stored.into_iter().map(|(key, ())| key).filter(|key| !self.held.contains_key(key)));
        }
        Ok(keys)
    }

    pub fn add(&mut self, record: AlertRecord) {
        self.latest.insert(record.alert.fingerprint.clone(), record.id.clone());
        self.update(None, record);
    }

    pub fn update(&mut self, before: Option<&AlertRecord>, record: AlertRecord) {
        let (was_held, is_held) = (before.and_then(AlertRecord::held_key), record.held_key());
        if was_held != is_held {
            self.held.extend(was_held.map(|key| (key, false)).into_iter().chain(is_held.map(|key| (key, true))));
            self.storms.extend(before.and_then(|before| before.storm.clone()).into_iter().chain(record.storm.clone()));
        }
        // A timer that comes too early is simply set again, so a re-send needs no new one.
        let was_due = before.and_then(AlertRecord::due_at);
        if let Some(due) = record.due_at().filter(|due| was_due.is_none_or(|was_due| *due < was_due)) {
            self.timers.set(due, &record.id);
        }
        self.records.insert(record.id.as_str().into(), record);
    }

    /// For a key whose alert turns out not to be held.
    pub fn forget_held(&mut self, key: String, storm: &AlertId) {
        self.held.insert(key, false);
        self.storms.insert(storm.clone());
    }

    pub fn timers(&mut self) -> &mut Timers {
        &mut self.timers
    }

    /// What makes a second pass skip an alert is written last.
    pub async fn write(&self) -> Result<()> {
        let store = self.store;
        try_join_all(self.held.iter().map(|(key, held)| HELD.set(store, key, Expect::Anything, held.then_some(&()))))
            .await?;
        try_join_all(self.storms.iter().map(|id| store.append(Log::Storms, id.as_str(), Expect::Anything, Vec::new())))
            .await?;
        try_join(
            self.timers.write(store),
            try_join_all(self.records.iter().map(|(id, record)| ALERTS.put(store, id, record))),
        )
        .await?;
        try_join_all(self.latest.iter().map(|(fingerprint, id)| LATEST.put(store, fingerprint.as_str(), id)))
            .await
            .map(drop)
    }
}
