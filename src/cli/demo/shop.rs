//! The demo's service: a web server that, like many, refuses to start while its pid file exists.

use std::{
    fs::{self, File},
    io::Write,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, bail};
use axum::{Router, routing::get};
use jiff::Timestamp;
use tokio::{io::AsyncReadExt, net::TcpListener, process::Command};
use tokio_util::sync::CancellationToken;

use crate::cli::render::clock;

const RESTART_DELAY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    folder: PathBuf,
    port: u16,
}

fn log(folder: &Path, line: &str) -> std::io::Result<()> {
    writeln!(
        File::options().create(true).append(true).open(folder.join("shop.log"))?,
        "{} {line}",
        clock(Timestamp::now(), "%T")
    )
}

pub async fn run(Args { folder, port }: &Args) -> anyhow::Result<()> {
    let (pid_file, pid) = (folder.join("shop.pid"), std::process::id());
    let Ok(mut file) = File::create_new(&pid_file) else {
        log(folder, &format!("shop[{pid}]: FATAL: shop.pid already exists. Is another shop running?"))?;
        bail!("shop.pid already exists");
    };
    writeln!(file, "{pid}")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).await?;
    log(folder, &format!("shop[{pid}]: listening on port {port}"))?;
    let server = axum::serve(listener, Router::new().route("/health", get(async || "ok\n")));
    // Standard input closes when the demo ends, however it ends.
    let mut stdin = tokio::io::stdin();
    tokio::select! { _ = server.into_future() => {}, _ = stdin.read_u8() => {} }
    Ok(fs::remove_file(pid_file)?)
}

/// Starts the service again whenever it exits, as systemd would.
pub async fn supervise(folder: PathBuf, port: u16, stop: CancellationToken) -> anyhow::Result<()> {
    while !stop.is_cancelled() {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .arg("demo-shop")
            .arg(&folder)
            .arg(port.to_string())
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0);
        let mut child = command.kill_on_drop(true).spawn().context("cannot start the demo's service")?;
        let _open_while_it_runs = child.stdin.take();
        match stop.run_until_cancelled(child.wait()).await {
            Some(status) => log(&folder, &format!("supervisor: shop stopped ({}); starting it again", status?))?,
            None => child.kill().await?,
        }
        stop.run_until_cancelled(tokio::time::sleep(RESTART_DELAY)).await;
    }
    Ok(())
}
