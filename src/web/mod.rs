//! The HTTP interface: intake with the webhook's token; and for people, the REST API, a WebSocket and the console.

pub mod api;
mod auth;
mod console;
mod error;
mod intake;
mod markdown;
mod metrics;
mod sender;
mod socket;
pub mod timeline;
pub mod tls;

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{HeaderName, HeaderValue, header},
    middleware,
    response::Response,
    routing::{get, post},
};

pub use auth::{Signer, random_secret, sign_in_link};

use self::error::ApiError;
use crate::{engine::Engine, store::index};

/// Nothing is loaded from elsewhere, nothing inline runs, and no other site may frame a page.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'self'; frame-ancestors 'none'";

struct App {
    engine: Arc<Engine>,
    signer: Signer,
    trends: api::overview::TrendCache,
    sockets: socket::Seats,
}

type Shared = State<Arc<App>>;

pub fn router(engine: Arc<Engine>, signer: Signer) -> Router {
    api::router()
        .merge(console::router())
        .merge(auth::router())
        .route("/ws/agent-cli", get(socket::upgrade))
        .layer(middleware::map_response(guard))
        .route("/webhook", post(intake::webhook).put(intake::webhook))
        .route("/api/v2/alerts", post(intake::push))
        .route("/metrics", get(metrics::show))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .fallback(async || ApiError::not_found("there is no such route; alerts go to POST /webhook or /api/v2/alerts"))
        .with_state(Arc::new(App { engine, signer, trends: Default::default(), sockets: Default::default() }))
}

async fn guard(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn ready(State(app): Shared) -> Result<&'static str, ApiError> {
    index::count_open(&*app.engine.store).await?;
    Ok("ready\n")
}
