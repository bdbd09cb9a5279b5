//! Intake, routing and the workers, running on one store. A program can embed this without HTTP or chat.

mod auditor;
mod control;
mod memory;
mod noise;
mod pruner;
mod scheduler;
mod targets;
mod tasks;

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use control::{ControlError, MAX_WORDS};
pub use memory::Among;
pub use noise::{Pick, Started};
pub use targets::nearest;
pub use tasks::{NewTask, Planning, Subject};

use self::{auditor::Auditor, pruner::Pruner, scheduler::Scheduler};
use crate::{
    catalog::Catalog,
    evolver::{Evolver, Summariser, Vectoriser},
    intake::{Inbox, Router, nats},
    loaded::{InForce, Loaded},
    metrics::METRICS,
    session::SessionId,
    store::{
        self, Log, Result, Sequence, Sessions, Store,
        audit::{self, About, Action},
        index::{self, Indexer},
        memories::Memories,
    },
    text::count,
    worker::{Dispatcher, Workers},
};

/// How often records that `stanch token` left are taken into the audit.
const SPOOL_INTERVAL: Duration = Duration::from_secs(5);

pub struct Engine {
    pub in_force: InForce,
    pub store: Arc<dyn Store>,
    pub sessions: Arc<Sessions>,
    pub memories: Arc<Memories>,
    pub inbox: Inbox,
    loaded: watch::Sender<Arc<Loaded>>,
    indexed: watch::Receiver<Sequence>,
    audited: watch::Receiver<Sequence>,
    learned: watch::Receiver<Sequence>,
    attend: mpsc::UnboundedSender<Vec<SessionId>>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Engine {
    /// Open sessions go on from wherever their journals end.
    pub async fn start(catalog: Arc<Catalog>, store: Arc<dyn Store>) -> Result<Self> {
        let (engine, workers, router, evolver) = Self::assemble(catalog, store).await?;
        let (store, sessions, memories) = (engine.store.clone(), engine.sessions.clone(), engine.memories.clone());
        let vectoriser = Vectoriser { memories: memories.clone(), in_force: engine.in_force.clone() };
        let summariser = Summariser { store, sessions, memories, workers: workers.clone() };
        engine.repeat("learning", evolver, |evolver| Box::pin(evolver.step()));
        engine.repeat("summing up", summariser, |summariser| Box::pin(summariser.step()));
        engine.repeat("embedding", vectoriser, |vectoriser| Box::pin(vectoriser.step()));
        drop(engine.attend.send(index::open_sessions(&*engine.store).await?.into_iter().map(|open| open.id).collect()));
        let scheduler = Scheduler { workers, inbox: engine.inbox.clone(), store: engine.store.clone() };
        let pruner = Pruner {
            store: engine.store.clone(),
            sessions: engine.sessions.clone(),
            in_force: engine.in_force.clone(),
            audited: engine.audited.clone(),
        };
        let (spool, for_nats) =
            ((engine.store.clone(), engine.catalog().config.data_dir.clone()), engine.inbox.clone());
        engine.spawn(scheduler.run(engine.in_force.clone()));
        engine.spawn(
            engine
                .in_force
                .clone()
                .keep_serving(|config| &config.nats, move |config| nats::listen(config, for_nats.clone())),
        );
        engine.repeat("routing", router, |router| Box::pin(router.step()));
        engine.repeat("pruning", pruner, |pruner| Box::pin(pruner.step()));
        engine.repeat("auditing tokens", spool, |(store, data_dir)| {
            Box::pin(async move {
                tokio::time::sleep(SPOOL_INTERVAL).await;
                audit::collect_spooled(&**store, data_dir).await
            })
        });
        Ok(engine)
    }

    /// For a process that will not last. It takes no alert, learns nothing, and leaves each open session as it is until that gains an
    /// event or is [attended to](Self::attend).
    pub async fn start_for_tasks(catalog: Arc<Catalog>, store: Arc<dyn Store>) -> Result<Self> {
        Ok(Self::assemble(catalog, store).await?.0)
    }

    async fn assemble(catalog: Arc<Catalog>, store: Arc<dyn Store>) -> Result<(Self, Workers, Router, Evolver)> {
        record_loading(&catalog, &*store).await?;
        let (loaded, in_force) = watch::channel(Arc::new(Loaded::new(catalog)));
        let (in_force, stopping, sessions) =
            (InForce(in_force), CancellationToken::new(), Arc::new(Sessions::new(store.clone())));
        let indexer = Indexer::resume(store.clone(), sessions.clone()).await?;
        let auditor = Auditor::resume(store.clone(), sessions.clone()).await?;
        let router = Router::resume(store.clone(), sessions.clone(), in_force.clone()).await?;
        let inbox = Inbox::new(store.clone(), in_force.clone(), &router);
        let memories = Memories::new(store.clone());
        let evolver = Evolver::resume(store.clone(), sessions.clone(), memories.clone(), in_force.clone()).await?;
        let workers = Workers::new(
            in_force.clone(),
            store.clone(),
            sessions.clone(),
            memories.clone(),
            inbox.clone(),
            stopping.clone(),
        );
        let (indexed, audited) = (indexer.follower.position(), auditor.follower.position());
        let (dispatcher, attend) = Dispatcher::new(workers.clone(), *indexed.borrow());
        let (learned, tasks) = (evolver.follower.position(), TaskTracker::new());
        let engine = Self {
            in_force,
            store,
            sessions,
            memories,
            inbox,
            loaded,
            indexed,
            audited,
            learned,
            attend,
            stopping,
            tasks,
        };
        engine.tasks.spawn(dispatcher.run());
        engine.repeat("indexing", indexer, |indexer| Box::pin(indexer.step()));
        engine.repeat("auditing", auditor, |auditor| Box::pin(auditor.step()));
        Ok((engine, workers, router, evolver))
    }

    /// Has the workers go on with a session, and with its team.
    pub async fn attend(&self, id: &SessionId) -> Result<()> {
        let Some(session) = self.sessions.load(id).await? else { return Ok(()) };
        let members = session.team.members.iter().map(|member| member.assignment.session.clone());
        drop(self.attend.send(members.chain([id.clone()]).collect()));
        Ok(())
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.in_force.catalog()
    }

    /// Work in flight finishes under the old one, and each session keeps the playbooks that it has.
    pub async fn reload(&self, catalog: Arc<Catalog>) -> Result<()> {
        record_loading(&catalog, &*self.store).await?;
        let old = self.loaded.send_replace(Arc::new(Loaded::new(catalog)));
        self.tasks.spawn(async move { old.retire().await });
        Ok(())
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(task));
    }

    /// Runs `step` over and over until the engine stops, with a pause after each failure.
    fn repeat<T: Send + Sync + 'static>(
        &self,
        what: &'static str,
        state: T,
        step: fn(&T) -> BoxFuture<'_, Result<()>>,
    ) {
        self.spawn(async move {
            loop {
                if let Err(error) = step(&state).await {
                    tracing::warn!("{what} must wait: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        });
    }

    /// Waits briefly for the lists to show all that has been acknowledged.
    pub async fn settled(&self) {
        self.inbox.routed().await;
        store::caught_up(&*self.store, Log::Sessions, &self.indexed, store::BRIEFLY).await;
    }

    /// The same, for the audit.
    pub async fn audit_settled(&self) -> Result<()> {
        store::caught_up(&*self.store, Log::Sessions, &self.audited, store::BRIEFLY).await;
        audit::collect_spooled(&*self.store, &self.catalog().config.data_dir).await
    }

    /// Starts nothing more, and returns when every running change has finished.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.in_force.get().retire().await;
    }
}

async fn record_loading(catalog: &Catalog, store: &dyn Store) -> Result<()> {
    let (rules, playbooks) = (count(catalog.rules.len(), "rule"), count(catalog.playbooks.len(), "playbook"));
    let detail = format!("config {}: {rules} and {playbooks}", catalog.digest);
    let record = audit::Record::now(Action::Loaded, "stanch", About::default(), &detail);
    tokio::try_join!(record.write(store), crate::store::people::note(store, &catalog.config))?;
    METRICS.reload_ok.set(1);
    Ok(())
}
