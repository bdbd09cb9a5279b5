//! Intake, routing and the workers, running on one store. A program can embed this without HTTP or chat.

mod auditor;
mod control;

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use control::ControlError;

use self::auditor::Auditor;
use crate::{
    catalog::Catalog,
    intake::{Inbox, Router},
    store::{
        self, Log, Result, Sequence, Sessions, Store,
        audit::{self, About, Action},
        index::Indexer,
    },
    text::count,
    tools::Tools,
    worker::{Dispatcher, Workers},
};

/// How often records that `stanch token` left are taken into the audit.
const SPOOL_INTERVAL: Duration = Duration::from_secs(5);

pub struct Engine {
    pub catalog: Arc<Catalog>,
    pub store: Arc<dyn Store>,
    pub sessions: Arc<Sessions>,
    pub inbox: Inbox,
    tools: Arc<Tools>,
    indexed: watch::Receiver<Sequence>,
    audited: watch::Receiver<Sequence>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Engine {
    /// Open sessions go on from wherever their journals end.
    pub async fn start(catalog: Arc<Catalog>, store: Arc<dyn Store>) -> Result<Self> {
        let loaded = format!(
            "config {}: {} and {}",
            catalog.digest,
            count(catalog.rules.len(), "rule"),
            count(catalog.playbooks.len(), "playbook")
        );
        audit::Record::now(Action::Loaded, "stanch", About::default(), &loaded).write(&*store).await?;

        let (stopping, sessions) = (CancellationToken::new(), Arc::new(Sessions::new(store.clone())));
        let indexer = Indexer::resume(store.clone(), sessions.clone()).await?;
        let auditor = Auditor::resume(store.clone(), sessions.clone()).await?;
        let tools = Arc::new(Tools::default());
        let router = Router::resume(store.clone(), sessions.clone(), catalog.clone(), tools.clone()).await?;
        let workers = Workers::new(
            catalog.clone(),
            store.clone(),
            sessions.clone(),
            tools.clone(),
            router.position(),
            stopping.clone(),
        );
        let (indexed, audited) = (indexer.follower.position(), auditor.follower.position());
        let position = *indexed.borrow();
        let dispatcher = Dispatcher::resume(workers, position).await?;

        let (inbox, spool) =
            (Inbox::new(store.clone(), catalog.clone(), &router), (store.clone(), catalog.config.data_dir.clone()));
        let engine =
            Self { catalog, store, sessions, inbox, tools, indexed, audited, stopping, tasks: TaskTracker::new() };
        engine.tasks.spawn(dispatcher.run());
        engine.repeat("indexing", indexer, |indexer| Box::pin(indexer.step()));
        engine.repeat("auditing", auditor, |auditor| Box::pin(auditor.step()));
        engine.repeat("routing", router, |router| Box::pin(router.step()));
        engine.repeat("auditing tokens", spool, |(store, data_dir)| {
            Box::pin(async move {
                tokio::time::sleep(SPOOL_INTERVAL).await;
                audit::collect_spooled(&**store, data_dir).await
            })
        });
        Ok(engine)
    }

    /// Runs `step` over and over until the engine stops, with a pause after each failure.
    fn repeat<T: Send + Sync + 'static>(
        &self,
        what: &'static str,
        state: T,
        step: fn(&T) -> BoxFuture<'_, Result<()>>,
    ) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(async move {
            loop {
                if let Err(error) = step(&state).await {
                    tracing::warn!("{what} must wait: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }));
    }

    /// Waits briefly for the lists to show all that has been acknowledged.
    pub async fn settled(&self) {
        self.inbox.routed().await;
        store::caught_up(&*self.store, Log::Sessions, &self.indexed).await;
    }

    /// The same, for the audit.
    pub async fn audit_settled(&self) -> Result<()> {
        store::caught_up(&*self.store, Log::Sessions, &self.audited).await;
        audit::collect_spooled(&*self.store, &self.catalog.config.data_dir).await
    }

    /// Starts nothing more, and returns when every running change has finished.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
