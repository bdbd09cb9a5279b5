//! A Slack workspace with one channel: the Web API and Socket Mode, with Slack's limits and refusals.

mod api;
mod blocks;
mod message;
mod socket;
mod workspace;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::Router;
use axum::routing::{get, post};
use serde_json::{Value, json};

pub use self::message::{Button, Message};
use self::workspace::Workspace;
use super::server::Server;
use super::wait::until;

pub const BOT_TOKEN: &str = "xoxb-fake-bot-token";
pub const APP_TOKEN: &str = "xapp-fake-app-token";
pub const CHANNEL: &str = "C0000000001";
pub const BOT_USER: &str = "U0000000BOT";
pub const BOT_ID: &str = "B0000000001";
const TEAM: &str = "T0000000001";
const APP: &str = "A0000000001";

const ACK_DEADLINE: Duration = Duration::from_secs(3);

type Shared = Arc<Mutex<Workspace>>;

pub struct FakeSlack {
    server: Server,
    shared: Shared,
}

impl FakeSlack {
    pub const BOT_TOKEN: &str = BOT_TOKEN;
    pub const APP_TOKEN: &str = APP_TOKEN;
    pub const CHANNEL: &str = CHANNEL;

    pub async fn start() -> Self {
        let shared = Shared::default();
        let router = Router::new()
            .route("/api/{method}", post(api::handle))
            .route("/upload/{id}", post(api::upload))
            .route("/link/{ticket}", get(socket::upgrade))
            .with_state(Arc::clone(&shared));
        let server = Server::start(router).await;
        shared.lock().unwrap().link_url = format!("ws://{}/link", server.address);
        Self { server, shared }
    }

    /// Stands in for `https://slack.com/api`.
    pub fn url(&self) -> String {
        format!("http://{}/api", self.server.address)
    }

    /// The app's messages as they are now, oldest first, thread replies included.
    pub fn messages(&self) -> Vec<Message> {
        self.workspace().messages.clone()
    }

    /// Those that were shared in a thread.
    pub fn files(&self) -> Vec<workspace::File> {
        self.workspace().files.iter().filter(|file| file.thread_ts.is_some()).cloned().collect()
    }

    /// As for an app without the scope `files:write`.
    pub fn forbid_uploads(&self) {
        self.workspace().may_not_upload = true;
    }

    /// Each ephemeral message's reader, and all its text.
    pub fn ephemerals(&self) -> Vec<(String, String)> {
        self.workspace().ephemerals.clone()
    }

    /// Everyone whom a post or an edit has mentioned, as `<@U…>`, `<!channel>`, `<!here>` or `<!subteam^S…>`.
    /// Use it to show that someone was never disturbed.
    pub fn mentions(&self) -> Vec<String> {
        self.workspace().mentions.clone()
    }

    /// The [`Self::mentions`] in new posts. Use it to show that someone was called, since an edit rings no phone.
    pub fn mentions_in_posts(&self) -> Vec<String> {
        self.workspace().mentions_in_posts.clone()
    }

    /// The messages that held a URL and were posted without `unfurl_links: false`, as they were at that moment.
    pub fn unfurled(&self) -> Vec<Message> {
        self.workspace().unfurled.clone()
    }

    /// `method: error (why)` for each invalid request. Those turned away by an outage or a rate limit are not listed.
    pub fn refusals(&self) -> Vec<String> {
        self.workspace().refusals.clone()
    }

    /// The body of every Web API request, whatever its answer.
    pub fn requests(&self) -> Vec<String> {
        self.workspace().requests.clone()
    }

    /// Waits for a socket that has not been told to disconnect.
    pub async fn connected(&self) {
        until("a Socket Mode connection", async || self.workspace().sockets.any_open().then_some(())).await;
    }

    /// Presses a button of `message`, which may be an outdated copy, and waits for the app's ack.
    pub async fn click(&self, user: &str, message: &Message, label: &str) {
        let (block_id, Button { action_id, value }) =
            message.find_button(label).unwrap_or_else(|| panic!("no {label:?} button in:\n{}", message.all_text()));
        let mut action = json!({
            "type": "button",
            "action_id": action_id,
            "block_id": block_id,
            "text": {"type": "plain_text", "text": label},
        });
        if !value.is_empty() {
            action["value"] = value.into();
        }
        self.act(user, message, action).await;
    }

    /// Picks from the menu of `message`, and waits for the app's ack.
    pub async fn choose(&self, user: &str, message: &Message, label: &str) {
        self.act(
            user,
            message,
            message.choice(label).unwrap_or_else(|| panic!("no {label:?} in:\n{}", message.all_text())),
        )
        .await;
    }

    async fn act(&self, user: &str, message: &Message, mut action: Value) {
        let action_ts = self.workspace().next_ts();
        action["action_ts"] = json!(action_ts);
        let mut container =
            json!({"type": "message", "message_ts": message.ts, "channel_id": CHANNEL, "is_ephemeral": false});
        if let Some(thread_ts) = &message.thread_ts {
            container["thread_ts"] = json!(thread_ts);
        }
        let payload = json!({
            "type": "block_actions",
            "user": {"id": user, "username": user.to_lowercase(), "team_id": TEAM},
            "team": {"id": TEAM},
            "api_app_id": APP,
            "channel": {"id": CHANNEL},
            "container": container,
            "message": message.to_json(),
            "trigger_id": action_ts,
            "actions": [action],
        });
        self.deliver("interactive", payload).await;
    }

    /// Writes in a thread as `user`, and waits for the app's ack. Returns the reply's `ts`.
    pub async fn reply(&self, user: &str, thread_ts: &str, text: &str) -> String {
        self.connected().await;
        let ts = self.workspace().next_ts();
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let event = json!({"type": "message", "user": user, "text": text, "ts": ts, "thread_ts": thread_ts});
        self.deliver("events_api", workspace::event_callback(event)).await;
        ts
    }

    /// Sends every socket a `disconnect` frame and closes it: ten seconds later for `warning`, otherwise at once.
    pub fn disconnect(&self, reason: &str) {
        self.workspace().sockets.disconnect(reason);
    }

    /// Cuts every socket with no frame of any kind.
    pub fn drop_sockets(&self) {
        self.workspace().sockets.cut();
    }

    /// Answers the next `count` calls of `chat.*` methods with 429.
    pub fn rate_limit_next(&self, count: usize, retry_after_secs: u64) {
        let mut workspace = self.workspace();
        workspace.calls_to_throttle = count;
        workspace.retry_after_secs = retry_after_secs;
    }

    /// While down, every HTTP request gets 503. Open sockets stay open.
    pub fn set_down(&self, down: bool) {
        self.workspace().down = down;
    }

    async fn deliver(&self, kind: &str, payload: Value) {
        let ack = until("a Socket Mode connection", async || self.workspace().sockets.send(kind, &payload)).await;
        match tokio::time::timeout(ACK_DEADLINE, ack).await {
            Ok(Ok(())) => {}
            Ok(Err(_)) => panic!("the socket closed before the {kind} envelope was acknowledged"),
            Err(_) => panic!("the {kind} envelope was not acknowledged within {ACK_DEADLINE:?}"),
        }
    }

    fn workspace(&self) -> MutexGuard<'_, Workspace> {
        self.shared.lock().unwrap()
    }
}

impl Drop for FakeSlack {
    fn drop(&mut self) {
        if let Ok(mut workspace) = self.shared.lock() {
            workspace.sockets.cut();
        }
    }
}
