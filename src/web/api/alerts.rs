//! Alerts, each with its session or the reason why it has none.

use axum::{Json, extract::State};

use super::{Answer, List, ListQuery, Params};
use crate::{
    alert::{Labels, Target},
    store::alerts::{self, AlertRecord, Filter},
    web::{ApiError, Shared, auth::Person},
};

pub(in crate::web) async fn list(
    State(app): Shared,
    person: Person,
    Params(query): Params<ListQuery>,
    Params(filter): Params<Filter>,
) -> Answer<List<AlertRecord>> {
    let (page, sees) = (query.page()?, |target: &Target| person.sees(target));
    app.engine.inbox.routed().await;
    let found = alerts::list(&*app.engine.store, &filter, person.is_confined().then_some(&sees), &page).await?;
    Ok(Json(List::of(found, &page)))
}

pub(in crate::web) async fn find(
    State(app): Shared,
    person: Person,
    Params(mut labels): Params<Labels>,
) -> Answer<AlertRecord> {
    // A pager's template writes a label that the alert lacks as empty.
    labels.retain(|_, value| !value.is_empty());
    if labels.is_empty() {
        return Err(ApiError::bad_request(
            "Give some of the alert's labels, as in ?alertname=DiskFull&instance=web-1:9100.",
        ));
    }
    app.engine.inbox.routed().await;
    let found = alerts::with_labels(&*app.engine.store, &labels, &|target| person.sees(target)).await?;
    found
        .map(Json)
        .ok_or_else(|| ApiError::not_found("No recent alert has those labels. It may not have reached stanch yet."))
}
