//! Socket Mode: one-use URLs, envelopes and their acks.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use axum::extract::ws::{Message as Frame, WebSocket, WebSocketUpgrade};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{APP, Shared};
use crate::support::json::string;

const MAX_SOCKETS: usize = 10;
const WARNING_PERIOD: Duration = Duration::from_secs(10);

enum Order {
    Send { envelope: Value, acked: oneshot::Sender<()> },
    Disconnect { reason: String },
}

#[derive(Default)]
pub struct Sockets {
    tickets: HashSet<String>,
    /// The sockets that may be given an envelope.
    open: Vec<mpsc::UnboundedSender<Order>>,
    /// Ends every socket made so far, including those that were told to disconnect.
    cut: CancellationToken,
}

impl Sockets {
    pub fn issue_ticket(&mut self) -> String {
        let ticket = random_id();
        self.tickets.insert(ticket.clone());
        ticket
    }

    pub fn any_open(&mut self) -> bool {
        self.count() > 0
    }

    /// Gives an envelope to any one socket, if there is one. The receiver completes with the ack.
    pub fn send(&mut self, kind: &str, payload: &Value) -> Option<oneshot::Receiver<()>> {
        let socket = fastrand::choice(0..self.count())?;
        let mut envelope =
            json!({"envelope_id": random_id(), "type": kind, "payload": payload, "accepts_response_payload": false});
        if kind == "events_api" {
            envelope["retry_attempt"] = 0.into();
            envelope["retry_reason"] = "".into();
        }
        let (acked, ack) = oneshot::channel();
        self.open[socket].send(Order::Send { envelope, acked }).ok()?;
        Some(ack)
    }

    pub fn disconnect(&mut self, reason: &str) {
        for socket in self.open.drain(..) {
            socket.send(Order::Disconnect { reason: reason.to_owned() }).ok();
        }
    }

    pub fn cut(&mut self) {
        std::mem::take(&mut self.cut).cancel();
        self.open.clear();
    }

    fn count(&mut self) -> usize {
        self.open.retain(|socket| !socket.is_closed());
        self.open.len()
    }
}

fn random_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}

pub async fn upgrade(State(shared): State<Shared>, Path(ticket): Path<String>, request: WebSocketUpgrade) -> Response {
    {
        let mut workspace = shared.lock().unwrap();
        if workspace.down {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        }
        if !workspace.sockets.tickets.remove(&ticket) {
            workspace.refusals.push("socket: invalid_auth (a URL works only once)".to_owned());
            return StatusCode::UNAUTHORIZED.into_response();
        }
    }
    request.on_upgrade(async move |socket| {
        let (sender, orders) = mpsc::unbounded_channel();
        let (connections, cut) = {
            let sockets = &mut shared.lock().unwrap().sockets;
            let connections = sockets.count() + 1;
            if connections > MAX_SOCKETS {
                sender.send(Order::Disconnect { reason: "too_many_websockets".to_owned() }).ok();
            } else {
                sockets.open.push(sender);
            }
            (connections, sockets.cut.clone())
        };
        cut.run_until_cancelled(converse(socket, orders, connections, &shared)).await;
    })
}

/// Runs one socket until either side ends it. The WebSocket library answers pings.
async fn converse(
    mut socket: WebSocket,
    mut orders: mpsc::UnboundedReceiver<Order>,
    connections: usize,
    shared: &Shared,
) -> Result<(), axum::Error> {
    let hello = json!({
        "type": "hello",
        "num_connections": connections,
        "connection_info": {"app_id": APP},
        "debug_info": {"approximate_connection_time": 18_060},
    });
    socket.send(Frame::text(hello.to_string())).await?;

    let mut awaited = HashMap::new();
    let mut close_at = None;
    loop {
        tokio::select! {
            Some(order) = orders.recv() => {
                let frame = match order {
                    Order::Send { envelope, acked } => {
                        awaited.insert(string(&envelope["envelope_id"]).to_owned(), acked);
                        envelope
                    }
                    Order::Disconnect { reason } => {
                        let grace = if reason == "warning" { WARNING_PERIOD } else { Duration::ZERO };
                        close_at = Some(Instant::now() + grace);
                        json!({"type": "disconnect", "reason": reason})
                    }
                };
                socket.send(Frame::text(frame.to_string())).await?;
            }
            frame = socket.recv() => match frame.transpose()? {
                Some(Frame::Text(text)) => {
                    let ack: Value = serde_json::from_str(&text).unwrap_or_default();
                    match awaited.remove(string(&ack["envelope_id"])) {
                        Some(acked) => _ = acked.send(()),
                        None => shared.lock().unwrap().refusals.push(format!("socket: not_an_ack ({text})")),
                    }
                }
                Some(_) => {}
                None => return Ok(()),
            },
            () = sleep_until(close_at.unwrap_or_else(Instant::now)), if close_at.is_some() => {
                return socket.send(Frame::Close(None)).await;
            }
        }
    }
}
