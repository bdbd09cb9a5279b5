//! `GET /metrics`

use axum::{extract::State, http::header, response::IntoResponse};

use super::{ApiError, Shared};
use crate::{
    engine::Engine,
    metrics::METRICS,
    session,
    store::{Result, index, storms::HELD},
    worker,
};

const FORMAT: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// It answers while the store is down too, since that is when it is most needed.
pub async fn show(State(app): Shared) -> Result<impl IntoResponse, ApiError> {
    METRICS.store_up.set(read_gauges(&app.engine).await.is_ok().into());
    let text = METRICS.text().map_err(ApiError::internal)?;
    Ok(([(header::CONTENT_TYPE, FORMAT)], text))
}

async fn read_gauges(engine: &Engine) -> Result<()> {
    let (store, gauge) = (&*engine.store, |number: u64| i64::try_from(number).unwrap_or(i64::MAX));
    METRICS.backlog.set(gauge(engine.inbox.backlog()));
    METRICS.token_budget.set(gauge(engine.catalog().config.limits.tokens_per_day.get()));
    METRICS.tokens_today.set(gauge(worker::spent_today(store).await?.tokens()));
    METRICS.held.set(gauge(HELD.count(store).await?));
    let open = index::open_sessions(store).await?;
    for state in session::State::OPEN {
        METRICS
            .open_sessions
            .of(state.as_str())
            .set(open.iter().filter(|summary| summary.state == state).count() as i64);
    }
    METRICS.pending_approvals.set(open.iter().filter(|summary| summary.approval.is_some()).count() as i64);
    Ok(())
}
