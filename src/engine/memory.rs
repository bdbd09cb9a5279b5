//! What people do to memory: teach it, search it, correct it, and ask past it.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Engine, control::Result};
use crate::{
    alert::Target,
    catalog::Role,
    evolver,
    memory::{Content, Correction, Fact, Kind, Lesson, Memory, Query},
    session::{Event, MemoryId, Refusal, Session, SessionId, Teaching},
    store::{
        self, Log,
        audit::{About, Action, Record},
    },
    text,
    tools::Lookup,
};

const SHORTEST_PREFIX: usize = 4;

/// What narrows a list or a search.
pub struct Among<'a> {
    pub kind: Option<Kind>,
    pub target: Option<&'a Target>,
}

impl Engine {
    /// Waits briefly for what has ended to be learned.
    pub async fn learned(&self) {
        store::caught_up(&*self.store, Log::Sessions, &self.learned, store::BRIEFLY).await;
    }

    /// `message` is its id in a chat, so that a redelivery counts once.
    pub async fn teach(
        &self,
        id: &SessionId,
        person: &str,
        teaching: Teaching,
        message: Option<&str>,
    ) -> Result<Arc<Session>> {
        self.require_memory(person).await?;
        let session = self.session_for(id, person).await?;
        let teaching = match teaching {
            Teaching::Right => Teaching::Right,
            Teaching::Wrong { cause } => Teaching::Wrong { cause: self.words(cause.as_deref()) },
            Teaching::Remember { text } => Teaching::Remember { text: self.fit_to_keep(&text)? },
        };
        let message = message.map_or_else(|| format!("{:x}", fastrand::u64(..)), Into::into);
        let event =
            |session: &Session, _| session.teach(person, &teaching, &message).map_err(Some)?.ok_or(None::<Refusal>);
        match self.sessions.try_update(id, event).await? {
            Some(Ok(session)) => Ok(session),
            Some(Err(Some(refusal))) => Err(refusal.into()),
            Some(Err(None)) | None => Ok(session),
        }
    }

    /// Calls a known fix off, without holding that against it, and has the model look.
    pub async fn investigate(&self, id: &SessionId, person: &str) -> Result<Arc<Session>> {
        self.require(person, Role::Operator, "ask for an investigation").await?;
        self.session_for(id, person).await?;
        let event = |session: &Session, _| match session.can_be_investigated() {
            true => Ok(Event::InvestigationAsked { by: person.into() }),
            false => Err(Refusal::NotNow(
                "No fix from memory waits here for a model to look past. Ask a follow-up instead.".into(),
            )),
        };
        Ok(self.sessions.try_update(id, event).await?.unwrap_or(Err(Refusal::NotFound))?)
    }

    /// With no target, it holds everywhere.
    pub async fn remember(&self, person: &str, target: Option<Target>, words: &str) -> Result<Memory> {
        self.require_memory(person).await?;
        let (loaded, text) = (self.in_force.get(), self.fit_to_keep(words)?);
        if target.is_none() && loaded.catalog.config.is_confined(person) {
            return Err(
                Refusal::NotNow("You may see only some targets, so give the one that this is about.".into()).into()
            );
        }
        let target = target.unwrap_or(Target::None);
        self.require_target(person, &target, "add to memory").await?;
        let target = loaded.tools.session_target(&loaded.catalog, target, Lookup::Thorough).await;
        let blank = Memory::for_a_persons_fact(&target, &text);
        let fact = Fact { text, by: Some(person.into()), context: String::new() };
        let lesson = Lesson { at: Timestamp::now(), session: None, episode: 0, content: Content::Fact(fact) };
        let writer = self.memories.writer().await?;
        let memory = evolver::add(&writer, &self.memories, blank, lesson).await?;
        writer.trim_to(loaded.catalog.config.memory.size).await?;
        self.audit_memory(Action::Taught, person, &memory, "added").await.map(|()| memory)
    }

    /// A procedure that has been corrected is only a note: no command can be put into memory this way.
    pub async fn correct(&self, id: &str, person: &str, words: &str) -> Result<Memory> {
        let (text, writer) = (self.fit_to_keep(words)?, self.memories.writer().await?);
        let mut memory = self.memory_to_change(id, person).await?;
        memory.correction = Some(Correction { by: person.into(), at: Timestamp::now(), text });
        writer.put(&memory).await?;
        self.audit_memory(Action::Taught, person, &memory, "corrected").await.map(|()| memory)
    }

    pub async fn forget(&self, id: &str, person: &str) -> Result<Memory> {
        let writer = self.memories.writer().await?;
        let memory = self.memory_to_change(id, person).await?;
        writer.forget(&memory.id).await?;
        self.audit_memory(Action::Deleted, person, &memory, "forgot").await.map(|()| memory)
    }

    /// By its id, or the start of that. One that the person may not see does not exist for them.
    pub async fn memory_for(&self, id: &str, person: &str) -> Result<Memory> {
        let (config, id) = (&self.catalog().config, id.trim().to_lowercase());
        let mut fitting =
            if id.len() < SHORTEST_PREFIX { Vec::new() } else { self.memories.starting_with(&id).await? };
        fitting.retain(|memory| memory.is_general || config.sees(person, &memory.target));
        if fitting.len() > 1 {
            let ids = text::listed(fitting.iter().map(|memory| &memory.id));
            return Err(Refusal::NotNow(format!("Several memories' ids start with {id}: {ids}.")).into());
        }
        Ok(fitting.pop().ok_or_else(|| Refusal::Unknown(format!("There is no memory {}.", text::clip(&id, 40))))?)
    }

    /// The closest first, and none that is not close.
    pub async fn search_memory(
        &self,
        person: &str,
        words: &str,
        among: &Among<'_>,
        most: usize,
    ) -> Result<Vec<Memory>> {
        let (loaded, words) = (self.in_force.get(), self.words(Some(words)).unwrap_or_default());
        let vector = loaded.vector_for(&words, &self.memories).await;
        let query = Query {
            text: &words,
            vector: vector.as_ref().map(|(vector, close)| (vector, *close)),
            target: None,
            is_a_persons: true,
            now: Timestamp::now(),
        };
        let hits = self.memories.look(|index| index.search(&query, &self.wanted(person, among), most)).await?;
        Ok(self.memories.get_all(&Vec::from_iter(hits.into_iter().map(|hit| hit.id))).await?)
    }

    /// The latest first; and how many there are in all.
    pub async fn list_memory(
        &self,
        person: &str,
        among: &Among<'_>,
        after: Option<(Timestamp, &MemoryId)>,
        most: usize,
    ) -> Result<(Vec<Memory>, usize)> {
        let (ids, count) = self.memories.look(|index| index.newest(&self.wanted(person, among), after, most)).await?;
        Ok((self.memories.get_all(&ids).await?, count))
    }

    fn wanted<'a>(&self, person: &'a str, among: &'a Among) -> impl Fn(Kind, Option<&Target>) -> bool + use<'a> {
        let catalog = self.catalog();
        move |kind, target| {
            among.kind.is_none_or(|wanted| wanted == kind)
                && target.is_none_or(|target| {
                    catalog.config.sees(person, target) && among.target.is_none_or(|wanted| wanted == target)
                })
        }
    }

    async fn memory_to_change(&self, id: &str, person: &str) -> Result<Memory> {
        self.require(person, Role::Operator, "change memory").await?;
        let memory = self.memory_for(id, person).await?;
        match self.catalog().config.sees(person, &memory.target) {
            true => Ok(memory),
            false => Err(self.refuse(person, "change memory", None, Refusal::Confined(person.into())).await),
        }
    }

    async fn require_memory(&self, person: &str) -> Result<()> {
        self.require(person, Role::Operator, "teach stanch").await?;
        match self.catalog().config.memory.size {
            0 => Err(Refusal::NotNow("Memory is turned off (`memory.size`).".into()).into()),
            _ => Ok(()),
        }
    }

    /// Half of a fact may mean something else, so one that is too long is refused.
    fn fit_to_keep(&self, words: &str) -> Result<String> {
        match self.words(Some(words)).map(|words| text::one_line(&words)) {
            None => Err(Refusal::NotNow("Say what is to be remembered.".into()).into()),
            Some(words) if words.chars().count() > Memory::MOST_CHARS => {
                Err(Refusal::NotNow(format!("A memory may have {} characters.", Memory::MOST_CHARS)).into())
            }
            Some(words) => Ok(words),
        }
    }

    /// Its words are left out, so that forgetting them is final.
    async fn audit_memory(&self, action: Action, person: &str, memory: &Memory, verb: &str) -> Result<()> {
        let about = About { target: Some(memory.target.clone()), ..About::default() };
        Ok(Record::now(action, person, about, &format!("{verb} the memory {}", memory.id)).write(&*self.store).await?)
    }
}
