//! The REST routes for silences and storms.

use axum::{
    Json,
    body::Body,
    extract::{Path, State, rejection::PathRejection},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    ApiError, Shared,
    api::{Answer, List, optional_json},
    auth::Person,
};
use crate::{
    alert::Target,
    engine::{Pick, Started},
    period::Period,
    session::{SessionId, Silence},
    store::storms::{self, Overview},
};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SilenceRequest {
    #[serde(rename = "for")]
    pub length: Option<Period>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StartRequest {
    pub target: Option<Target>,
}

pub(super) async fn silence(
    State(app): Shared,
    person: Person,
    id: Result<Path<SessionId>, PathRejection>,
    body: Body,
) -> Answer<Silence> {
    let SilenceRequest { length } = optional_json(body).await?;
    Ok(Json(app.engine.silence(&id?.0, &person.name, length).await?))
}

pub(super) async fn unsilence(
    State(app): Shared,
    person: Person,
    id: Result<Path<SessionId>, PathRejection>,
) -> Answer<Value> {
    app.engine.unsilence(&id?.0, &person.name).await?;
    Ok(Json(json!({})))
}

pub(super) async fn storms(State(app): Shared, _: Person) -> Answer<List<Overview>> {
    app.engine.inbox.routed().await;
    let items = storms::holding(&*app.engine.store).await?;
    Ok(Json(List { total: items.len() as u64, items, next: None }))
}

pub(super) async fn start(State(app): Shared, person: Person, body: Body) -> Answer<Started> {
    let StartRequest { target } = optional_json(body).await?;
    let target = target.ok_or_else(|| ApiError::bad_request(r#"say which, as {"target": "host/NAME"}"#))?;
    let started = app.engine.start_held(&person.name, Pick::Target(target)).await?.pop();
    started.map(Json).ok_or_else(|| ApiError::not_found("no storm holds an alert of that target"))
}
