//! Intake, routing and the workers, running on one store. A program can embed this without HTTP or chat.

use std::{sync::Arc, time::Duration};

use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    catalog::Catalog,
    intake::{Inbox, Router},
    store::{self, Log, Result, Sequence, Sessions, Store, index::Indexer},
    worker::{Dispatcher, Workers},
};

pub struct Engine {
    pub catalog: Arc<Catalog>,
    pub store: Arc<dyn Store>,
    pub sessions: Arc<Sessions>,
    pub inbox: Inbox,
    indexed: watch::Receiver<Sequence>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Engine {
    /// Open sessions go on from wherever their journals end.
    pub async fn start(catalog: Arc<Catalog>, store: Arc<dyn Store>) -> Result<Self> {
        let (stopping, tasks) = (CancellationToken::new(), TaskTracker::new());
        let sessions = Arc::new(Sessions::new(store.clone()));
        let indexer = Indexer::resume(store.clone(), sessions.clone()).await?;
        let router = Router::resume(store.clone(), sessions.clone(), catalog.clone()).await?;
        let (indexed, inbox) = (indexer.follower.position(), Inbox::new(store.clone(), catalog.clone(), &router));
        let (workers, position) =
            (Workers::new(catalog.clone(), store.clone(), sessions.clone(), stopping.clone()), *indexed.borrow());
        tasks.spawn(Dispatcher::resume(workers, position).await?.run());
        tasks.spawn(stopping.clone().run_until_cancelled_owned(async move {
            loop {
                pause_after_failure("indexing", indexer.step().await).await;
            }
        }));
        tasks.spawn(stopping.clone().run_until_cancelled_owned(async move {
            loop {
                pause_after_failure("routing", router.step().await).await;
            }
        }));
        Ok(Self { catalog, store, sessions, inbox, indexed, stopping, tasks })
    }

    /// Waits briefly for the lists to show all that has been acknowledged.
    pub async fn settled(&self) {
        self.inbox.routed().await;
        store::caught_up(&*self.store, Log::Sessions, &self.indexed).await;
    }

    /// Starts nothing more, and returns when every running change has finished.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}

async fn pause_after_failure(what: &str, result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!("{what} must wait: {error}");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
