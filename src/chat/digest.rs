//! A storm's one message: how many targets it holds back, and a way to start on any of them.

use std::{sync::Arc, time::Duration};

use serde::Serialize;

use super::{
    Tone,
    delivery::{Chat, ChatError, Message},
};
use crate::{
    alert::Target,
    engine::Engine,
    metrics::Failure,
    session::AlertId,
    store::{
        self, Follower, Log,
        posted::DIGESTS,
        storms::{self, Overview, STORMS},
    },
    text,
};

const BATCH: usize = 4096;
/// Edits come no faster, so that a storm leaves the chat's rate limit to the sessions.
const PACE: Duration = Duration::from_secs(3);
const NAMED: usize = 8;
/// As many as a menu holds.
const CHOICES: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Digest {
    pub storm: AlertId,
    pub tone: Tone,
    pub title: String,
    pub status: String,
    pub lines: Vec<String>,
    /// Held targets, each with one of its alerts.
    pub choices: Vec<(String, AlertId)>,
    /// How many a click on "more" starts.
    pub more: usize,
}

impl Digest {
    pub fn of(overview: &Overview, at_a_time: usize) -> Self {
        let Overview { storm, held } = overview;
        let sessions = format!("The first got sessions of their own: {}.", names(storm.worked_on.iter()));
        let (tone, status, rest) = match held.len() {
            0 => (Tone::Quiet, "nothing held back".into(), "The rest have resolved, or have been started.".into()),
            count => (
                Tone::NeedsYou,
                format!("{} held back", text::count(count, "more target")),
                format!(
                    "Nothing is done about the rest ({}) unless you start them: {}.",
                    text::count(overview.held_alerts(), "alert"),
                    names(held.iter().map(|held| &held.target))
                ),
            ),
        };
        Self {
            storm: storm.id.clone(),
            tone,
            title: format!("Storm: {} on many targets", overview.title()),
            status,
            lines: vec![sessions, rest],
            choices: held.iter().take(CHOICES).map(|held| (held.target.short(), held.first_alert.clone())).collect(),
            more: at_a_time.min(held.len()),
        }
    }
}

fn names<'a>(targets: impl ExactSizeIterator<Item = &'a Target>) -> String {
    let more =
        Some(targets.len().saturating_sub(NAMED)).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    targets.take(NAMED).map(Target::short).collect::<Vec<_>>().join(", ") + &more.unwrap_or_default()
}

/// Keeps one channel's digests in step with their storms.
pub struct Digests {
    channel: String,
    chat: Arc<dyn Chat>,
    engine: Arc<Engine>,
    follower: Follower,
}

impl Digests {
    pub async fn resume(channel: String, chat: Arc<dyn Chat>, engine: Arc<Engine>) -> store::Result<Self> {
        let follower = Follower::resume(engine.store.clone(), Log::Storms, format!("digests-{channel}")).await?;
        Ok(Self { channel, chat, engine, follower })
    }

    pub async fn step(&self) -> Result<(), ChatError> {
        let entries = self.follower.next(BATCH).await?;
        for id in entries.iter().map(|entry| &entry.name).collect::<std::collections::BTreeSet<_>>() {
            match self.bring_up_to_date(id).await {
                Err(error @ ChatError::Refused(_)) => {
                    Failure::Chat.count();
                    tracing::error!(channel = self.channel, "a storm's digest was not posted: {error}");
                }
                other => other?,
            }
        }
        self.follower.advance(&entries).await?;
        tokio::time::sleep(PACE).await;
        Ok(())
    }

    async fn bring_up_to_date(&self, id: &str) -> Result<(), ChatError> {
        let store = &*self.engine.store;
        let Some(storm) = STORMS.get(store, id).await?.filter(|storm| storm.channel.as_ref() == Some(&self.channel))
        else {
            return Ok(());
        };
        let (overview, mut posted) =
            (storms::overview(store, storm).await?, DIGESTS.get(store, id).await?.unwrap_or_default());
        let digest = Digest::of(&overview, self.engine.catalog().config.limits.storm.targets.get() as usize);
        let shown = serde_json::json!(digest);
        if posted.card == shown || (posted.message.is_none() && overview.held.is_empty()) {
            return Ok(());
        }
        let message = self.chat.show(posted.message.as_deref(), Message::Digest(&digest)).await?;
        (posted.addresses, posted.message, posted.card) = (vec![self.chat.address(&message)], Some(message), shown);
        Ok(DIGESTS.put(store, id, &posted).await?)
    }
}
