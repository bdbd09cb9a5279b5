//! What each channel has been sent of each session.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{session::SessionId, store::Table};

/// By [`Thread::key`].
pub const POSTED: Table<Posted> = Table::new("chat-message");
/// By a message's address in its chat.
pub const THREADS: Table<Thread> = Table::new("chat-thread");

#[derive(Default, Serialize, Deserialize)]
pub struct Posted {
    pub message: Option<String>,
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
