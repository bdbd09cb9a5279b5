//! Takes alerts in: commit to the inbox first, and route afterwards.

mod admission;
mod batch;
pub mod nats;
mod router;
mod storm;
mod timers;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub use router::Router;

use crate::{
    alert::{
        Fingerprint, Target,
        payload::{Entry, Payload},
    },
    loaded::InForce,
    metrics::METRICS,
    store::{self, Expect, Log, Sequence, Store, StoreError},
    text::{self, LogLimit},
};

/// Deliveries that may wait to be routed. Past this, senders are told to try again.
const MAX_BACKLOG: u64 = 500_000;

static LOGGED_TRUNCATIONS: LogLimit = LogLimit::per_minute(2);

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Webhook,
    Push,
    Nats,
    Schedule,
}

/// One request's alerts, stored as one record.
#[derive(Serialize, Deserialize)]
struct Delivery {
    at: Timestamp,
    entries: Vec<Entry>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    request: Option<Request>,
}

/// What others want done about alerts. It comes through the inbox, since only the router writes them.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Work on what storms hold of these targets.
    Release(Vec<Target>),
    /// Whatever keeps these from being worked on ends then.
    LookAgain { alerts: Vec<Fingerprint>, at: Timestamp },
}

#[derive(Clone)]
pub struct Inbox {
    store: Arc<dyn Store>,
    in_force: InForce,
    head: watch::Receiver<Sequence>,
    routed: watch::Receiver<Sequence>,
}

impl Inbox {
    pub fn new(store: Arc<dyn Store>, in_force: InForce, router: &Router) -> Self {
        Self { head: store.head(Log::Inbox), store, in_force, routed: router.position() }
    }

    /// Returns once the alerts would survive a power cut.
    pub async fn accept(&self, source: Source, Payload { mut entries, truncated }: Payload) -> store::Result<()> {
        if self.backlog() > MAX_BACKLOG {
            return Err(StoreError::Unavailable(format!("more than {MAX_BACKLOG} deliveries wait to be routed")));
        }
        let (catalog, count, began) = (self.in_force.catalog(), entries.len(), Instant::now());
        entries.iter_mut().for_each(|entry| catalog.redactor.redact_entry(entry));
        self.append(&Delivery { at: Timestamp::now(), entries, request: None }).await?;
        METRICS.commit_seconds.observe(began.elapsed().as_secs_f64());
        METRICS.received.of(source.as_str()).inc_by(count as u64);
        METRICS.truncated.inc_by(truncated);
        if truncated > 0 && LOGGED_TRUNCATIONS.allows() {
            let left_out = text::count(truncated as usize, "alert");
            tracing::warn!("a sender left {left_out} out of a notification; set its `max_alerts` to 0");
        }
        Ok(())
    }

    pub async fn request(&self, request: Request) -> store::Result<()> {
        self.append(&Delivery { at: Timestamp::now(), entries: Vec::new(), request: Some(request) }).await
    }

    async fn append(&self, delivery: &Delivery) -> store::Result<()> {
        self.store.append(Log::Inbox, "", Expect::Anything, store::encode(delivery)?).await.map(drop)
    }

    pub fn backlog(&self) -> u64 {
        self.head.borrow().saturating_sub(*self.routed.borrow())
    }

    /// Waits briefly.
    pub async fn routed(&self) {
        self.routed_within(store::BRIEFLY).await;
    }

    /// Says whether all that has been acknowledged was routed in that time.
    pub async fn routed_within(&self, patience: Duration) -> bool {
        store::caught_up(&*self.store, Log::Inbox, &self.routed, patience).await
    }
}

impl Source {
    fn as_str(self) -> &'static str {
        match self {
            Self::Webhook => "webhook",
            Self::Push => "push",
            Self::Nats => "nats",
            Self::Schedule => "schedule",
        }
    }
}
