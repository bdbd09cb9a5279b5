//! The REST API: what its routes share.

pub(super) mod alerts;
pub(super) mod approvals;
pub mod control;
pub(super) mod inventory;
pub(super) mod memory;
pub mod noise;
mod openapi;
pub(super) mod overview;
mod routes;
pub(super) mod rules;
pub(super) mod sessions;

use axum::{
    Json,
    extract::{FromRequest, FromRequestParts, Path, Query, Request},
    http::request::Parts,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub use approvals::{Approval, Rejection};
pub use inventory::{Inventory, Me};
pub use memory::{MemoryFilter, NewFact, NewText, Remembered};
pub(super) use routes::router;
pub use sessions::{FollowUp, SessionDetail, TaskRequest, Words};

use super::{ApiError, intake::read_body};
use crate::store::{Found, Page};

const DEFAULT_LIMIT: usize = 50;
pub const MAX_LIMIT: usize = 1000;
pub(super) const MAX_BODY_BYTES: usize = 64 << 10;

pub(super) type Answer<T> = Result<Json<T>, ApiError>;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ListOf{T}")]
pub struct List<T> {
    /// With a filter, it counts from this page on.
    pub total: u64,
    pub items: Vec<T>,
    /// Pass it as `?after=` for the next page.
    pub next: Option<String>,
    /// A search looks only so far at a time. This one stopped, so `total` is a lower bound, and `next` goes on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListQuery {
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub after: Option<String>,
}

impl ListQuery {
    /// One more than was asked for, to learn whether there is a next page.
    fn page(&self) -> Result<Page, ApiError> {
        match self.limit.unwrap_or(DEFAULT_LIMIT) {
            limit @ 1..=MAX_LIMIT => Ok(Page { after: self.after.clone(), descending: true, limit: limit + 1 }),
            _ => Err(ApiError::bad_request(format!("`limit` must be from 1 to {MAX_LIMIT}"))),
        }
    }
}

impl<T> List<T> {
    fn of(Found { mut items, count, stopped_at }: Found<T>, page: &Page) -> Self {
        let has_more = items.len() == page.limit && items.pop().is_some();
        let last = items.last().filter(|_| has_more).map(|(key, _)| key.clone());
        let items = items.into_iter().map(|(_, item)| item).collect();
        Self { total: count, items, partial: stopped_at.is_some(), next: last.or(stopped_at) }
    }

    fn whole(items: Vec<T>) -> Self {
        Self { total: items.len() as u64, items, next: None, partial: false }
    }
}

/// The answer to what leaves nothing to show.
#[derive(Serialize, JsonSchema)]
pub struct Done {}

/// The query string.
pub(super) struct Params<T>(pub T);

/// What stands in the path.
pub(super) struct Id<T>(pub T);

/// A JSON body. None at all reads as `{}`.
pub(super) struct Payload<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Ok(Self(Query::try_from_uri(&parts.uri)?.0))
    }
}

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Id<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        Ok(Self(Path::from_request_parts(parts, state).await?.0))
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Payload<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let wrong = |why: &dyn ToString| ApiError::bad_request(format!("the body is wrong: {}", why.to_string()));
        match read_body(request.into_body(), MAX_BODY_BYTES).await?.trim_ascii() {
            b"" => serde_json::from_slice(b"{}"),
            json @ [b'{', ..] => serde_json::from_slice(json),
            _ => return Err(wrong(&"it is not a JSON object")),
        }
        .map(Self)
        .map_err(|error| wrong(&error))
    }
}
