//! The HTTP interface: intake with the webhook's token, and the REST API with a person's.

pub mod api;
mod auth;
pub mod control;
mod error;
mod intake;
mod metrics;
pub mod noise;
mod sender;

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};

pub use auth::{Signer, random_secret};

use self::error::ApiError;
use crate::{engine::Engine, store::index};

struct App {
    engine: Arc<Engine>,
    signer: Signer,
}

type Shared = State<Arc<App>>;

pub fn router(engine: Arc<Engine>, signer: Signer) -> Router {
    Router::new()
        .route("/webhook", post(intake::webhook).put(intake::webhook))
        .route("/api/v2/alerts", post(intake::push))
        .route("/api/alerts", get(api::alerts))
        .route("/api/sessions", get(api::sessions))
        .route("/api/sessions/{id}", get(api::session))
        .route("/api/sessions/{id}/silence", post(noise::silence))
        .route("/api/sessions/{id}/unsilence", post(noise::unsilence))
        .route("/api/storms", get(noise::storms))
        .route("/api/storms/start", post(noise::start))
        .route("/api/outputs/{key}", get(api::output))
        .route("/api/approvals", get(api::approvals))
        .route("/api/approvals/{id}/approve", post(api::approve))
        .route("/api/approvals/{id}/reject", post(api::reject))
        .route("/api/pauses", get(control::pauses))
        .route("/api/pause", post(control::pause))
        .route("/api/resume", post(control::resume))
        .route("/api/audit", get(control::audit))
        .route("/metrics", get(metrics::show))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .fallback(async || {
            ApiError::new(StatusCode::NOT_FOUND, "there is no such route; alerts go to POST /webhook or /api/v2/alerts")
        })
        .with_state(Arc::new(App { engine, signer }))
}

async fn ready(State(app): Shared) -> Result<&'static str, ApiError> {
    index::count_open(&*app.engine.store).await?;
    Ok("ready\n")
}
