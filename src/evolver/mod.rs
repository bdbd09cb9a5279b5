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
    memory::{self, Content, Kind, Learned, Lesson, Memory, Run},
    metrics::Failure,
    session::{Event, MemoryId, Record, Session, SessionId},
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
        let before = Learning::of(id, store).await?;
        let Some(session) = Session::fold(id, &journal).filter(|_| sequences.last() > Some(&before.through)) else {
            return Ok(());
        };
        let mut now = Learning { episode: session.reopenings, ..before.clone() };
        let mut has_news = false;
        for learned in memory::lessons_of(id, &journal, before.episode, &catalog.redactor) {
            for (memory, slot) in self.with_lesson(&learned, &before).await? {
                has_news |= memory.kind == Kind::Experience && memory.tally().times == 1;
                // This goes first, so that deleting the session finds all that it has taught.
                now.note(&memory.id, &slot, learned.lesson.episode);
                LEARNED.put(store, id.as_str(), &Learning { given: now.given.clone(), ..before }).await?;
                writer.put(&memory).await?;
            }
        }
        let has_just_ended = journal
            .iter()
            .zip(&sequences)
            .any(|(record, at)| *at > before.through && matches!(record.event, Event::Finished { .. }));
        let has_looked = session.conversation.rounds() > 0 && session.steps.all().len() > 0 && !session.only_reads();
        if catalog.config.memory.summaries && has_just_ended && has_looked && (has_news || session.task.is_some()) {
            UNSUMMARISED.put(store, id.as_str(), &Timestamp::now()).await?;
        }
        now.all_are_written();
        now.through = sequences.last().copied().unwrap_or_default();
        now.at = journal.last().map_or(now.at, |record| record.at);
        if now.given.is_empty() { Ok(()) } else { LEARNED.put(store, id.as_str(), &now).await }
    }

    /// The memories that a lesson changes, as it leaves them; each with the slot that it fills there.
    async fn with_lesson(&self, learned: &Learned, before: &Learning) -> Result<Vec<(Memory, String)>> {
        let Learned { memory: blank, lesson, slot } = learned;
        let homes = match &lesson.content {
            Content::Experience(new) if before.given_to(slot, lesson.episode).is_none() => {
                let repeated = self.neighbours(blank).await?.into_iter().find(|other| other.is_repeated_by(new));
                vec![(repeated.map_or(blank.id.clone(), |memory| memory.id), slot.clone())]
            }
            // A failure or a correction counts against the same fix whatever the signs were.
            Content::Run(run) => {
                let is_the_same =
                    |old: &Run| old.situation == run.situation && old.recipe.fix_key() == run.recipe.fix_key();
                let has_it = |other: &Memory| other.lessons.iter().filter_map(Lesson::run).any(is_the_same);
                let mut same = self.neighbours(blank).await?.into_iter().filter(has_it);
                let home = before.given_to(slot, lesson.episode).map(|given| given.memory.clone());
                if run.failure.is_some() {
                    // One that never worked is no procedure.
                    let home = home.unwrap_or(blank.id.clone());
                    let slot_in = |id: &MemoryId| if *id == home { slot.clone() } else { id.to_string() };
                    same.map(|other| (other.id.clone(), slot_in(&other.id))).collect()
                } else {
                    let corrected = same.find(|other| other.correction.is_some()).map(|other| other.id);
                    vec![(home.or(corrected).unwrap_or(blank.id.clone()), slot.clone())]
                }
            }
            _ => vec![(
                before.given_to(slot, lesson.episode).map_or(&blank.id, |given| &given.memory).clone(),
                slot.clone(),
            )],
        };
        let mut changed = Vec::new();
        for (id, slot) in homes {
            let known = self.memories.get_or_replace(&id).await?;
            let mut memory = known.clone().unwrap_or_else(|| Memory { id, ..blank.clone() });
            // It has been forgotten or crowded out since it was learned, and only a person's new word brings it back.
            if before.given_to(&slot, lesson.episode).is_some_and(|given| given.is_written)
                && memory.lessons.iter().all(|other| !other.is_from(lesson))
            {
                let is_a_failure = lesson.run().is_some_and(|run| run.failure.is_some() && lesson.at > before.at);
                let is_newly_judged = known.is_some() && lesson.judged_at().is_some_and(|at| at > before.at);
                if !is_a_failure && !is_newly_judged && lesson.corrected_at().is_none_or(|at| at <= before.at) {
                    continue;
                }
                memory.uncount(1);
            }
            let (mut lesson, own) = (lesson.clone(), memory.lessons.iter().rev().find_map(Lesson::run));
            if let (Content::Run(run), Some(own)) = (&mut lesson.content, own.filter(|_| memory.id != blank.id)) {
                // It stays a procedure for its own cause.
                run.recipe = own.recipe.clone();
            }
            memory.learn(lesson);
            changed.extend((known.as_ref() != Some(&memory)).then_some((memory, slot)));
        }
        Ok(changed)
    }

    /// The latest of its kind, for the same alert on the same target.
    async fn neighbours(&self, of: &Memory) -> Result<Vec<Memory>> {
        let ids = self
            .memories
            .look(|index| index.about(of.kind, &of.subject, Some(&of.target), &|_, _| true, MOST_COMPARED));
        self.memories.get_all(&ids.await?).await
    }
}

/// Adds a lesson that has no part in the evolver's reading of the journal.
pub async fn add(writer: &Writer<'_>, memories: &Memories, blank: Memory, lesson: Lesson) -> Result<Memory> {
    let mut memory = memories.get_or_replace(&blank.id).await?.unwrap_or(blank);
    memory.learn(lesson);
    writer.put(&memory).await.map(|()| memory)
}
