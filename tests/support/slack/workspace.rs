//! Everything that the fake remembers.

use std::collections::HashSet;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::message::Message;
use super::socket::Sockets;
use super::{APP, CHANNEL, TEAM};
use crate::support::json::string;

#[derive(Default)]
pub struct Workspace {
    pub files: Vec<File>,
    pub may_not_upload: bool,
    pub messages: Vec<Message>,
    pub ephemerals: Vec<(String, String)>,
    pub mentions: Vec<String>,
    pub mentions_in_posts: Vec<String>,
    pub unfurled: Vec<Message>,
    /// The `ts` of each message that was posted with `unfurl_links: false`.
    pub never_unfurl: HashSet<String>,
    pub refusals: Vec<String>,
    pub requests: Vec<String>,

    pub sockets: Sockets,
    pub link_url: String,

    pub down: bool,
    pub calls_to_throttle: usize,
    pub retry_after_secs: u64,

    last_ts_micros: u128,
}

impl Workspace {
    /// The time now, as a `ts` later than all before it.
    pub fn next_ts(&mut self) -> String {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros();
        self.last_ts_micros = now.max(self.last_ts_micros + 1);
        format!("{}.{:06}", self.last_ts_micros / 1_000_000, self.last_ts_micros % 1_000_000)
    }

    /// Tells the app of its own doing, as Slack does. Nothing waits for the ack.
    pub fn echo(&mut self, event: Value) {
        self.sockets.send("events_api", &event_callback(event));
    }
}

/// Wraps an event of the channel as the Events API delivers it.
pub fn event_callback(mut event: Value) -> Value {
    let ts = string(&event["ts"]).to_owned();
    event["channel"] = CHANNEL.into();
    event["channel_type"] = "channel".into();
    event["event_ts"] = json!(ts);
    json!({
        "type": "event_callback",
        "team_id": TEAM,
        "api_app_id": APP,
        "event_id": format!("Ev{}", ts.replace('.', "")),
        "event": event,
    })
}

#[derive(Clone, Default)]
pub struct File {
    pub length: usize,
    pub bytes: Vec<u8>,
    pub title: String,
    /// Set once it is shared.
    pub thread_ts: Option<String>,
}
