//! When to look at an alert again. Alerts that are due in the same second share a key, so a storm costs few writes.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use jiff::Timestamp;

use crate::{
    session::AlertId,
    store::{Page, Result, Store, Table},
};

/// Keys start with the time.
const TIMERS: Table<Timer> = Table::new("alert-timer");
const ALERTS_PER_KEY: usize = 1000;
const KEYS_PER_PASS: usize = 256;

type Timer = (Timestamp, Vec<AlertId>);

/// Those that are yet to be written.
#[derive(Default)]
pub struct Timers(BTreeMap<i64, BTreeSet<AlertId>>);

impl Timers {
    pub fn set(&mut self, at: Timestamp, alert: &AlertId) {
        self.0.entry(at.as_second() + 1).or_default().insert(alert.clone());
    }

    pub async fn write(&self, store: &dyn Store) -> Result<()> {
        let mut timers = Vec::new();
        for (second, alerts) in &self.0 {
            let (at, alerts) =
                (Timestamp::from_second(*second).unwrap_or(Timestamp::MAX), Vec::from_iter(alerts.iter().cloned()));
            let timer =
                |alerts: &[AlertId]| (format!("{second:010x}-{:016x}", fastrand::u64(..)), (at, alerts.to_vec()));
            timers.extend(alerts.chunks(ALERTS_PER_KEY).map(timer));
        }
        try_join_all(timers.iter().map(|(key, timer)| TIMERS.put(store, key, timer))).await.map(drop)
    }
}

pub async fn next(store: &dyn Store) -> Result<Option<Timestamp>> {
    Ok(TIMERS.list(store, &Page { limit: 1, ..Page::default() }).await?.first().map(|(_, (at, _))| *at))
}

/// Some of the timers that are due.
#[derive(Default)]
pub struct Due {
    keys: Vec<String>,
    pub alerts: BTreeSet<AlertId>,
}

impl Due {
    pub async fn by(store: &dyn Store, time: Timestamp) -> Result<Self> {
        let mut due = Self::default();
        while due.keys.len() < KEYS_PER_PASS && due.alerts.len() < ALERTS_PER_KEY {
            let page = Page { after: due.keys.last().cloned(), descending: false, limit: 1 };
            let Some((key, (_, alerts))) = TIMERS.list(store, &page).await?.pop().filter(|(_, (at, _))| *at <= time)
            else {
                break;
            };
            due.keys.push(key);
            due.alerts.extend(alerts);
        }
        Ok(due)
    }

    pub async fn clear(&self, store: &dyn Store) -> Result<()> {
        try_join_all(self.keys.iter().map(|key| TIMERS.delete(store, key))).await.map(drop)
    }
}
