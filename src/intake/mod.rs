//! Takes alerts in: commit to the inbox first, and route afterwards.

mod admission;
mod router;

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub use router::Router;

use crate::{
    alert::webhook::Entry,
    catalog::Catalog,
    store::{self, Expect, Log, Sequence, Store, StoreError},
};

/// Deliveries that may wait to be routed. Past this, senders are told to try again.
const MAX_BACKLOG: u64 = 500_000;

/// One request's alerts, stored as one record.
#[derive(Serialize, Deserialize)]
struct Delivery {
    at: Timestamp,
    entries: Vec<Entry>,
}

pub struct Inbox {
    store: Arc<dyn Store>,
    catalog: Arc<Catalog>,
    head: watch::Receiver<Sequence>,
    routed: watch::Receiver<Sequence>,
}

impl Inbox {
    pub fn new(store: Arc<dyn Store>, catalog: Arc<Catalog>, router: &Router) -> Self {
        Self { head: store.head(Log::Inbox), store, catalog, routed: router.position() }
    }

    /// Returns once the alerts would survive a power cut.
    pub async fn accept(&self, mut entries: Vec<Entry>) -> store::Result<()> {
        if self.head.borrow().saturating_sub(*self.routed.borrow()) > MAX_BACKLOG {
            return Err(StoreError::Unavailable(format!("more than {MAX_BACKLOG} deliveries wait to be routed")));
        }
        for entry in &mut entries {
            match entry {
                Entry::Alert(alert) => self.catalog.redactor.redact_alert(alert),
                Entry::Unreadable { cause, stand_in } => {
                    self.catalog.redactor.redact_in_place(cause);
                    self.catalog.redactor.redact_alert(stand_in);
                }
            }
        }
        let delivery = store::encode(&Delivery { at: Timestamp::now(), entries })?;
        self.store.append(Log::Inbox, "", Expect::Anything, delivery).await.map(drop)
    }

    pub async fn routed(&self) {
        store::caught_up(&*self.store, Log::Inbox, &self.routed).await;
    }
}
