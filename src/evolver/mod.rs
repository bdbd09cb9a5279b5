//! Learns from finished journals, in the background. It only reads them, at its own position, so it holds no session up.

mod offer;
mod summary;
mod vectors;

use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;

pub use offer::{Offer, offer};
pub use summary::Summariser;
pub use vectors::Vectoriser;

use crate::{
    catalog::Catalog,
    loaded::InForce,
    memory::{self, Content, Kind, Learned, Memory},
    metrics::Failure,
    session::{Event, Record, Session, SessionId},
    store::{
        Entry, Follower, Log, Result, Sessions, Store, StoreError, index,
        memories::{LEARNED, Learning, Memories, UNSUMMARISED, Writer},
    },
};

const BATCH: usize = 1024;
/// So many of an alert's latest experiences on a target are tried for a repeat.
const MOST_COMPARED: usize = 20;

pub struct Evolver {
    store: Arc<dyn Store>,
    sessions: Arc<Sessions>,
    memories: Arc<Memories>,
    in_force: InForce,
    pub follower: Follower,
}

fn is_worth_a_look(entry: &Entry) -> bool {
    #[derive(Deserialize)]
    struct Tag {
        r#type: String,
    }
    entry.decode().is_ok_and(|tag: Tag| ["finished", "taught", "reopened"].contains(&tag.r#type.as_str()))
}

impl Evolver {
    pub async fn resume(
        store: Arc<dyn Store>,
        sessions: Arc<Sessions>,
        memories: Arc<Memories>,
        in_force: InForce,
    ) -> Result<Self> {
        let follower = Follower::resume(store.clone(), Log::Sessions, "evolver".into()).await?;
        Ok(Self { store, sessions, memories, in_force, follower })
    }

    pub async fn step(&self) -> Result<()> {
        let entries = self.follower.next(BATCH).await?;
        let (catalog, telling) =
            (self.in_force.catalog(), Vec::from_iter(entries.iter().filter(|entry| is_worth_a_look(entry)).cloned()));
        let ids = if catalog.config.memory.size > 0 { index::sessions_in(&telling) } else { Vec::new() };
        for id in &ids {
            match self.learn(id, &catalog).await {
                // Trying again would keep all later sessions from being learned.
                Err(error @ StoreError::Unreadable(_)) => {
                    Failure::Memory.count();
                    tracing::warn!(session = %id, "nothing was learned from it: {error}");
                }
                learned => learned?,
            }
        }
        if !ids.is_empty() {
            self.memories.writer().await?.trim_to(catalog.config.memory.size).await?;
        }
        self.follower.advance(&entries).await
    }

    /// Safe to repeat: a lesson replaces the one from the same episode.
    async fn learn(&self, id: &SessionId, catalog: &Catalog) -> Result<()> {
        let (store, writer) = (&*self.store, self.memories.writer().await?);
        let (sequences, journal): (Vec<_>, Vec<Record>) = self.sessions.read(id, 0).await?.into_iter().unzip();
        let before = LEARNED.get(store, id.as_str()).await?.unwrap_or_default();
        let Some(session) = Session::fold(id, &journal).filter(|_| sequences.last() > Some(&before.through)) else {
            return Ok(());
        };
        let mut now = Learning { episode: session.reopenings, ..before.clone() };
        let mut has_news = false;
        for learned in memory::lessons_of(id, &journal, before.episode, &catalog.redactor) {
            let Some(memory) = self.merged(learned.clone(), &before).await? else { continue };
            has_news |= memory.kind == Kind::Experience && memory.tally().times == 1;
            // This goes first, so that deleting the session finds all that it has taught.
            now.memories.retain(|(known, _)| *known != memory.id);
            now.memories.push((memory.id.clone(), learned.lesson.episode));
            LEARNED.put(store, id.as_str(), &Learning { memories: now.memories.clone(), ..before }).await?;
            writer.put(&memory).await?;
        }
        let has_just_ended = journal
            .iter()
            .zip(&sequences)
            .any(|(record, at)| *at > before.through && matches!(record.event, Event::Finished { .. }));
        let has_looked = session.conversation.rounds() > 0 && session.steps.all().len() > 0 && !session.only_reads();
        if catalog.config.memory.summaries && has_just_ended && has_looked && (has_news || session.task.is_some()) {
            UNSUMMARISED.put(store, id.as_str(), &Timestamp::now()).await?;
        }
        now.through = sequences.last().copied().unwrap_or_default();
        now.at = journal.last().map_or(now.at, |record| record.at);
        if now.memories.is_empty() { Ok(()) } else { LEARNED.put(store, id.as_str(), &now).await }
    }

    /// The memory with the lesson in it; or `None` if that changes nothing.
    async fn merged(&self, Learned { memory: blank, lesson }: Learned, before: &Learning) -> Result<Option<Memory>> {
        let known = match &lesson.content {
            Content::Experience(new) => {
                let ids = self.memories.look(|index| {
                    index.about(Kind::Experience, &blank.subject, Some(&blank.target), &|_, _| true, MOST_COMPARED)
                });
                let others = self.memories.get_all(&ids.await?).await?;
                let has_it = |other: &&Memory| {
                    other.experiences().any(|(known, old)| known.is_from(&lesson) && old.situation == new.situation)
                };
                others.iter().find(has_it).or_else(|| others.iter().find(|other| other.is_repeated_by(new))).cloned()
            }
            Content::Fact(_) | Content::Run(_) => None,
        };
        let known = match known {
            Some(known) => Some(known),
            None => self.memories.get_or_replace(&blank.id).await?,
        };
        let id = known.as_ref().map_or(&blank.id, |known| &known.id);
        // It was learned, and has since been forgotten or crowded out. A person may always say it again.
        let is_gone = before.memories.contains(&(id.clone(), lesson.episode))
            && known.as_ref().is_none_or(|known| known.lessons.iter().all(|other| !other.is_from(&lesson)))
            && lesson.at <= before.at;
        let never_worked = known.is_none() && lesson.run().is_some_and(|run| run.failure.is_some());
        let mut memory = known.clone().unwrap_or(blank);
        memory.learn(lesson);
        Ok(Some(memory).filter(|memory| !is_gone && !never_worked && Some(memory) != known.as_ref()))
    }
}

/// Adds a lesson that has no part in the evolver's reading of the journal.
pub async fn add(writer: &Writer<'_>, memories: &Memories, blank: Memory, lesson: memory::Lesson) -> Result<Memory> {
    let mut memory = memories.get_or_replace(&blank.id).await?.unwrap_or(blank);
    memory.learn(lesson);
    writer.put(&memory).await.map(|()| memory)
}
