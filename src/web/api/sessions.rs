//! Sessions: listing and reading them; and tasks, follow-ups, cancelling and deleting.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    http::header,
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Answer, Done, Id, List, ListQuery, Params, Payload};
use crate::{
    alert::Target,
    chat::{self, Card},
    engine::{MAX_WORDS, NewTask, Planning, Subject},
    session::{Event, Record, Session, SessionId, Steer, Usage},
    store::{
        OUTPUTS, Output,
        index::{self, Filter, Summary},
    },
    web::{
        ApiError, App, Shared,
        auth::Person,
        markdown,
        timeline::{Frame, Timeline},
    },
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SessionDetail {
    #[serde(flatten)]
    pub summary: Summary,
    /// The name in the config of the model at work.
    pub model: Option<String>,
    pub rounds: usize,
    /// With that of its sub-agents.
    pub usage: Usage,
    /// What chat shows.
    pub card: Card,
    /// Its journal.
    #[schemars(with = "Vec<serde_json::Map<String, Value>>")]
    pub events: Vec<Record>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskRequest {
    /// Such as `host/web-1` or `pod/shop/web-0`.
    pub target: Option<Target>,
    /// Of that pod.
    pub container: Option<String>,
    /// In place of `target`: a sub-agent reads each of these, and a lead merges their reports.
    pub team: Option<Vec<Target>>,
    pub plan: Option<Planning>,
    pub query: Words,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FollowUp {
    pub plan: Option<Planning>,
    pub query: Words,
}

#[derive(Deserialize, JsonSchema)]
pub struct AtPause {
    /// That of the `plan_pause` frame which is answered. If the plan has gone on since, nothing is done.
    pause: Option<u32>,
}

/// What a person asks. It is refused if it is too long, since half of an instruction may mean something else.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("minLength" = 1, "maxLength" = MAX_WORDS))]
pub struct Words(pub String);

impl TryFrom<String> for Words {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.chars().count() {
            _ if text.trim().is_empty() => Err("`query` is empty".into()),
            ..=MAX_WORDS => Ok(Self(text)),
            length => Err(format!("`query` has {length} characters, and may have {MAX_WORDS}")),
        }
    }
}

pub(in crate::web) async fn list(
    State(app): Shared,
    person: Person,
    Params(query): Params<ListQuery>,
    Params(filter): Params<Filter>,
) -> Answer<List<Summary>> {
    let (page, sees) = (query.page()?, |target: &Target| person.sees(target));
    app.engine.settled().await;
    let found = index::list(&*app.engine.store, &filter, person.is_confined().then_some(&sees), &page).await?;
    Ok(Json(List::of(found, &page)))
}

/// Of a session that the person may see.
async fn journal(app: &App, person: &Person, id: &SessionId) -> Result<Vec<Record>, ApiError> {
    app.engine.session_for(id, person.name()).await?;
    Ok(app.engine.sessions.journal(id).await?)
}

fn gone(id: &SessionId) -> ApiError {
    ApiError::not_found(format!("There is no session {id}."))
}

pub(in crate::web) async fn replay(
    app: &App,
    person: &Person,
    id: &SessionId,
) -> Result<(Session, Vec<Frame>), ApiError> {
    let mut timeline = Timeline::new(id);
    let frames = timeline.advance(&journal(app, person, id).await?, &person.catalog);
    Ok((timeline.into_session().ok_or_else(|| gone(id))?, frames))
}

pub(super) async fn one(State(app): Shared, person: Person, Id(id): Id<SessionId>) -> Answer<SessionDetail> {
    let mut events = journal(&app, &person, &id).await?;
    let session = Session::fold(&id, &events).ok_or_else(|| gone(&id))?;
    // The provider's own form of a turn is kept for replay alone, and has not been through redaction.
    for record in &mut events {
        if let Event::ModelAnswered { turn, .. } = &mut record.event {
            turn.raw = Value::Null;
            turn.calls.iter_mut().for_each(|call| person.catalog.redactor.redact_in_place(&mut call.arguments));
        }
    }
    Ok(Json(SessionDetail {
        summary: Summary::of(&session),
        model: session.model().map(Into::into),
        rounds: session.conversation.rounds(),
        usage: session.spent(),
        card: Card::of(&session, &person.catalog.config),
        events,
    }))
}

pub(super) async fn timeline(State(app): Shared, person: Person, Id(id): Id<SessionId>) -> Answer<Vec<Frame>> {
    Ok(Json(replay(&app, &person, &id).await?.1))
}

pub(super) async fn export(State(app): Shared, person: Person, Id(id): Id<SessionId>) -> Result<Response, ApiError> {
    let (session, frames) = replay(&app, &person, &id).await?;
    let headers = [
        (header::CONTENT_TYPE, "text/markdown; charset=utf-8".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"stanch-{id}.md\"")),
    ];
    Ok((headers, markdown::of(&session, &frames, &person.catalog.config)).into_response())
}

pub(super) async fn chart(
    State(app): Shared,
    person: Person,
    Id((id, number)): Id<(SessionId, usize)>,
) -> Result<Response, ApiError> {
    let drawn = |record: Record| if let Event::Charted { chart } = record.event { chart } else { None };
    let chart = journal(&app, &person, &id).await?.into_iter().filter_map(drawn).nth(number);
    let chart = chart.ok_or_else(|| ApiError::not_found("there is no such chart"))?;
    let png = tokio::task::spawn_blocking(move || chat::png(&chart)).await.map_err(ApiError::internal)?;
    Ok(([(header::CONTENT_TYPE, "image/png")], png.map_err(ApiError::internal)?).into_response())
}

pub(in crate::web) async fn output(State(app): Shared, person: Person, Id(key): Id<String>) -> Answer<Output> {
    let missing = || ApiError::not_found("there is no such output");
    let session = key.split('-').next().and_then(|id| id.parse().ok()).ok_or_else(missing)?;
    app.engine.session_for(&session, person.name()).await?;
    OUTPUTS.get(&*app.engine.store, &key).await?.map(Json).ok_or_else(missing)
}

fn summary(session: Arc<Session>) -> Json<Summary> {
    Json(Summary::of(&session))
}

pub(super) async fn start(State(app): Shared, person: Person, Payload(task): Payload<TaskRequest>) -> Answer<Summary> {
    let on = match (task.target, task.team) {
        (Some(target), None) => Subject::One { target, container: task.container, planning: task.plan },
        (None, Some(team)) if task.plan.is_none() && task.container.is_none() => Subject::Team(team),
        _ => return Err(ApiError::bad_request("give either `target`, or `team` with no `plan` or `container`")),
    };
    Ok(summary(app.engine.start_task(person.name(), NewTask { on, text: task.query.0 }).await?))
}

pub(super) async fn follow_up(
    State(app): Shared,
    person: Person,
    Id(id): Id<SessionId>,
    Payload(more): Payload<FollowUp>,
) -> Answer<Summary> {
    Ok(summary(app.engine.follow_up(&id, person.name(), &more.query.0, more.plan).await?))
}

pub(super) async fn steer(
    State(app): Shared,
    person: Person,
    Id(id): Id<SessionId>,
    Params(AtPause { pause }): Params<AtPause>,
    Payload(steer): Payload<Steer>,
) -> Answer<Summary> {
    Ok(summary(app.engine.steer(&id, person.name(), pause, steer).await?))
}

pub(super) async fn cancel(State(app): Shared, person: Person, Id(id): Id<SessionId>) -> Answer<Summary> {
    Ok(summary(app.engine.cancel(&id, person.name()).await?))
}

pub(super) async fn delete(State(app): Shared, person: Person, Id(id): Id<SessionId>) -> Answer<Done> {
    app.engine.delete(&id, person.name()).await?;
    Ok(Json(Done {}))
}
