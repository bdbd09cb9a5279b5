//! `stanch serve`

use std::{io::IsTerminal, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use axum::serve::ListenerExt;
use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
    sync::watch,
    task::JoinHandle,
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use super::{
    Global, check,
    claim::{self, Claim},
};
use crate::{
    catalog::Catalog,
    chat,
    engine::Engine,
    metrics::METRICS,
    store::{StoreError, audit},
    text,
    web::{self, Signer, tls::TlsListener},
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

    let (mut stop, mut hangup) = (StopSignals::new()?, signal(SignalKind::hangup())?);
    let (public_url, limitations) = (catalog.config.public_url.clone(), check::limitations(&catalog));
    let scheme = if catalog.config.tls.is_some() { "https" } else { "http" };
    log_warnings(&catalog);
    let daemon = tokio::select! {
        daemon = Daemon::start(catalog) => daemon?,
        () = stop.next() => return Ok(()),
    };
    let url = public_url
        .map_or_else(|| format!("{scheme}://{}", daemon.address), |url| url.as_str().trim_end_matches('/').into());
    tracing::info!("ready on {}; send alerts to {url}/webhook", daemon.address);
    tracing::info!("the console is at {url}/; `stanch token NAME --link` prints a way in");
    limitations.iter().for_each(|limit| tracing::info!("{limit}"));

    loop {
        tokio::select! {
            () = stop.next() => break,
            _ = hangup.recv() => daemon.reload(global.config_file()).await,
        }
    }
    tracing::info!("stopping");
    tokio::select! {
        () = daemon.stop() => Ok(()),
        () = stop.next() => anyhow::bail!("stopped at once; the result of any running change is unknown"),
    }
}

fn log_warnings(catalog: &Catalog) {
    catalog
        .warnings
        .iter()
        .for_each(|warning| tracing::warn!("{}", text::visible(&text::one_line(&warning.to_string()))));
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
    chat: JoinHandle<()>,
    http: JoinHandle<std::io::Result<()>>,
    close_http: CancellationToken,
    tls: Option<watch::Sender<TlsAcceptor>>,
    _claim: Claim,
}

impl Daemon {
    pub async fn start(catalog: Catalog) -> anyhow::Result<Self> {
        let (listen, data_dir) = (catalog.config.listen, catalog.config.data_dir.clone());
        let in_data_dir = || format!("cannot use the data in {}", data_dir.display());
        let tls = catalog.config.tls.as_ref().map(web::tls::acceptor).transpose()?.map(watch::Sender::new);
        // Nothing that is likely to fail comes after the claim, since a `stanch ask` hands its session over at it.
        ensure!(!claim::daemon_runs(&data_dir).unwrap_or(false), "{}: {}", in_data_dir(), StoreError::InUse);
        let listener = TcpListener::bind(listen)
            .await
            .with_context(|| format!("cannot listen on {listen} (`listen` in the config)"))?;
        let (claim, store) =
            claim::for_the_daemon(&data_dir, catalog.config.limits.change_timeout).await.with_context(in_data_dir)?;
        let signer = Signer::load(&data_dir).with_context(in_data_dir)?;
        let address = listener.local_addr()?;
        let engine = Arc::new(Engine::start(Arc::new(catalog), Arc::new(store)).await.with_context(in_data_dir)?);
        let chat = tokio::spawn(chat::serve(engine.clone()));
        let close_http = CancellationToken::new();
        let (router, closing) = (web::router(engine.clone(), signer), close_http.clone().cancelled_owned());
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let http = match &tls {
            Some(tls) => tokio::spawn(
                axum::serve(TlsListener::new(listener, tls.subscribe()), router)
                    .with_graceful_shutdown(closing)
                    .into_future(),
            ),
            None => tokio::spawn(axum::serve(listener, router).with_graceful_shutdown(closing).into_future()),
        };
        Ok(Self { address, engine, chat, http, close_http, tls, _claim: claim })
    }

    /// All of it takes hold, or none.
    async fn reload(&self, file: PathBuf) {
        let Err(error) = self.try_reload(file).await else { return };
        METRICS.reload_ok.set(0);
        let catalog = self.engine.catalog();
        let why = text::visible(&catalog.redactor.redact(&format!("{error:#}"))).into_owned();
        tracing::error!("the reload failed, and the config {} stays in force: {why}", catalog.digest);
        let detail = format!(
            "to reload; the config {} stays in force: {}",
            catalog.digest,
            text::clip(&text::one_line(&why), 1000)
        );
        let _ = audit::Record::now(audit::Action::Refused, "stanch", audit::About::default(), &detail)
            .write(&*self.engine.store)
            .await;
    }

    async fn try_reload(&self, file: PathBuf) -> anyhow::Result<()> {
        let (new, old) =
            (Arc::new(tokio::task::spawn_blocking(move || Catalog::load(&file)).await??), self.engine.catalog());
        ensure!(new.config.listen == old.config.listen, "a new `listen` needs a restart");
        ensure!(new.config.data_dir == old.config.data_dir, "a new `data_dir` needs a restart");
        ensure!(new.config.tls.is_some() == self.tls.is_some(), "turning `tls` on or off needs a restart");
        let renewed = new.config.tls.as_ref().map(web::tls::acceptor).transpose()?;
        self.engine.reload(new.clone()).await?;
        self.tls.iter().zip(renewed).for_each(|(tls, renewed)| drop(tls.send_replace(renewed)));
        log_warnings(&new);
        tracing::info!("reloaded: the config {} is in force", new.digest);
        Ok(())
    }

    /// Alerts and decisions are still stored while a running change finishes.
    pub async fn stop(self) {
        self.engine.stop().await;
        self.close_http.cancel();
        let _ = timeout(LAST_REQUESTS, self.http).await;
        self.chat.abort();
        let _ = self.chat.await;
    }
}
