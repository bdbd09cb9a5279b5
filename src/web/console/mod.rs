//! The console: pages rendered here from the API's own answers. `console.js` keeps them live, and posts their forms.

mod approval;
mod layout;
mod lists;
mod memory;
mod now;
mod parts;
mod progress;
mod rules;
mod session;
mod task;
mod trends;

use std::sync::Arc;

use axum::{
    Router,
    extract::{FromRequestParts, State},
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use maud::Markup;
use url::form_urlencoded;

pub(super) use layout::{base, sign_in};

use super::{ApiError, App, Shared, auth::Person};

pub fn router() -> Router<Arc<App>> {
    // Their address ends in a digest of their content.
    let asset = |kind: &'static str, content: &'static str| {
        get(async move || {
            ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=31536000, immutable")], content)
        })
    };
    Router::new()
        .route("/", get(now::page))
        .route("/new", get(task::page))
        .route("/sessions/{id}", get(session::page))
        .route("/outputs/{key}", get(session::output))
        .route("/find", get(lists::find))
        .route("/history", get(lists::history))
        .route("/alerts", get(lists::alerts))
        .route("/audit", get(lists::audit))
        .route("/memory", get(memory::list))
        .route("/memory/{id}", get(memory::one))
        .route("/rules", get(rules::page).post(rules::trial))
        .route("/trends", get(trends::page))
        .route("/assets/console.css", asset("text/css; charset=utf-8", layout::STYLE))
        .route("/assets/console.js", asset("text/javascript; charset=utf-8", layout::SCRIPT))
        .route("/assets/icon.svg", asset("image/svg+xml", layout::ICON))
}

/// A person on a page. Anyone else is sent to sign in, and then back.
struct Visit {
    app: Arc<App>,
    person: Person,
    /// With its query, and no slash in front.
    page: String,
}

struct View {
    title: String,
    content: Markup,
}

impl FromRequestParts<Arc<App>> for Visit {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let page = parts.uri.path_and_query().map_or("", |whole| whole.as_str()).trim_start_matches('/').to_owned();
        match Person::from_request_parts(parts, app).await {
            Ok(person) => Ok(Self { app: app.clone(), person, page }),
            Err(error) if error.status == StatusCode::UNAUTHORIZED => {
                let sign_in = address("sign-in", [("next", page.as_str())]);
                Err(Redirect::to(&format!("{}{sign_in}", base(&app.engine.catalog().config))).into_response())
            }
            Err(error) => Err(error.into_response()),
        }
    }
}

impl Visit {
    /// The first two arguments of the API's handlers.
    fn asks(&self) -> (Shared, Person) {
        (State(self.app.clone()), self.person.clone())
    }

    async fn show(&self, view: impl Future<Output = Result<View, ApiError>>) -> Response {
        match view.await {
            Ok(view) => layout::page(self, &view).into_response(),
            Err(error) => (error.status, layout::page(self, &layout::failure(&error))).into_response(),
        }
    }
}

/// A page with those of the parameters that are not empty.
fn address<'a>(page: &str, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = parameters.into_iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { page.into() } else { format!("{page}?{query}") }
}
