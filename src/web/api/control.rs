//! Pauses and the audit.

use axum::{Json, extract::State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, List, ListQuery, Params, Payload};
use crate::{
    alert::Target,
    period::Period,
    store::{
        audit::{self, Filter, Record},
        pauses::{self, Pause, Scope},
    },
    web::{Shared, auth::Person},
};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PauseRequest {
    pub scope: Scope,
    #[serde(rename = "for")]
    pub length: Option<Period>,
    pub reason: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ResumeRequest {
    pub scope: Scope,
}

pub(super) async fn pauses(State(app): Shared, person: Person) -> Answer<List<Pause>> {
    let mut items = pauses::in_force(&*app.engine.store).await?;
    items.retain(|pause| !matches!(&pause.scope, Scope::Target(target) if !person.sees(target)));
    items.sort_by_key(|pause| std::cmp::Reverse(pause.since));
    Ok(Json(List::whole(items)))
}

pub(super) async fn pause(
    State(app): Shared,
    person: Person,
    Payload(request): Payload<PauseRequest>,
) -> Answer<Pause> {
    Ok(Json(app.engine.pause(person.name(), request.scope, request.length, request.reason.as_deref()).await?))
}

pub(super) async fn resume(
    State(app): Shared,
    person: Person,
    Payload(request): Payload<ResumeRequest>,
) -> Answer<Pause> {
    Ok(Json(app.engine.resume(person.name(), &request.scope).await?))
}

pub(in crate::web) async fn audit(
    State(app): Shared,
    person: Person,
    Params(query): Params<ListQuery>,
    Params(filter): Params<Filter>,
) -> Answer<List<Record>> {
    let (page, sees) = (query.page()?, |target: &Target| person.sees(target));
    app.engine.audit_settled().await?;
    let found = audit::list(&*app.engine.store, &filter, person.is_confined().then_some(&sees), &page).await?;
    Ok(Json(List::of(found, &page)))
}
