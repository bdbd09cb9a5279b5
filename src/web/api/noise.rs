//! Silences and storms.

use axum::{Json, extract::State};
use futures_util::future::try_join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Done, Id, List, Payload};
use crate::{
    alert::Target,
    engine::{Pick, Started},
    period::Period,
    session::{SessionId, Silence},
    store::{
        alerts::ALERTS,
        storms::{self, Overview},
    },
    web::{ApiError, Shared, auth::Person},
};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SilenceRequest {
    #[serde(rename = "for")]
    pub length: Option<Period>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StartRequest {
    pub target: Target,
}

pub(super) async fn silence(
    State(app): Shared,
    person: Person,
    Id(id): Id<SessionId>,
    Payload(request): Payload<SilenceRequest>,
) -> Answer<Silence> {
    Ok(Json(app.engine.silence(&id, person.name(), request.length).await?))
}

pub(super) async fn unsilence(State(app): Shared, person: Person, Id(id): Id<SessionId>) -> Answer<Done> {
    app.engine.unsilence(&id, person.name()).await?;
    Ok(Json(Done {}))
}

pub(super) async fn storms(State(app): Shared, person: Person) -> Answer<List<Overview>> {
    app.engine.inbox.routed().await;
    let mut items = storms::holding(&*app.engine.store).await?;
    items.retain_mut(|overview| {
        overview.storm.worked_on.retain(|target| person.sees(target));
        overview.held.retain(|held| person.sees(&held.target));
        !overview.held.is_empty()
    });
    for Overview { storm, held } in items.iter_mut().filter(|_| person.is_confined()) {
        let own =
            try_join_all(held.iter().map(|held| ALERTS.get(&*app.engine.store, held.first_alert.as_str()))).await?;
        storm.causes.retain(|cause| own.iter().flatten().any(|record| record.alert.name() == cause.alertname));
    }
    Ok(Json(List::whole(items)))
}

pub(super) async fn start(
    State(app): Shared,
    person: Person,
    Payload(request): Payload<StartRequest>,
) -> Answer<Started> {
    let started = app.engine.start_held(person.name(), Pick::Target(request.target)).await?.pop();
    started.map(Json).ok_or_else(|| ApiError::not_found("no storm holds an alert of that target"))
}
