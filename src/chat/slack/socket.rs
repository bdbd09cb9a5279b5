//! Takes clicks from Slack over Socket Mode.

use std::{sync::Arc, time::Duration};

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::{
    net::TcpStream,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async, tungstenite::Message};

use super::{Slack, TIMEOUT, blocks};
use crate::{
    engine::Engine,
    session::{ApprovalId, Decision},
    store::DecideError,
};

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
            Some("interactive") => {
                // The decision is stored first: an acknowledged click survives a crash.
                let payload = &envelope["payload"];
                let Err(refusal) = click(payload, engine).await else {
                    acknowledge(socket, &envelope).await?;
                    continue;
                };
                let whisper = json!({"channel": payload["channel"]["id"], "user": payload["user"]["id"], "text": blocks::escape(&refusal.to_string())});
                let slack = slack.clone();
                tokio::spawn(async move { slack.call("chat.postEphemeral", &slack.config.bot_token, &whisper).await });
                if !matches!(refusal, ClickError::Decide(DecideError::Store(_))) {
                    acknowledge(socket, &envelope).await?;
                }
            }
            _ if envelope["envelope_id"].is_string() => acknowledge(socket, &envelope).await?,
            _ => {}
        }
    }
    None
}

async fn acknowledge(socket: &mut Socket, envelope: &Value) -> Option<()> {
    socket.send(json!({"envelope_id": envelope["envelope_id"]}).to_string().into()).await.ok()
}

#[derive(Debug, thiserror::Error)]
enum ClickError {
    #[error(
        "stanch does not know you, so nothing was decided. An operator can add your Slack id, {0}, under `people`."
    )]
    Stranger(String),
    #[error(transparent)]
    Decide(#[from] DecideError),
}

async fn click(payload: &Value, engine: &Engine) -> Result<(), ClickError> {
    let action = &payload["actions"][0];
    let decision = match action["action_id"].as_str() {
        Some(blocks::APPROVE) => Decision::Approve,
        Some(blocks::REJECT) => Decision::Reject { reason: None },
        _ => return Ok(()),
    };
    let Some(approval) = action["value"].as_str().and_then(|value| value.parse::<ApprovalId>().ok()) else {
        return Ok(());
    };
    let user = payload["user"]["id"].as_str().unwrap_or_default();
    let person = engine.catalog.config.people.iter().find(|(_, person)| person.slack.as_deref() == Some(user));
    let (person, _) = person.ok_or_else(|| ClickError::Stranger(user.into()))?;
    Ok(engine.sessions.decide(&approval, person, decision, &engine.catalog).await.map(drop)?)
}
