//! What to say about a session, written once; and the adapters that carry it.
//!
//! Chat only reads the journal, at its own position. An outage delays messages and stops nothing else.

mod card;
mod delivery;
mod notes;
mod posted;
mod replies;
mod slack;

use std::{collections::HashSet, sync::Arc};

use tokio::task::JoinSet;

pub use card::{Ask, Card, Row, Tone, outcome_words};
pub use notes::{Note, replay};

use crate::{engine::Engine, store::Result};

/// Serves every configured channel until the set is dropped.
pub async fn start(engine: &Arc<Engine>) -> Result<JoinSet<()>> {
    let (mut tasks, mut apps) = (JoinSet::new(), HashSet::new());
    for (name, channel) in &engine.catalog.config.channels {
        let slack = Arc::new(slack::Slack::new(channel.slack.clone(), engine.catalog.clone()));
        // Slack sends a click to any one of an app's sockets, so one serves all its channels.
        if apps.insert(channel.slack.app_token.expose()) {
            tasks.spawn(slack::listen(slack.clone(), engine.clone()));
        }
        tasks.spawn(delivery::Delivery::resume(name.clone(), slack, engine.clone()).await?.run());
    }
    Ok(tasks)
}
