//! What each channel has been sent of each session and storm.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Table;
use crate::session::SessionId;

/// By [`Thread::key`].
pub const POSTED: Table<Posted> = Table::new("chat-message");
/// By a storm's id.
pub const DIGESTS: Table<Posted> = Table::new("chat-digest");
/// By a message's address in its chat.
pub const THREADS: Table<Thread> = Table::new("chat-thread");

#[derive(Default, Serialize, Deserialize)]
pub struct Posted {
    pub message: Option<String>,
    /// Of that message, and of any that it replaced.
    pub addresses: Vec<String>,
    /// What the message shows, so that an edit which changes nothing is not sent.
    pub card: Value,
    /// How many of the session's notes have been dealt with.
    pub notes: usize,
    pub shown: Vec<Shown>,
}

/// A change that people were asked about.
#[derive(Serialize, Deserialize)]
pub struct Shown {
    pub change: u32,
    /// By the chat's own clock, so that it compares with the time of a reply.
    pub since: Timestamp,
    pub whole: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Thread {
    pub session: SessionId,
    pub channel: String,
}

impl Thread {
    pub fn key(&self) -> String {
        format!("{} {}", self.session, self.channel)
    }
}
