//! What to say about a session or a storm, written once; and the adapters that carry it.
//!
//! Chat only reads the journals, at its own position. An outage delays messages and stops nothing else.

mod card;
mod delivery;
mod digest;
mod notes;
mod picture;
mod progress;
mod replies;
mod slack;

use std::{collections::HashSet, sync::Arc, time::Duration};

use indexmap::IndexMap;
use tokio::task::JoinSet;

pub use card::{Ask, Card, Row, Tone, outcome_words};
pub use notes::{Note, notes, replay};
pub use picture::png;
pub use progress::place;

use self::{
    delivery::{Chat, ChatError, Delivery},
    digest::Digests,
};
use crate::{catalog::config::Channel, engine::Engine, metrics::Failure};

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Serves every channel of the config in force, until it is dropped.
pub async fn serve(engine: Arc<Engine>) {
    engine.in_force.clone().keep_serving(|config| &config.channels, |channels| serve_channels(channels, &engine)).await;
}

async fn serve_channels(channels: IndexMap<String, Channel>, engine: &Arc<Engine>) {
    let (mut tasks, mut apps) = (JoinSet::new(), HashSet::new());
    for (name, channel) in &channels {
        let slack = Arc::new(slack::Slack::new(channel.slack.clone(), engine.in_force.clone()));
        // Slack sends a click to any one of an app's sockets, so one serves all its channels.
        if apps.insert(channel.slack.app_token.expose()) {
            tasks.spawn(slack::listen(slack.clone(), engine.clone()));
        }
        tasks.spawn(deliver(name.clone(), slack, engine.clone()));
    }
    tasks.join_all().await;
}

async fn deliver(channel: String, chat: Arc<dyn Chat>, engine: Arc<Engine>) {
    let resume = || async {
        let sessions = Delivery::resume(channel.clone(), chat.clone(), engine.clone()).await?;
        Ok((sessions, Digests::resume(channel.clone(), chat.clone(), engine.clone()).await?))
    };
    let (sessions, digests) = persist(&channel, resume).await;
    let sessions = async {
        loop {
            persist(&channel, || sessions.step()).await;
        }
    };
    let digests = async {
        loop {
            persist(&channel, || digests.step()).await;
        }
    };
    tokio::join!(sessions, digests);
}

/// Tries until it works.
async fn persist<T, F: Future<Output = Result<T, ChatError>>>(channel: &str, attempt: impl Fn() -> F) -> T {
    let mut pause = Duration::ZERO;
    loop {
        pause = match attempt().await {
            Ok(value) => return value,
            Err(ChatError::RateLimited(wait)) => wait.min(10 * LONGEST_PAUSE),
            Err(error) => {
                Failure::Chat.count();
                tracing::warn!(channel, "cannot post, and will try again: {error}");
                (pause * 2).clamp(Duration::from_millis(500), LONGEST_PAUSE)
            }
        };
        tokio::time::sleep(pause).await;
    }
}
