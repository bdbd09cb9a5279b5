//! Who is asking: a person with a token, or with the console's cookie.

mod cookie;
mod oidc;
mod sign_in;
mod signer;

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header, request::Parts},
};
use jiff::Timestamp;

pub(super) use sign_in::router;
pub use sign_in::sign_in_link;
pub use signer::{Signer, random_secret};

use self::{
    cookie::Cookie,
    signer::{Pass, Seal},
};
use super::{ApiError, App};
use crate::{
    alert::Target,
    catalog::{Catalog, Config, Role},
    store::{SPENT, people},
};

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Someone in the config as it is now, so that removing a person ends their tokens.
#[derive(Clone)]
pub struct Person {
    pass: Pass,
    pub role: Role,
    pub catalog: Arc<Catalog>,
}

impl Person {
    pub async fn with_token(app: &App, token: &str) -> Result<Self, ApiError> {
        Self::with_pass(app, app.signer.verify(token).map_err(ApiError::unauthorized)?).await
    }

    async fn with_pass(app: &App, pass: Pass) -> Result<Self, ApiError> {
        let catalog = app.engine.catalog();
        let role = catalog.config.people.get(&pass.name).map(|person| person.role);
        let role = role.ok_or_else(|| {
            ApiError::unauthorized("this token's person is not under `people` in the daemon's config")
        })?;
        let is_spent = match &pass.id {
            Some(id) => SPENT.get(&*app.engine.store, id).await?.is_some(),
            None => false,
        };
        let was_removed = people::was_removed_since(&*app.engine.store, &pass.name, pass.since).await?;
        if is_spent || was_removed || pass.until <= Timestamp::now() {
            return Err(ApiError::unauthorized("this sign-in has ended"));
        }
        Ok(Self { pass, role, catalog })
    }

    /// As they stand now, for a connection that lasts.
    pub async fn refreshed(&self, app: &App) -> Result<Self, ApiError> {
        Self::with_pass(app, self.pass.clone()).await
    }

    pub fn name(&self) -> &str {
        &self.pass.name
    }

    pub fn until(&self) -> Timestamp {
        self.pass.until
    }

    pub fn is_confined(&self) -> bool {
        self.catalog.config.is_confined(self.name())
    }

    pub fn sees(&self, target: &Target) -> bool {
        self.catalog.config.sees(self.name(), target)
    }
}

impl FromRequestParts<Arc<App>> for Person {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        if let Some(token) = bearer(&parts.headers) {
            return Self::with_token(app, token).await;
        }
        let config = &app.engine.catalog().config;
        let pass =
            Cookie::Session.read(&parts.headers, config).and_then(|sealed| app.signer.unseal(Seal::Cookie, sealed));
        let pass = pass.ok_or_else(|| {
            ApiError::unauthorized("send `Authorization: Bearer` with a token from `stanch token NAME`")
        })?;
        // A browser sends the cookie whichever page made the request.
        if !parts.method.is_safe() || parts.headers.contains_key(header::UPGRADE) {
            require_own_origin(&parts.headers, config)?;
        }
        Self::with_pass(app, pass).await
    }
}

fn require_own_origin(headers: &HeaderMap, config: &Config) -> Result<(), ApiError> {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let origin = text(header::ORIGIN).unwrap_or_default();
    let is_public = config.public_url.as_ref().is_some_and(|url| url.origin().ascii_serialization() == origin);
    let is_direct = origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(header::HOST));
    if is_public || is_direct {
        return Ok(());
    }
    Err(ApiError::forbidden("this request comes from another site; behind a proxy, set `public_url`"))
}
