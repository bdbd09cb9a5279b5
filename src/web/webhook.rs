//! `POST /webhook`: commit, then answer.

use std::{num::NonZeroU32, sync::LazyLock, time::Duration};

use axum::{
    Json,
    body::{Body, Bytes, HttpBody},
    extract::{Request, State},
    http::StatusCode,
};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Serialize;
use subtle::ConstantTimeEq;
use tokio::time::timeout;

use super::{ApiError, App, Shared, auth::bearer};
use crate::{
    alert::webhook::{self, BodyError, Entry, MAX_BODY_BYTES},
    text,
};

const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Serialize)]
pub struct Receipt {
    accepted: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unreadable: Vec<String>,
}

/// Senders rarely show why a webhook failed, so refusals are logged; but not so many that they flood the log.
static LOGGED_REFUSALS: LazyLock<DefaultDirectRateLimiter> =
    LazyLock::new(|| RateLimiter::direct(Quota::per_minute(const { NonZeroU32::new(10).unwrap() })));

pub async fn receive(State(app): Shared, request: Request) -> Result<Json<Receipt>, ApiError> {
    take_in(&app, request).await.inspect_err(|error| {
        if LOGGED_REFUSALS.check().is_ok() {
            tracing::warn!(
                "refused a webhook with {}: {}",
                error.status,
                text::visible(&text::one_line(&error.message))
            );
        }
    })
}

async fn take_in(app: &App, request: Request) -> Result<Json<Receipt>, ApiError> {
    let catalog = &app.engine.catalog;
    let tokens = bearer(request.headers()).zip(catalog.config.webhook.token.as_ref());
    if !tokens.is_some_and(|(given, token)| given.as_bytes().ct_eq(token.expose().as_bytes()).into()) {
        return Err(ApiError::new(
            StatusCode::UNAUTHORIZED,
            "send `Authorization: Bearer` with the config's `webhook.token`",
        ));
    }
    let entries = webhook::parse(&read_body(request.into_body(), MAX_BODY_BYTES).await?).map_err(|error| {
        let message = text::clip(&catalog.redactor.redact(&error.to_string()), 500).into_owned();
        ApiError::new(
            if matches!(error, BodyError::TooMany) { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::BAD_REQUEST },
            message,
        )
    })?;
    let unreadable: Vec<_> = entries
        .iter()
        .filter_map(|entry| if let Entry::Unreadable { cause, .. } = entry { Some(cause.clone()) } else { None })
        .collect();
    let accepted = entries.len() - unreadable.len();
    app.engine.inbox.accept(entries).await?;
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
