//! `POST /webhook` and `POST /api/v2/alerts`: commit, then answer.

use std::time::Duration;

use axum::{
    Json,
    body::{Body, Bytes, HttpBody},
    extract::{Request, State},
    http::StatusCode,
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use jiff::Timestamp;
use serde::Serialize;
use tokio::time::timeout;

use super::{ApiError, App, Shared, api::Answer, sender::Proof};
use crate::{
    alert::payload::{self, BodyError, Entry, MAX_BODY_BYTES},
    intake::Source,
    metrics::METRICS,
    text::{self, LogLimit},
};

const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(2);

/// Senders rarely show why a delivery failed.
static LOGGED_REFUSALS: LogLimit = LogLimit::per_minute(10);

#[derive(Serialize, schemars::JsonSchema)]
pub struct Receipt {
    accepted: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unreadable: Vec<String>,
}

pub async fn webhook(State(app): Shared, request: Request) -> Answer<Receipt> {
    take_in(&app, Source::Webhook, request).await.inspect_err(note_refusal)
}

pub async fn push(State(app): Shared, request: Request) -> Answer<Receipt> {
    take_in(&app, Source::Push, request).await.inspect_err(note_refusal)
}

fn note_refusal(error: &ApiError) {
    METRICS.refused.count(match error.status {
        StatusCode::UNAUTHORIZED => "unauthorized",
        StatusCode::SERVICE_UNAVAILABLE => "unavailable",
        _ => "invalid",
    });
    if LOGGED_REFUSALS.allows() {
        tracing::warn!("refused alerts with {}: {}", error.status, text::visible(&text::one_line(&error.message)));
    }
}

async fn take_in(app: &App, source: Source, request: Request) -> Answer<Receipt> {
    let (catalog, unauthorized) = (app.engine.catalog(), |why| ApiError::new(StatusCode::UNAUTHORIZED, why));
    let proof =
        Proof::in_headers(request.headers(), &catalog.config.webhook, Timestamp::now()).map_err(unauthorized)?;
    let body = read_body(request.into_body(), MAX_BODY_BYTES).await?;
    proof.covers(&body).map_err(unauthorized)?;
    let shown = |cause: &str| text::clip(&catalog.redactor.redact(cause), 500).into_owned();
    let payload = payload::parse(&body, Timestamp::now()).map_err(|error| {
        let status =
            if matches!(error, BodyError::TooMany) { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::BAD_REQUEST };
        ApiError::new(status, shown(&error.to_string()))
    })?;
    let cause = |entry: &Entry| if let Entry::Unreadable { cause, .. } = entry { Some(shown(cause)) } else { None };
    let unreadable: Vec<_> = payload.entries.iter().filter_map(cause).collect();
    let accepted = payload.entries.len() - unreadable.len();
    app.engine.inbox.accept(source, payload).await?;
    Ok(Json(Receipt { accepted, unreadable }))
}

pub async fn read_body(mut body: Body, limit: usize) -> Result<Bytes, ApiError> {
    if body.size_hint().lower() <= limit as u64 {
        match timeout(BODY_TIMEOUT, Limited::new(&mut body, limit).collect()).await {
            Ok(Ok(body)) => return Ok(body.to_bytes()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => {}
            Ok(Err(error)) => return Err(ApiError::bad_request(format!("the body was cut off: {error}"))),
            Err(_) => {
                return Err(ApiError::new(
                    StatusCode::REQUEST_TIMEOUT,
                    format!("the body took more than {}s", BODY_TIMEOUT.as_secs()),
                ));
            }
        }
    }
    // A sender that is cut off while it writes sees a broken pipe, and never the reason.
    let _ = timeout(DISCARD_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
    Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than {}", text::size(limit as u64))))
}
