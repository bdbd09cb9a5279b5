//! Keeps a Socket Mode connection to Slack.

use std::{sync::Arc, time::Duration};

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::{
    net::TcpStream,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async, tungstenite::Message};

use super::{Slack, TIMEOUT, incoming};
use crate::engine::Engine;

const PING_INTERVAL: Duration = Duration::from_secs(5);
const DEAD_AFTER: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

/// Stays connected until it is dropped.
pub async fn listen(slack: Arc<Slack>, engine: Arc<Engine>) {
    let (mut pause, mut retiring) = (Duration::ZERO, JoinSet::new());
    loop {
        let began = Instant::now();
        match connect(&slack).await {
            Ok(mut socket) => {
                if serve(&mut socket, &slack, &engine).await.is_some() {
                    // Slack warns before it closes a socket, and may send clicks on it until the next one is open.
                    let (slack, engine) = (slack.clone(), engine.clone());
                    retiring.spawn(async move { timeout(TIMEOUT, serve(&mut socket, &slack, &engine)).await });
                }
            }
            Err(why) => tracing::warn!("the buttons in Slack do not work yet: {why}"),
        }
        while retiring.try_join_next().is_some() {}
        pause = if began.elapsed() > LONGEST_PAUSE {
            Duration::ZERO
        } else {
            (pause * 2).clamp(Duration::from_millis(100), LONGEST_PAUSE)
        };
        sleep(pause).await;
    }
}

async fn connect(slack: &Slack) -> Result<Socket, String> {
    let opened = slack
        .call("apps.connections.open", &slack.config.app_token, &json!({}))
        .await
        .map_err(|error| error.to_string())?;
    match timeout(TIMEOUT, connect_async(opened["url"].as_str().unwrap_or_default())).await {
        Ok(Ok((socket, _))) => Ok(socket),
        Ok(Err(error)) => Err(format!("cannot open Slack's socket: {error}")),
        Err(_) => Err("Slack's socket did not answer".into()),
    }
}

/// `Some` when Slack asks for a new socket, and `None` when this one is dead.
async fn serve(socket: &mut Socket, slack: &Arc<Slack>, engine: &Engine) -> Option<()> {
    let mut heard = Instant::now();
    while heard.elapsed() < DEAD_AFTER {
        let Ok(frame) = timeout(PING_INTERVAL, socket.next()).await else {
            socket.send(Message::Ping(Vec::new().into())).await.ok()?;
            continue;
        };
        heard = Instant::now();
        let Message::Text(frame) = frame?.ok()? else { continue };
        let envelope: Value = serde_json::from_str(&frame).unwrap_or_default();
        match envelope["type"].as_str() {
            Some("hello") => tracing::info!("connected to Slack"),
            Some("disconnect") => return Some(()),
            // What it says is stored first, so that an acknowledged decision survives a crash.
            _ if envelope["envelope_id"].is_string() && incoming::handle(&envelope, slack, engine).await => {
                socket.send(json!({"envelope_id": envelope["envelope_id"]}).to_string().into()).await.ok()?;
            }
            _ => {}
        }
    }
    None
}
