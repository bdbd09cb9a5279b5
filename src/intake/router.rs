//! Reads the inbox in order, and works out which deliveries are news.
//!
//! After a crash the last batch is routed again. Ids come from places in the inbox, and an alert's record is written
//! before the pointer to it, so the second pass arrives where the first did.

use std::{collections::HashMap, num::NonZeroU32, sync::Arc};

use futures_util::future::try_join_all;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use jiff::Timestamp;
use tokio::sync::watch;

use super::{Delivery, admission::Admission};
use crate::{
    alert::{Alert, Fingerprint, Status, webhook::Entry},
    catalog::Catalog,
    period::Period,
    session::AlertId,
    store::{
        Follower, Log, Result, Sequence, Sessions, Store,
        alerts::{ALERTS, AlertRecord, LATEST},
    },
    text,
    tools::Tools,
};

const BATCH: usize = 512;
/// Two replicas of Prometheus see one firing start at slightly different times.
const REPLICA_SKEW: Period = Period::minutes(5);

pub struct Router {
    store: Arc<dyn Store>,
    admission: Admission,
    follower: Follower,
    /// So that a storm does not flood the log.
    logged_reasons: DefaultDirectRateLimiter,
}

/// The records that a batch has changed, and which of them is now the latest for its labels.
#[derive(Default)]
struct Batch {
    changed: HashMap<String, AlertRecord>,
    latest: HashMap<Fingerprint, AlertId>,
}

impl Router {
    pub async fn resume(
        store: Arc<dyn Store>,
        sessions: Arc<Sessions>,
        catalog: Arc<Catalog>,
        tools: Arc<Tools>,
    ) -> Result<Self> {
        let follower = Follower::resume(store.clone(), Log::Inbox, "router".into()).await?;
        let logged_reasons = RateLimiter::direct(Quota::per_minute(const { NonZeroU32::new(30).unwrap() }));
        Ok(Self {
            admission: Admission { store: store.clone(), sessions, catalog, tools },
            store,
            follower,
            logged_reasons,
        })
    }

    pub fn position(&self) -> watch::Receiver<Sequence> {
        self.follower.position()
    }

    pub async fn step(&self) -> Result<()> {
        let (store, entries) = (&*self.store, self.follower.next(BATCH).await?);
        let mut batch = Batch::default();
        for entry in &entries {
            let Delivery { at, entries } = entry.decode()?;
            for (index, item) in entries.into_iter().enumerate() {
                self.route(AlertId::new(entry.sequence, index), at, item, &mut batch).await?;
                tokio::task::consume_budget().await;
            }
        }
        try_join_all(batch.changed.iter().map(|(id, record)| ALERTS.put(store, id, record))).await?;
        try_join_all(batch.latest.iter().map(|(fingerprint, id)| LATEST.put(store, fingerprint.as_str(), id))).await?;
        self.follower.advance(&entries).await?;
        store.trim(Log::Inbox, entries.last().map_or(0, |entry| entry.sequence)).await
    }

    async fn route(&self, delivery: AlertId, at: Timestamp, entry: Entry, batch: &mut Batch) -> Result<()> {
        let (alert, unreadable) = match entry {
            Entry::Alert(alert) => (alert, None),
            Entry::Unreadable { cause, stand_in } => (stand_in, Some(format!("it cannot be read: {cause}"))),
        };
        let known = self.latest(&alert.fingerprint, batch).await?;
        if known.as_ref().is_some_and(|known| *known.resolved_by.as_ref().unwrap_or(&known.id) >= delivery) {
            return Ok(());
        }
        let record = match (known, alert.status) {
            (Some(known), Status::Resolved) => {
                let of_an_earlier_firing =
                    alert.ends_at.zip(known.alert.starts_at).is_some_and(|(ended, began)| ended < began);
                if known.alert.status == Status::Resolved || of_an_earlier_firing {
                    return Ok(());
                }
                self.resolve(known, delivery, alert.ends_at).await?
            }
            (Some(_), Status::Firing) if unreadable.is_some() => return Ok(()),
            (Some(known), Status::Firing)
                if known.alert.status == Status::Firing && !self.fires_anew(&known, &alert).await? =>
            {
                let mut record = known.clone();
                self.admission.still_firing(&mut record, at).await?;
                if record == known {
                    return Ok(());
                }
                record
            }
            (known, status) => {
                // Its resolution was never sent, as happens under a silence.
                if let Some(earlier) = known.filter(|known| known.alert.status == Status::Firing) {
                    batch.keep(self.resolve(earlier, delivery.clone(), None).await?);
                }
                batch.latest.insert(alert.fingerprint.clone(), delivery.clone());
                let reason = unreadable
                    .or((status == Status::Resolved).then(|| "it had resolved before stanch heard of it".into()));
                let mut record = AlertRecord {
                    id: delivery,
                    alert,
                    received_at: at,
                    target: None,
                    rule: None,
                    session: None,
                    reason,
                    resolved_by: None,
                };
                if record.reason.is_none() {
                    self.admission.admit(&mut record).await?;
                }
                if let Some(reason) = record.reason.as_ref().filter(|_| self.logged_reasons.check().is_ok()) {
                    let line = format!("the alert {} opens no session: {reason}", record.alert.name());
                    tracing::info!("{}", text::clip(&text::visible(&text::one_line(&line)), 500));
                }
                record
            }
        };
        batch.keep(record);
        Ok(())
    }

    async fn latest(&self, fingerprint: &Fingerprint, batch: &Batch) -> Result<Option<AlertRecord>> {
        let id = match batch.latest.get(fingerprint) {
            Some(id) => Some(id.clone()),
            None => LATEST.get(&*self.store, fingerprint.as_str()).await?,
        };
        match id {
            Some(id) if !batch.changed.contains_key(id.as_str()) => ALERTS.get(&*self.store, id.as_str()).await,
            id => Ok(id.and_then(|id| batch.changed.get(id.as_str()).cloned())),
        }
    }

    /// Whether this is a later firing, although the end of the known one was never reported.
    async fn fires_anew(&self, known: &AlertRecord, alert: &Alert) -> Result<bool> {
        let later =
            alert.starts_at.zip(known.alert.starts_at).is_some_and(|(now, before)| now > REPLICA_SKEW.after(before));
        Ok(later && !self.admission.is_in_open_session(known).await?)
    }

    async fn resolve(
        &self,
        mut record: AlertRecord,
        delivery: AlertId,
        ends_at: Option<Timestamp>,
    ) -> Result<AlertRecord> {
        self.admission.resolved(&record).await?;
        (record.alert.status, record.alert.ends_at, record.resolved_by) = (Status::Resolved, ends_at, Some(delivery));
        Ok(record)
    }
}

impl Batch {
    fn keep(&mut self, record: AlertRecord) {
        self.changed.insert(record.id.as_str().into(), record);
    }
}
