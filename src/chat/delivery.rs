//! Keeps one channel in step with the journals: a message for each session, and notes in its thread.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;

use super::{Card, Note, digest::Digest, picture, replay};
use crate::{
    catalog::config::Reader,
    engine::Engine,
    metrics::Failure,
    session::{Chart, Session, SessionId},
    store::{
        self, Follower, Log, StoreError, index,
        posted::{POSTED, Posted, Shown, THREADS, Thread},
    },
};

const BATCH: usize = 256;

/// One that heads a thread.
#[derive(Clone, Copy)]
pub enum Message<'a> {
    Card(&'a Card),
    Digest(&'a Digest),
}

/// An adapter only renders and carries.
#[async_trait]
pub trait Chat: Send + Sync {
    /// Returns the new message's id.
    async fn post(&self, content: Message<'_>) -> Result<String, ChatError>;
    async fn edit(&self, message: &str, content: Message<'_>) -> Result<(), ChatError>;
    /// Posts as many of `notes` as fit in one reply, at least one. Says how many, and when by the chat's own clock.
    async fn reply(&self, message: &str, notes: &[Note], approvers: &[&str]) -> Result<(usize, Timestamp), ChatError>;
    /// Posts a PNG in the message's thread.
    async fn attach(&self, message: &str, title: &str, png: Vec<u8>) -> Result<(), ChatError>;
    /// Whether the card's commands fit uncut.
    fn shows_whole(&self, card: &Card) -> bool;
    /// Names a message among those of all chats.
    fn address(&self, message: &str) -> String;

    /// Edits the message, or posts one if there is none. Returns its id.
    async fn show(&self, message: Option<&str>, content: Message<'_>) -> Result<String, ChatError> {
        if let Some(message) = message {
            match self.edit(message, content).await {
                Err(ChatError::Gone) => {}
                edited => return edited.map(|()| message.into()),
            }
        }
        self.post(content).await
    }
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

    pub async fn step(&self) -> Result<(), ChatError> {
        let (entries, mut ours) = (self.follower.next(BATCH).await?, Vec::new());
        for id in index::sessions_in(&entries) {
            // An alert that resolves in the queue is never posted; nor is a task, until it wants a change.
            let is_ours = |session: &Arc<Session>| {
                session.settings.channel.as_ref() == Some(&self.channel)
                    && (session.start.is_some() || session.reopenings > 0)
                    && (session.asked_by().is_none() || !session.changes.is_empty())
            };
            ours.extend(
                self.engine.sessions.load(&id).await?.filter(is_ours).map(|session| (!session.lane().critical, id)),
            );
        }
        ours.sort_by_key(|(ordinary, _)| *ordinary);
        for (_, id) in ours {
            match self.bring_up_to_date(&id).await {
                Err(error @ (ChatError::Refused(_) | ChatError::Gone)) => {
                    Failure::Chat.count();
                    tracing::error!(channel = self.channel, session = %id, "{error}")
                }
                other => other?,
            }
        }
        Ok(self.follower.advance(&entries).await?)
    }

    /// It is tried once, since an approval may be waiting behind it.
    async fn post_chart(&self, message: &str, title: &str, chart: &Chart) -> Result<(), ChatError> {
        let chart = chart.clone();
        let posted = async {
            let png = tokio::task::spawn_blocking(move || picture::png(&chart)).await??;
            Ok(self.chat.attach(message, title, png).await?)
        };
        posted.await.map_err(|error: anyhow::Error| ChatError::Refused(format!("the chart was left out: {error}")))
    }

    /// Always posts the present state, so a backlog of edits becomes one.
    async fn bring_up_to_date(&self, id: &SessionId) -> Result<(), ChatError> {
        let Some((session, notes)) = replay(id, &self.engine.sessions.journal(id).await?) else { return Ok(()) };
        let catalog = self.engine.catalog();
        let (store, config) = (&*self.engine.store, &catalog.config);
        let thread = Thread { session: id.clone(), channel: self.channel.clone() };
        let (key, withheld) = (thread.key(), catalog.withholds(&session.target, Reader::Chat));
        let mut posted = POSTED.get(store, &key).await?.unwrap_or_default();
        if posted.message.is_none() && session.start.is_none() {
            return Ok(());
        }
        let card = if withheld { Card::without_output(&session, config) } else { Card::of(&session, config) };
        let shown = serde_json::json!(card);
        if posted.card != shown {
            let message = self.chat.show(posted.message.as_deref(), Message::Card(&card)).await?;
            if posted.message.as_ref() != Some(&message) {
                let address = self.chat.address(&message);
                THREADS.put(store, &address, &thread).await?;
                posted.addresses.push(address);
                posted = Posted { message: Some(message), addresses: posted.addresses, ..Posted::default() };
            }
            posted.card = shown;
            POSTED.put(store, &key, &posted).await?;
        }

        let unposted = notes.into_iter().enumerate().skip(posted.notes).filter(|(_, note)| !note.stays_out_of_chat);
        let (places, notes): (Vec<_>, Vec<_>) = unposted
            .filter_map(|(place, note)| Some((place, if withheld { note.without_output()? } else { note })))
            .unzip();
        let has_approved =
            |name: &str| session.pending_approval().is_some_and(|change| change.approvals.iter().any(|by| by == name));
        let called: Vec<_> = session.approvers(config).into_iter().filter(|name| !has_approved(name)).collect();
        let mut done = 0;
        while let (Some(message), Some(rest @ [_, ..])) = (&posted.message, notes.get(done..)) {
            let posted_now = match &rest[0].chart {
                Some(chart) => self.post_chart(message, &rest[0].text, chart).await.map(|()| (1, Timestamp::MAX)),
                None => {
                    self.chat
                        .reply(message, rest.split(|note| note.chart.is_some()).next().unwrap_or(rest), &called)
                        .await
                }
            };
            match posted_now {
                Ok((count, since)) => {
                    let asked = rest.iter().take(count).filter_map(|note| note.asks);
                    posted.shown.extend(asked.map(|change| Shown {
                        change,
                        since,
                        whole: self.chat.shows_whole(&card),
                    }));
                    done += count;
                }
                Err(error @ (ChatError::Refused(_) | ChatError::Gone)) => {
                    Failure::Chat.count();
                    tracing::error!(channel = self.channel, session = %id, "{error}");
                    done += 1;
                }
                Err(error) => return Err(error),
            }
            posted.notes = places.get(done - 1).map_or(posted.notes, |place| place + 1);
            POSTED.put(store, &key, &posted).await?;
        }
        Ok(())
    }
}
