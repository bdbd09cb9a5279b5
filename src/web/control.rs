//! The REST routes for pauses and the audit.

use axum::{
    Json,
    body::Body,
    extract::{Query, State, rejection::QueryRejection},
};
use serde::{Deserialize, Serialize};

use super::{
    Shared,
    api::{Answer, List, ListQuery, optional_json},
    auth::Person,
};
use crate::{
    period::Period,
    store::{
        audit::{self, Filter, Record},
        pauses::{self, Pause, Scope},
    },
};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PauseRequest {
    pub scope: Scope,
    #[serde(rename = "for")]
    pub length: Option<Period>,
    pub reason: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ResumeRequest {
    pub scope: Scope,
}

pub(super) async fn pauses(State(app): Shared, _: Person) -> Answer<List<Pause>> {
    let mut items = pauses::in_force(&*app.engine.store).await?;
    items.sort_by_key(|pause| std::cmp::Reverse(pause.since));
    Ok(Json(List { total: items.len() as u64, items, next: None }))
}

pub(super) async fn pause(State(app): Shared, person: Person, body: Body) -> Answer<Pause> {
    let PauseRequest { scope, length, reason } = optional_json(body).await?;
    Ok(Json(app.engine.pause(&person.name, scope, length, reason.as_deref()).await?))
}

pub(super) async fn resume(State(app): Shared, person: Person, body: Body) -> Answer<Pause> {
    let ResumeRequest { scope } = optional_json(body).await?;
    Ok(Json(app.engine.resume(&person.name, &scope).await?))
}

pub(super) async fn audit(
    State(app): Shared,
    _: Person,
    query: Result<Query<ListQuery>, QueryRejection>,
    filter: Result<Query<Filter>, QueryRejection>,
) -> Answer<List<Record>> {
    let (page, Query(filter)) = (query?.page()?, filter?);
    app.engine.audit_settled().await?;
    let (total, items) = audit::list(&*app.engine.store, &filter, &page).await?;
    Ok(Json(List::of(total, items, &page, |record| record.id.clone())))
}
