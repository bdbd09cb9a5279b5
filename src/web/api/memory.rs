//! Memory: listing, searching and changing it; and what people say of a session.

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Id, List, ListQuery, Params, Payload};
use crate::{
    alert::Target,
    engine::Among,
    evolver::{self, Offer},
    memory::{Kind, Memory},
    session::{MemoryId, SessionId, Teaching},
    store::index::Summary,
    web::{ApiError, Shared, auth::Person, markdown},
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Memory")]
pub struct Remembered {
    pub id: MemoryId,
    pub kind: Kind,
    /// `null` for a fact that holds everywhere.
    pub target: Option<Target>,
    /// An alert's name, or a fact's topic.
    pub subject: String,
    pub text: String,
    /// The fact that this one took the place of.
    pub replaced: Option<String>,
    /// The person whose word it holds. With none, it was inferred.
    pub by: Option<String>,
    pub times: u32,
    /// Of a procedure.
    pub successes: u32,
    pub failures: u32,
    #[schemars(with = "String")]
    pub last_at: Timestamp,
    /// The latest that it came from, the latest first.
    pub sessions: Vec<SessionId>,
    /// It has earned a playbook and a rule.
    pub has_an_offer: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct MemoryFilter {
    /// Search for this. The closest come first, on one page.
    pub q: Option<String>,
    pub kind: Option<Kind>,
    pub target: Option<Target>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewFact {
    /// With none, it holds everywhere.
    pub target: Option<String>,
    pub text: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewText {
    pub text: String,
}

impl Remembered {
    fn of(memory: &Memory, person: &Person) -> Self {
        let (tally, sessions) =
            (memory.tally(), memory.lessons.iter().rev().filter_map(|lesson| lesson.session.clone()));
        Self {
            id: memory.id.clone(),
            kind: memory.kind,
            target: (!memory.is_general).then(|| memory.target.clone()),
            subject: memory.subject.clone(),
            text: person.catalog.redactor.redact(&memory.text()).into(),
            replaced: memory.replaced().map(|text| person.catalog.redactor.redact(text).into()),
            by: memory.teacher().map(Into::into),
            times: tally.times,
            successes: tally.successes,
            failures: tally.failures,
            last_at: memory.last_at(),
            sessions: indexmap::IndexSet::<_>::from_iter(sessions).into_iter().collect(),
            has_an_offer: memory.earns_an_offer(None),
        }
    }

    /// For people.
    pub fn place(&self) -> String {
        self.target.as_ref().map_or("everywhere".into(), Target::short)
    }
}

pub(in crate::web) async fn list(
    State(app): Shared,
    person: Person,
    Params(query): Params<ListQuery>,
    Params(filter): Params<MemoryFilter>,
) -> Answer<List<Remembered>> {
    let (page, among) = (query.page()?, Among { kind: filter.kind, target: filter.target.as_ref() });
    let views = |memories: &[Memory]| memories.iter().map(|memory| Remembered::of(memory, &person)).collect();
    app.engine.learned().await;
    if let Some(words) = filter.q.as_deref().filter(|words| !words.trim().is_empty()) {
        return Ok(Json(List::whole(views(
            &app.engine.search_memory(person.name(), words, &among, page.limit - 1).await?,
        ))));
    }
    let cursor = |after: &str| {
        after.split_once('~').and_then(|(at, id)| Some((at.parse().ok()?, MemoryId::from(id.to_owned()))))
    };
    let after = page
        .after
        .as_deref()
        .map(|after| cursor(after).ok_or_else(|| ApiError::bad_request("`after` is no page's `next`")))
        .transpose()?;
    let (mut memories, total) =
        app.engine.list_memory(person.name(), &among, after.as_ref().map(|(at, id)| (*at, id)), page.limit).await?;
    let has_more = memories.len() == page.limit && memories.pop().is_some();
    let next = memories.last().filter(|_| has_more).map(|last| format!("{}~{}", last.last_at(), last.id));
    Ok(Json(List { total: total as u64, items: views(&memories), next, partial: false }))
}

pub(super) async fn export(
    State(app): Shared,
    person: Person,
    Params(filter): Params<MemoryFilter>,
) -> Result<Response, ApiError> {
    let among = Among { kind: filter.kind, target: filter.target.as_ref() };
    app.engine.learned().await;
    let memories = match &filter.q {
        Some(words) => app.engine.search_memory(person.name(), words, &among, super::MAX_LIMIT).await?,
        None => app.engine.list_memory(person.name(), &among, None, usize::MAX).await?.0,
    };
    let headers = [
        (header::CONTENT_TYPE, "text/markdown; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"stanch-memory.md\""),
    ];
    Ok((headers, markdown::of_memory(memories.iter().map(|memory| Remembered::of(memory, &person)).collect()))
        .into_response())
}

pub(in crate::web) async fn one(State(app): Shared, person: Person, Id(id): Id<String>) -> Answer<Remembered> {
    Ok(Json(Remembered::of(&app.engine.memory_for(&id, person.name()).await?, &person)))
}

pub(super) async fn add(State(app): Shared, person: Person, Payload(fact): Payload<NewFact>) -> Answer<Remembered> {
    let target = fact
        .target
        .as_deref()
        .map(|target| Target::from_short(target.trim()))
        .transpose()
        .map_err(ApiError::bad_request)?;
    Ok(Json(Remembered::of(&app.engine.remember(person.name(), target, &fact.text).await?, &person)))
}

pub(super) async fn correct(
    State(app): Shared,
    person: Person,
    Id(id): Id<String>,
    Payload(new): Payload<NewText>,
) -> Answer<Remembered> {
    Ok(Json(Remembered::of(&app.engine.correct(&id, person.name(), &new.text).await?, &person)))
}

pub(super) async fn forget(State(app): Shared, person: Person, Id(id): Id<String>) -> Answer<Remembered> {
    Ok(Json(Remembered::of(&app.engine.forget(&id, person.name()).await?, &person)))
}

pub(in crate::web) async fn offer(State(app): Shared, person: Person, Id(id): Id<String>) -> Answer<Offer> {
    let engine = &app.engine;
    engine.learned().await;
    let memory = engine.memory_for(&id, person.name()).await?;
    let offer = evolver::offer(&memory, &person.catalog, &*engine.store, &engine.sessions).await?;
    let none = |why: String| {
        ApiError::new(
            StatusCode::CONFLICT,
            format!("The memory {} has no offer: {}.", memory.id, person.catalog.redactor.redact(&why)),
        )
    };
    offer.map(Json).map_err(none)
}

pub(super) async fn teach(
    State(app): Shared,
    person: Person,
    Id(id): Id<SessionId>,
    Payload(teaching): Payload<Teaching>,
) -> Answer<Summary> {
    Ok(Json(Summary::of(&*app.engine.teach(&id, person.name(), teaching, None).await?)))
}

pub(super) async fn investigate(State(app): Shared, person: Person, Id(id): Id<SessionId>) -> Answer<Summary> {
    Ok(Json(Summary::of(&*app.engine.investigate(&id, person.name()).await?)))
}
