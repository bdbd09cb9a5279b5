//! The changes that wait, and decisions on them.

use axum::{Json, extract::State};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Id, List, ListQuery, Params, Payload};
use crate::{
    alert::Target,
    period::Period,
    session::{ApprovalId, Change, Decision, Refusal, Session, SessionId},
    store::{
        index::{self, Summary},
        pauses,
    },
    web::{ApiError, App, Shared, auth::Person},
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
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
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
    /// The pause that would hold it.
    pub paused: Option<String>,
}

impl Approval {
    pub(in crate::web) async fn of(app: &App, session: &Session, change: &Change) -> Result<Self, ApiError> {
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

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rejection {
    pub reason: Option<String>,
}

pub(in crate::web) async fn list(
    State(app): Shared,
    person: Person,
    Params(query): Params<ListQuery>,
) -> Answer<List<Approval>> {
    let page = query.page()?;
    app.engine.settled().await;
    let waits = |summary: &Summary| summary.approval.is_some() && person.sees(&summary.target);
    let List { total, items: waiting, next, .. } =
        List::of(index::list_open(&*app.engine.store, waits, &page).await?, &page);
    let mut items = Vec::new();
    for summary in waiting {
        if let Some(session) = app.engine.sessions.load(&summary.id).await?
            && let Some(change) = session.pending_approval()
        {
            items.push(Approval::of(&app, &session, change).await?);
        }
    }
    Ok(Json(List { total, items, next, partial: false }))
}

pub(super) async fn approve(State(app): Shared, person: Person, Id(id): Id<ApprovalId>) -> Answer<Approval> {
    decide(&app, &person, &id, Decision::Approve).await
}

pub(super) async fn reject(
    State(app): Shared,
    person: Person,
    Id(id): Id<ApprovalId>,
    Payload(Rejection { reason }): Payload<Rejection>,
) -> Answer<Approval> {
    decide(&app, &person, &id, Decision::Reject { reason }).await
}

async fn decide(app: &App, person: &Person, id: &ApprovalId, decision: Decision) -> Answer<Approval> {
    let session = app.engine.decide(id, person.name(), decision).await?;
    let change = session.change(id.change).ok_or_else(|| ApiError::not_found(Refusal::NotFound))?;
    Approval::of(app, &session, change).await.map(Json)
}
