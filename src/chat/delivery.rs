//! Keeps one channel in step with the journals: a message for each session, and notes in its thread.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Card, Note, replay};
use crate::{
    engine::Engine,
    session::{Session, SessionId},
    store::{self, Follower, Log, StoreError, Table, index},
};

const BATCH: usize = 256;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// An adapter only renders and carries.
#[async_trait]
pub trait Chat: Send + Sync {
    /// Returns the new message's id.
    async fn post(&self, card: &Card) -> Result<String, ChatError>;
    async fn edit(&self, message: &str, card: &Card) -> Result<(), ChatError>;
    /// Posts as many of `notes` as fit in one reply, at least one, and says how many.
    async fn reply(&self, message: &str, notes: &[Note], approvers: &[&str]) -> Result<usize, ChatError>;
}

#[derive(Debug, thiserror::Error)]
pub enum ChatError {
    #[error("it asks stanch to slow down")]
    RateLimited(Duration),
    /// Down or misconfigured. The text says what to do.
    #[error("{0}")]
    Unavailable(String),
    #[error("the message is gone")]
    Gone,
    /// It will never take this content.
    #[error("it refused the message: {0}")]
    Refused(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

const POSTED: Table<Posted> = Table::new("chat-message");

#[derive(Default, Serialize, Deserialize)]
struct Posted {
    message: Option<String>,
    /// What the message shows, so that an edit which changes nothing is not sent.
    card: Value,
    /// How many of the session's notes are in the thread.
    notes: usize,
}

pub struct Delivery {
    channel: String,
    chat: Arc<dyn Chat>,
    engine: Arc<Engine>,
    follower: Follower,
}

impl Delivery {
    pub async fn resume(channel: String, chat: Arc<dyn Chat>, engine: Arc<Engine>) -> store::Result<Self> {
        let follower = Follower::resume(engine.store.clone(), Log::Sessions, format!("chat-{channel}")).await?;
        Ok(Self { channel, chat, engine, follower })
    }

    pub async fn run(self) {
        let mut pause = Duration::ZERO;
        loop {
            pause = match self.step().await {
                Ok(()) => Duration::ZERO,
                Err(ChatError::RateLimited(wait)) => wait.min(10 * LONGEST_PAUSE),
                Err(error) => {
                    tracing::warn!(channel = self.channel, "cannot post, and will try again: {error}");
                    (pause * 2).clamp(Duration::from_millis(500), LONGEST_PAUSE)
                }
            };
            tokio::time::sleep(pause).await;
        }
    }

    async fn step(&self) -> Result<(), ChatError> {
        let entries = self.follower.next(BATCH).await?;
        for id in index::sessions_in(&entries) {
            match self.bring_up_to_date(&id).await {
                Err(error @ (ChatError::Refused(_) | ChatError::Gone)) => {
                    tracing::error!(channel = self.channel, session = %id, "{error}")
                }
                other => other?,
            }
        }
        Ok(self.follower.advance(&entries).await?)
    }

    /// Always posts the present state, so a backlog of edits becomes one.
    async fn bring_up_to_date(&self, id: &SessionId) -> Result<(), ChatError> {
        // An alert that resolves in the queue is never posted.
        let is_ours =
            |session: Arc<Session>| session.settings.channel.as_ref() == Some(&self.channel) && session.start.is_some();
        if !self.engine.sessions.load(id).await?.is_some_and(is_ours) {
            return Ok(());
        }
        let Some((session, notes)) = replay(id, &self.engine.sessions.journal(id).await?) else { return Ok(()) };
        let (store, config, key) = (&*self.engine.store, &self.engine.catalog.config, format!("{id} {}", self.channel));
        let mut posted = POSTED.get(store, &key).await?.unwrap_or_default();
        let card = Card::of(&session, config);
        let shown = serde_json::json!(card);
        if posted.card != shown {
            let edited = match &posted.message {
                Some(message) => self.chat.edit(message, &card).await,
                None => Err(ChatError::Gone),
            };
            match edited {
                Err(ChatError::Gone) => posted.message = Some(self.chat.post(&card).await?),
                other => other?,
            }
            posted.card = shown;
            POSTED.put(store, &key, &posted).await?;
        }
        while let (Some(message), Some(unposted @ [_, ..])) = (&posted.message, notes.get(posted.notes..)) {
            posted.notes += match self.chat.reply(message, unposted, &session.approvers(config)).await {
                Err(error @ ChatError::Refused(_)) => {
                    tracing::error!(channel = self.channel, session = %id, "{error}");
                    1
                }
                count => count?,
            };
            POSTED.put(store, &key, &posted).await?;
        }
        Ok(())
    }
}
