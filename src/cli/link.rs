//! The way to an engine: the daemon's, or else one in this process, on the same store and behind the same API.

use std::{os::unix::fs::MetadataExt, sync::Arc};

use anyhow::{Context, bail, ensure};
use axum::serve::ListenerExt;
use tokio::{
    net::TcpListener,
    runtime::Runtime,
    signal::unix::{SignalKind, signal},
};

use super::{
    Global, claim,
    client::{Access, Client},
};
use crate::{
    catalog::{Catalog, Config},
    engine::Engine,
    session::{Session, SessionId},
    store::{Log, SledStore, StoreError},
    web::{self, Signer},
};

pub struct Link {
    pub client: Client,
    own: Option<OwnEngine>,
    to_the_daemon: Client,
}

struct OwnEngine {
    engine: Arc<Engine>,
    /// Its own, so that ending it ends every task that holds the store.
    runtime: Threads,
    attended: Option<SessionId>,
}

/// A runtime cannot be dropped within another.
struct Threads(Option<Runtime>);

impl Drop for Threads {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Link {
    pub fn to_the_daemon(client: Client) -> Self {
        Self { to_the_daemon: client.clone(), client, own: None }
    }

    pub async fn open(global: &Global, access: &Access) -> anyhow::Result<Self> {
        let daemon = Client::connect(global, access)?;
        if Client::is_set_by_the_environment() || claim::daemon_runs(&Config::read(&global.config_file())?.data_dir)? {
            return Ok(Self::to_the_daemon(daemon));
        }
        // Once it has a handler, Ctrl-Z does nothing. A stopped process could not hand the store to a daemon.
        drop(signal(SignalKind::from_raw(rustix::process::Signal::TSTP.as_raw()))?);
        let (catalog, runtime) = (Catalog::load(&global.config_file())?, Runtime::new()?);
        let (starting, runtime) = (runtime.spawn(start(catalog)), Threads(Some(runtime)));
        let (engine, url) = starting.await??;
        let own = Some(OwnEngine { engine, runtime, attended: None });
        Ok(Self { client: daemon.at(&url)?, own, to_the_daemon: daemon })
    }

    /// Nobody else can decide or lift a pause while this process has the store.
    pub fn is_alone(&self) -> bool {
        self.own.is_some()
    }

    pub async fn attend(&mut self, id: &SessionId) -> anyhow::Result<()> {
        if let Some(own) = &mut self.own {
            own.attended = Some(id.clone());
            own.engine.attend(id).await?;
        }
        Ok(())
    }

    /// Returns when a daemon wants the store that this process has.
    pub async fn is_wanted(&self) {
        match &self.own {
            Some(own) => claim::daemon_starts(&own.engine.catalog().config.data_dir).await,
            None => std::future::pending().await,
        }
    }

    /// The daemon goes on with whatever is left, a check included.
    pub async fn hand_over(&mut self) {
        if let Some(OwnEngine { engine, mut runtime, .. }) = self.own.take() {
            engine.stop().await;
            drop(engine);
            let runtime = runtime.0.take();
            let _ = tokio::task::spawn_blocking(move || drop(runtime)).await;
        }
        self.client = self.to_the_daemon.clone();
    }

    /// A change that has started is seen through its check and its undo, since no daemon would.
    pub async fn close(mut self) {
        if let Some(own) = &self.own {
            tokio::select! {
                () = own.change_ends() => own.engine.settled().await,
                () = self.is_wanted() => {}
            }
            let _ = own.engine.audit_settled().await;
        }
        self.hand_over().await;
    }
}

impl OwnEngine {
    async fn change_ends(&self) {
        let mut head = self.engine.store.head(Log::Sessions);
        let is_changing = |session: Arc<Session>| {
            session.active_change().is_some_and(|change| change.occupies_target(jiff::Timestamp::now()))
        };
        while let Some(id) = &self.attended
            && self.engine.sessions.load(id).await.ok().flatten().is_some_and(is_changing)
            && head.changed().await.is_ok()
        {}
    }
}

/// Returns the engine, and the address of its API.
async fn start(catalog: Catalog) -> anyhow::Result<(Arc<Engine>, String)> {
    let data_dir = catalog.config.data_dir.clone();
    // Root would leave files behind that the daemon cannot open.
    ensure!(
        data_dir.metadata().is_ok_and(|folder| folder.uid() == rustix::process::geteuid().as_raw()),
        "no daemon runs, and {} is another user's. Start `stanch serve`, or ask as that user",
        data_dir.display()
    );
    let store = match SledStore::open(&data_dir) {
        Err(StoreError::InUse) => bail!("another `stanch ask` has the store. With `stanch serve`, any number share it"),
        opened => opened.with_context(|| format!("cannot use the data in {}", data_dir.display()))?,
    };
    let engine = Arc::new(Engine::start_for_tasks(Arc::new(catalog), Arc::new(store)).await?);
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (url, router) =
        (format!("http://{}", listener.local_addr()?), web::router(engine.clone(), Signer::load(&data_dir)?));
    tokio::spawn(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).into_future());
    Ok((engine, url))
}
