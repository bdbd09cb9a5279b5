//! The REST routes, and the shapes that they answer with.

use axum::{
    Json,
    body::Body,
    extract::{
        Path, Query, State,
        rejection::{PathRejection, QueryRejection},
    },
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ApiError, App, Shared, auth::Person, intake::read_body};
use crate::{
    alert::Target,
    chat::Card,
    period::Period,
    session::{self, ApprovalId, Change, Decision, Event, Record, Session, SessionId, Usage},
    store::{
        OUTPUTS, Output, Page,
        alerts::{ALERTS, AlertRecord},
        index::{self, Summary},
        pauses,
    },
};

const DEFAULT_LIMIT: usize = 50;
pub const MAX_LIMIT: usize = 1000;
const MAX_BODY_BYTES: usize = 64 << 10;

pub(super) type Answer<T> = Result<Json<T>, ApiError>;

#[derive(Debug, Serialize, Deserialize)]
pub struct List<T> {
    pub total: u64,
    pub items: Vec<T>,
    /// Pass it as `?after=` for the next page.
    pub next: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ListQuery {
    pub limit: Option<usize>,
    pub after: Option<String>,
    pub state: Option<session::State>,
}

impl ListQuery {
    /// One more than was asked for, to learn whether there is a next page.
    pub(super) fn page(&self) -> Result<Page, ApiError> {
        match self.limit.unwrap_or(DEFAULT_LIMIT) {
            limit @ 1..=MAX_LIMIT => Ok(Page { after: self.after.clone(), descending: true, limit: limit + 1 }),
            _ => Err(ApiError::bad_request(format!("`limit` must be from 1 to {MAX_LIMIT}"))),
        }
    }
}

impl<T> List<T> {
    pub(super) fn of(total: u64, mut items: Vec<T>, page: &Page, key: impl Fn(&T) -> String) -> Self {
        let more = items.len() == page.limit && items.pop().is_some();
        Self { total, next: items.last().filter(|_| more).map(key), items }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SessionDetail {
    #[serde(flatten)]
    pub summary: Summary,
    /// The name in the config of the model at work.
    pub model: Option<String>,
    pub rounds: usize,
    pub usage: Usage,
    /// What chat shows.
    pub card: Card,
    pub events: Vec<Record>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Approval {
    pub id: ApprovalId,
    pub session: SessionId,
    pub target: Target,
    pub command: String,
    pub verify: Option<String>,
    pub undo: Option<String>,
    pub settle: Period,
    /// Of an action: each field, before and after.
    pub preview: Vec<String>,
    pub warnings: Vec<String>,
    pub reason: String,
    pub approved_by: Vec<String>,
    /// How many more people must approve.
    pub needs: usize,
    pub expires_at: Timestamp,
    /// The pause that would hold it.
    pub paused: Option<String>,
}

impl Approval {
    async fn of(app: &App, session: &Session, change: &Change) -> Result<Self, ApiError> {
        let plan = &change.proposal.plan;
        Ok(Self {
            id: session.approval_id(change),
            session: session.id.clone(),
            target: session.target.clone(),
            command: plan.command.to_string(),
            verify: plan.verify.as_ref().map(ToString::to_string),
            undo: plan.undo.as_ref().map(ToString::to_string),
            settle: plan.settle,
            preview: plan.preview.clone(),
            warnings: plan.warnings.clone(),
            reason: change.proposal.reason.clone(),
            approved_by: change.approvals.clone(),
            needs: session.approvals_needed(change),
            expires_at: change.expires_at,
            paused: pauses::stopping(&*app.engine.store, session, change).await?.map(|pause| pause.to_string()),
        })
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rejection {
    pub reason: Option<String>,
}

pub(super) async fn alerts(
    State(app): Shared,
    _: Person,
    query: Result<Query<ListQuery>, QueryRejection>,
) -> Answer<List<AlertRecord>> {
    let (store, page) = (&*app.engine.store, query?.page()?);
    app.engine.inbox.routed().await;
    let items = ALERTS.list(store, &page).await?.into_iter().map(|(_, record)| record).collect();
    Ok(Json(List::of(ALERTS.count(store).await?, items, &page, |record| record.id.as_str().into())))
}

pub(super) async fn sessions(
    State(app): Shared,
    _: Person,
    query: Result<Query<ListQuery>, QueryRejection>,
) -> Answer<List<Summary>> {
    let query = query?;
    let page = query.page()?;
    app.engine.settled().await;
    let (total, items) = index::list(&*app.engine.store, query.state, &page).await?;
    Ok(Json(List::of(total, items, &page, Summary::key)))
}

pub(super) async fn session(
    State(app): Shared,
    _: Person,
    id: Result<Path<SessionId>, PathRejection>,
) -> Answer<SessionDetail> {
    let Path(id) = id?;
    let mut events = app.engine.sessions.journal(&id).await?;
    let session =
        Session::fold(&id, &events).ok_or_else(|| ApiError::not_found(format!("there is no session {id}")))?;
    // The provider's own form of a turn is kept for replay alone, and has not been through redaction.
    for record in &mut events {
        if let Event::ModelAnswered { turn, .. } = &mut record.event {
            turn.raw = Value::Null;
            turn.calls.iter_mut().for_each(|call| app.engine.catalog().redactor.redact_in_place(&mut call.arguments));
        }
    }
    Ok(Json(SessionDetail {
        summary: Summary::of(&session),
        model: session.model().map(Into::into),
        rounds: session.conversation.rounds(),
        usage: session.usage,
        card: Card::of(&session, &app.engine.catalog().config),
        events,
    }))
}

pub(super) async fn output(State(app): Shared, _: Person, key: Result<Path<String>, PathRejection>) -> Answer<Output> {
    OUTPUTS
        .get(&*app.engine.store, &key?)
        .await?
        .map(Json)
        .ok_or_else(|| ApiError::not_found("there is no such output"))
}

pub(super) async fn approvals(
    State(app): Shared,
    _: Person,
    query: Result<Query<ListQuery>, QueryRejection>,
) -> Answer<List<Approval>> {
    let page = query?.page()?;
    app.engine.settled().await;
    let (total, waiting) = index::list_open(&*app.engine.store, |summary| summary.approval.is_some(), &page).await?;
    let List { items: waiting, next, .. } = List::of(total, waiting, &page, Summary::key);
    let mut items = Vec::new();
    for summary in waiting {
        let session = app.engine.sessions.load(&summary.id).await?;
        if let Some(session) = &session
            && let Some(change) = session.pending_approval()
        {
            items.push(Approval::of(&app, session, change).await?);
        }
    }
    Ok(Json(List { total, items, next }))
}

pub(super) async fn approve(
    State(app): Shared,
    person: Person,
    id: Result<Path<ApprovalId>, PathRejection>,
) -> Answer<Approval> {
    decide(&app, &person, &id?.0, Decision::Approve).await
}

pub(super) async fn reject(
    State(app): Shared,
    person: Person,
    id: Result<Path<ApprovalId>, PathRejection>,
    body: Body,
) -> Answer<Approval> {
    let Rejection { reason } = optional_json(body).await?;
    decide(&app, &person, &id?.0, Decision::Reject { reason }).await
}

pub(super) async fn optional_json<T: Default + serde::de::DeserializeOwned>(body: Body) -> Result<T, ApiError> {
    match read_body(body, MAX_BODY_BYTES).await?.trim_ascii() {
        b"" => Ok(T::default()),
        json => {
            serde_json::from_slice(json).map_err(|error| ApiError::bad_request(format!("the body is wrong: {error}")))
        }
    }
}

async fn decide(app: &App, person: &Person, id: &ApprovalId, decision: Decision) -> Answer<Approval> {
    let session = app.engine.decide(id, &person.name, decision).await?;
    let change = session.change(id.change).ok_or_else(|| ApiError::not_found(session::Refusal::NotFound))?;
    Approval::of(app, &session, change).await.map(Json)
}
