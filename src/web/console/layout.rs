//! What surrounds every page; and the pages that hold nothing but a message.

use std::sync::LazyLock;

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use maud::{DOCTYPE, Markup, html};

use super::{View, Visit, address, parts::word};
use crate::{
    catalog::{Config, Role},
    text,
    web::ApiError,
};

pub const STYLE: &str = include_str!("console.css");
pub const SCRIPT: &str = include_str!("console.js");
pub const ICON: &str = include_str!("icon.svg");

const PAGES: [(&str, &str); 7] = [
    ("", "Now"),
    ("history", "History"),
    ("alerts", "Alerts"),
    ("memory", "Memory"),
    ("rules", "Rules"),
    ("audit", "Audit"),
    ("trends", "Trends"),
];

/// The path that every link starts from. A proxy may serve the console below one.
pub fn base(config: &Config) -> String {
    format!("{}/", config.public_url.as_ref().map_or("", |url| url.path().trim_end_matches('/')))
}

fn document(config: &Config, title: &str, body: Markup) -> Html<String> {
    static VERSION: LazyLock<String> = LazyLock::new(|| text::digest(&[STYLE, SCRIPT, ICON].concat()).split_off(24));
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                base href=(base(config));
                title { (title) " · stanch" }
                link rel="icon" href={ "assets/icon.svg?" (*VERSION) };
                link rel="stylesheet" href={ "assets/console.css?" (*VERSION) };
                script src={ "assets/console.js?" (*VERSION) } {}
            }
            body { (body) }
        }
    };
    Html(markup.into_string())
}

fn brand() -> Markup {
    html! {
        svg viewBox="0 0 24 24" aria-hidden="true" { path d="M2 12h5l2.5-7 4 14 2.5-7h6" {} }
        "stanch"
    }
}

pub(super) fn page(visit: &Visit, view: &View) -> Html<String> {
    let (person, here) = (&visit.person, visit.page.split(['/', '?']).next().unwrap_or_default());
    let body = html! {
        a.skip href={ (visit.page) "#main" } { "Skip to the content" }
        header.top {
            a.brand href="" { (brand()) }
            nav aria-label="Pages" {
                @for (path, name) in PAGES.into_iter().filter(|(path, _)| *path != "rules" || !person.is_confined()) {
                    a href=(path) aria-current=[(path == here).then_some("page")] { (name) }
                }
            }
            @if person.role >= Role::Operator { a.button.primary #new-task href="new" title="Press n" { "New task" } }
            details.menu {
                summary { (person.name()) }
                div {
                    p.dim { "Signed in as " (word(person.role)) }
                    button #theme type="button" { "Light or dark" }
                    form data-post="sign-out" data-then="sign-in" { button { "Sign out" } output {} }
                    p.dim.keys { kbd { "j" } kbd { "k" } " move " kbd { "/" } " search " kbd { "n" } " new task" }
                }
            }
        }
        p.banner #offline role="status" hidden { "No connection to stanch. This page may be out of date; trying again." }
        main #main tabindex="-1" { (view.content) }
    };
    document(&person.catalog.config, &view.title, body)
}

pub(super) fn failure(error: &ApiError) -> View {
    let title = match error.status {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::FORBIDDEN => "Not for your role",
        StatusCode::BAD_REQUEST => "That address has a mistake",
        _ => "That did not work",
    };
    let content = html! {
        section.notice { h1 { (title) } p { (text::visible(&error.message)) } p { a.button href="" { "Go to Now" } } }
    };
    View { title: title.into(), content }
}

pub fn sign_in(config: &Config, next: &str, refusal: Option<&str>) -> Response {
    let body = html! {
        main.gate {
            h1.brand { (brand()) }
            @if let Some(why) = refusal { p.problem role="alert" { (why) } }
            // The script shows this when the address holds a link's code.
            form #by-link data-post="sign-in" data-then=(next) hidden {
                input type="hidden" name="code";
                p { "This link signs you in, once." }
                button.primary { "Sign in" }
                output {}
            }
            div #other-ways {
                @if config.oidc.is_some() {
                    p { a.button.primary href=(address("oidc/start", [("next", next)])) { "Sign in with your organisation" } }
                    p.dim { "Or open a link made on the daemon's machine:" }
                } @else {
                    p { "To sign in, open a link made on the daemon's machine:" }
                }
                pre { "stanch token NAME --link" }
            }
        }
    };
    let status = if refusal.is_some() { StatusCode::UNAUTHORIZED } else { StatusCode::OK };
    (status, document(config, "Sign in", body)).into_response()
}
