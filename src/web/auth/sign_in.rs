//! Getting the console's cookie, by a link or through OpenID Connect; and giving it up.

use std::{io, sync::Arc};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, HeaderName},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    Person, Signer,
    cookie::Cookie,
    oidc::{Attempt, Provider},
    require_own_origin,
    signer::{Pass, Seal},
};
use crate::{
    period::Period,
    store::{
        Expect, SPENT, StoreError,
        audit::{About, Action, Record},
    },
    text::{self, LogLimit},
    web::{
        ApiError, App, Shared,
        api::{Params, Payload},
        console,
    },
};

/// A shift, and some more.
const SIGNED_IN_FOR: Period = Period::minutes(14 * 60);
const OIDC_PATIENCE: Period = Period::minutes(15);
const CALLBACK: &str = "oidc/callback";

static LOGGED_FAILURES: LogLimit = LogLimit::per_minute(10);

pub(in crate::web) fn router() -> Router<Arc<App>> {
    Router::new()
        .route("/sign-in", get(page).post(by_link))
        .route("/sign-out", post(sign_out))
        .route("/oidc/start", get(start_oidc))
        .route(&format!("/{CALLBACK}"), get(finish_oidc))
}

/// The page to open, within the console. Its code follows a `#`, so it reaches no proxy's log, and no preview spends it.
pub fn sign_in_link(signer: &Signer, person: &str, lifetime: Period) -> io::Result<String> {
    Ok(format!("sign-in#{}", signer.seal(Seal::Link, &Pass::new(person, lifetime)?)))
}

#[derive(Deserialize)]
struct Destination {
    /// A page of the console, with no slash in front.
    #[serde(default)]
    next: String,
}

impl Destination {
    /// Anything that could lead to another site leads to the first page.
    fn page(&self) -> &str {
        let is_a_page =
            self.next.split(['/', '?']).next().is_some_and(|first| first.chars().all(|c| c.is_ascii_lowercase()));
        let is_plain = self.next.len() < 2000 && self.next.chars().all(|c| c.is_ascii_graphic());
        if is_a_page && is_plain && !self.next.starts_with('/') { &self.next } else { "" }
    }
}

async fn page(State(app): Shared, Params(destination): Params<Destination>) -> Response {
    console::sign_in(&app.engine.catalog().config, destination.page(), None)
}

#[derive(Deserialize)]
struct Link {
    code: String,
}

async fn by_link(
    State(app): Shared,
    headers: HeaderMap,
    Payload(Link { code }): Payload<Link>,
) -> Result<Response, ApiError> {
    require_own_origin(&headers, &app.engine.catalog().config)?;
    let stale =
        || ApiError::unauthorized("This link has been used, or has expired. `stanch token NAME --link` makes another.");
    let pass = app
        .signer
        .unseal::<Pass>(Seal::Link, &code)
        .ok_or_else(|| ApiError::unauthorized("This is not one of this daemon's links. Was it copied whole?"))?;
    let is_valid = Person::with_pass(&app, pass.clone()).await.is_ok();
    let id = pass.id.as_ref().filter(|_| is_valid).ok_or_else(stale)?;
    match SPENT.set(&*app.engine.store, id, Expect::At(0), Some(&pass.until)).await {
        Err(StoreError::Conflict) => return Err(stale()),
        spent => spent?,
    }
    Ok(([admit(&app, &pass.name, "by a link").await?], Json(json!({}))).into_response())
}

async fn admit(app: &App, person: &str, how: &str) -> Result<(HeaderName, String), ApiError> {
    let pass = Pass::new(person, SIGNED_IN_FOR).map_err(ApiError::internal)?;
    Record::now(Action::SignedIn, person, About::default(), how).write(&*app.engine.store).await?;
    Ok(Cookie::Session.set(&app.signer.seal(Seal::Cookie, &pass), SIGNED_IN_FOR, &app.engine.catalog().config))
}

/// A copy of the cookie stops working too.
async fn sign_out(State(app): Shared, person: Person) -> Result<Response, ApiError> {
    let id = person.pass.id.as_ref().ok_or_else(|| ApiError::bad_request("a token cannot be signed out"))?;
    SPENT.put(&*app.engine.store, id, &person.pass.until).await?;
    Ok(([Cookie::Session.clear(&person.catalog.config)], Json(json!({}))).into_response())
}

async fn start_oidc(State(app): Shared, Params(destination): Params<Destination>) -> Response {
    let config = &app.engine.catalog().config;
    let started = async {
        let (provider, attempt) =
            (Provider::of(config, CALLBACK).await?, Attempt::new(destination.page(), OIDC_PATIENCE)?);
        let cookie = Cookie::OidcAttempt.set(&app.signer.seal(Seal::OidcAttempt, &attempt), OIDC_PATIENCE, config);
        Ok(([cookie], Redirect::to(provider.authorization_url(&attempt).as_str())).into_response())
    };
    started.await.unwrap_or_else(|why: String| refusal(&app, &why))
}

#[derive(Deserialize)]
struct Callback {
    code: Option<String>,
    state: Option<String>,
}

async fn finish_oidc(State(app): Shared, headers: HeaderMap, Params(callback): Params<Callback>) -> Response {
    let config = &app.engine.catalog().config;
    let finished = async {
        let attempt =
            Cookie::OidcAttempt.read(&headers, config).and_then(|sealed| app.signer.unseal(Seal::OidcAttempt, sealed));
        let attempt = attempt.filter(|attempt: &Attempt| attempt.is_answered_by(callback.state.as_deref()));
        let attempt = attempt.ok_or("this sign-in was not begun in this browser, or took too long")?;
        let code = callback.code.ok_or("the provider did not let you in")?;
        let provider = Provider::of(config, CALLBACK).await?;
        let (claim, identity) = (&provider.config.claim, provider.identity(&attempt, &code).await?);
        let Some(person) = config.person_by_oidc(claim, &identity) else {
            let record =
                Record::now(Action::Refused, &text::clip(&identity, 200), About::default(), "tried to sign in");
            record.write(&*app.engine.store).await.map_err(|error| error.to_string())?;
            return Err(format!("nobody under `people` has `oidc: {identity}`. An operator can add you"));
        };
        let cookie = admit(&app, person, "through OpenID Connect").await.map_err(|error| error.message)?;
        let cookies = AppendHeaders([cookie, Cookie::OidcAttempt.clear(config)]);
        Ok((cookies, Redirect::to(&format!("{}{}", console::base(config), attempt.next))).into_response())
    };
    finished.await.unwrap_or_else(|why: String| refusal(&app, &why))
}

fn refusal(app: &App, why: &str) -> Response {
    let catalog = app.engine.catalog();
    let why = text::visible(&text::clip(&catalog.redactor.redact(&text::one_line(why)), 400)).into_owned();
    if LOGGED_FAILURES.allows() {
        tracing::warn!("a sign-in through OpenID Connect failed: {why}");
    }
    console::sign_in(&catalog.config, "", Some(&format!("You are not signed in: {why}.")))
}
