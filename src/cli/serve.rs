//! `stanch serve`

use std::{io::IsTerminal, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use axum::serve::ListenerExt;
use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
    task::{JoinHandle, JoinSet},
    time::timeout,
};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use super::{Global, check};
use crate::{
    catalog::Catalog,
    chat,
    engine::Engine,
    store::{SledStore, audit},
    web::{self, Signer},
};

/// How long requests in flight may take once everything else has stopped.
const LAST_REQUESTS: Duration = Duration::from_secs(2);

pub async fn run(global: &Global) -> anyhow::Result<()> {
    let catalog = Catalog::load(&global.config_file())?;
    // Only stanch's own lines: a library's could show what has not been redacted.
    let level = std::env::var("STANCH_LOG").unwrap_or_else(|_| "info".into());
    let filter = EnvFilter::new(format!("off,stanch={level},{}=info", audit::LOG_TARGET));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    logs.with_ansi(std::io::stderr().is_terminal()).log_internal_errors(false).init();

    // A terminal that closes must not kill the daemon in the middle of a change.
    let (mut stop, _ignored) = (StopSignals::new()?, signal(SignalKind::hangup())?);
    let (public_url, limitations) = (catalog.config.public_url.clone(), check::limitations(&catalog));
    let daemon = Daemon::start(catalog).await?;
    let url = public_url
        .map_or_else(|| format!("http://{}", daemon.address), |url| url.as_str().trim_end_matches('/').into());
    tracing::info!("ready on {}; send alerts to {url}/webhook", daemon.address);
    limitations.iter().for_each(|limit| tracing::info!("{limit}"));

    stop.next().await;
    tracing::info!("stopping");
    tokio::select! {
        () = daemon.stop() => Ok(()),
        () = stop.next() => anyhow::bail!("stopped at once; the result of any running change is unknown"),
    }
}

pub struct StopSignals([Signal; 2]);

impl StopSignals {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    pub async fn next(&mut self) {
        futures_util::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}

/// The engine, with HTTP and chat around it.
pub struct Daemon {
    pub address: SocketAddr,
    engine: Arc<Engine>,
    chat: JoinSet<()>,
    http: JoinHandle<std::io::Result<()>>,
    close_http: CancellationToken,
}

impl Daemon {
    pub async fn start(catalog: Catalog) -> anyhow::Result<Self> {
        let (listen, data_dir) = (catalog.config.listen, catalog.config.data_dir.clone());
        let in_data_dir = || format!("cannot use the data in {}", data_dir.display());
        let store = SledStore::open(&data_dir).with_context(in_data_dir)?;
        let signer = Signer::load(&data_dir).with_context(in_data_dir)?;
        let listener = TcpListener::bind(listen)
            .await
            .with_context(|| format!("cannot listen on {listen} (`listen` in the config)"))?;
        let address = listener.local_addr()?;
        let engine = Arc::new(Engine::start(Arc::new(catalog), Arc::new(store)).await.with_context(in_data_dir)?);
        let chat = chat::start(&engine).await?;
        let close_http = CancellationToken::new();
        let server =
            axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), web::router(engine.clone(), signer));
        let http = tokio::spawn(server.with_graceful_shutdown(close_http.clone().cancelled_owned()).into_future());
        Ok(Self { address, engine, chat, http, close_http })
    }

    /// Alerts and decisions are still stored while a running change finishes.
    pub async fn stop(mut self) {
        self.engine.stop().await;
        self.close_http.cancel();
        let _ = timeout(LAST_REQUESTS, self.http).await;
        self.chat.shutdown().await;
    }
}
