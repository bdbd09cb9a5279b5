//! History, alerts and the audit: a search, some filters, and a page of results.

use axum::{
    http::Uri,
    response::{IntoResponse, Redirect, Response},
};
use maud::{Markup, html};
use serde::{Serialize, de::DeserializeOwned};

use super::{View, Visit, address, base, parts};
use crate::{
    alert::{Labels, Status},
    chat::Tone,
    session::{Outcome, State},
    store::{
        alerts::AlertRecord,
        audit::{Action, Record},
        index::Origin,
    },
    text,
    web::{
        ApiError,
        api::{self, List, Params},
    },
};

/// A list's address. A form sends each filter that is not set as empty.
pub(super) struct Search {
    page: &'static str,
    given: Labels,
}

impl Search {
    pub(super) fn of(page: &'static str, given: Result<Params<Labels>, ApiError>) -> Result<Self, ApiError> {
        Ok(Self { page, given: given?.0.into_iter().filter(|(_, value)| !value.is_empty()).collect() })
    }

    fn address<'a>(&'a self, after: &'a str) -> String {
        let filters =
            self.given.iter().filter(|(name, _)| *name != "after").map(|(name, value)| (name.as_str(), value.as_str()));
        address(self.page, filters.chain([("after", after)]))
    }

    pub(super) fn params<T: DeserializeOwned>(&self) -> Result<Params<T>, ApiError> {
        let uri: Uri = format!("/{}", self.address(self.value("after"))).parse().map_err(ApiError::bad_request)?;
        Ok(Params(axum::extract::Query::try_from_uri(&uri)?.0))
    }

    fn value(&self, name: &str) -> &str {
        self.given.get(name).map_or("", String::as_str)
    }

    pub(super) fn choice(&self, name: &str, any: &str, options: impl IntoIterator<Item = impl Serialize>) -> Markup {
        html! {
            select name=(name) aria-label=(name) {
                option value="" { (any) }
                @for option in options.into_iter().map(|option| text::plain(&serde_json::json!(option))) {
                    option value=(option) selected[self.value(name) == option] { (option.replace('_', " ")) }
                }
            }
        }
    }

    /// `when_new` is said of a list that has never had anything.
    pub(super) fn view<T>(
        &self,
        title: &str,
        hint: &str,
        choices: Markup,
        list: &List<T>,
        rows: Markup,
        when_new: &str,
    ) -> View {
        let content = html! {
            div.heading {
                h1 { (title) }
                span.dim #total data-live { (parts::number(list.total)) @if list.partial { " so far" } }
            }
            form.search action=(self.page) role="search" {
                input type="search" name="q" value=(self.value("q")) aria-label="Search" placeholder=(hint) autocomplete="off";
                (choices)
                button { "Search" }
            }
            section #results data-live {
                (rows)
                @if list.items.is_empty() {
                    (parts::nothing(if list.partial { "Nothing among the more recent ones." } else if self.given.is_empty() { when_new } else { "Nothing matches." }))
                }
                p.more {
                    @if self.given.contains_key("after") { a.button href=(self.address("")) { "Newest" } }
                    @if let Some(next) = &list.next {
                        a.button #older href=(self.address(next)) data-goes-on[list.items.is_empty()] { "Older" }
                    }
                }
            }
        };
        View { title: title.into(), content }
    }
}

pub async fn history(visit: Visit, given: Result<Params<Labels>, ApiError>) -> Response {
    let view = async {
        let (search, (app, person)) = (Search::of("history", given)?, visit.asks());
        let list = api::sessions::list(app, person, search.params()?, search.params()?).await?.0;
        let choices = html! {
            (search.choice("state", "Any state", State::OPEN.into_iter().chain([State::Done])))
            (search.choice("outcome", "Any outcome", Outcome::ALL))
            (search.choice("origin", "Alerts and tasks", [Origin::Alert, Origin::Task]))
        };
        let when_new = "No session yet. An alert or a task opens one.";
        Ok(search.view(
            "History",
            "Title, target, cause or person",
            choices,
            &list,
            parts::sessions(&list.items),
            when_new,
        ))
    };
    visit.show(view).await
}

pub async fn alerts(visit: Visit, given: Result<Params<Labels>, ApiError>) -> Response {
    let view = async {
        let (search, (app, person)) = (Search::of("alerts", given)?, visit.asks());
        let list = api::alerts::list(app, person, search.params()?, search.params()?).await?.0;
        let choices = search.choice("status", "Firing and resolved", [Status::Firing, Status::Resolved]);
        let rows = html! { ul.rows { @for record in &list.items { (alert(record)) } } };
        Ok(search.view(
            "Alerts",
            "Name, label=value, rule or reason",
            choices,
            &list,
            rows,
            "No alert has come yet. They go to POST /webhook.",
        ))
    };
    visit.show(view).await
}

/// It leads to its session, if it has one.
fn row(session: Option<&crate::session::SessionId>, cells: Markup) -> Markup {
    html! { li { @if let Some(id) = session { a.row href={ "sessions/" (id) } { (cells) } } @else { div.row { (cells) } } } }
}

fn alert(record: &AlertRecord) -> Markup {
    let alert = &record.alert;
    let labels =
        alert.labels.iter().filter(|(name, _)| *name != "alertname").map(|(name, value)| format!("{name}={value}"));
    let cells = html! {
        span.state { (parts::badge(if alert.status == Status::Firing { Tone::NeedsYou } else { Tone::Quiet }, &parts::word(alert.status))) }
        span.what {
            strong { (text::visible(&text::clip(alert.name(), 200))) }
            code.dim { (text::visible(&text::clip(&labels.collect::<Vec<_>>().join("  "), 600))) }
            @if let Some(reason) = record.reason.as_ref().filter(|_| record.session.is_none()) { span.reason { "No session: " (text::visible(reason)) } }
        }
        span.where {
            @if let Some(target) = &record.target { code { (target.short()) } }
            span.dim { @if let Some(rule) = &record.rule { (rule) " · " } (parts::when(record.received_at)) }
        }
    };
    row(record.session.as_ref(), cells)
}

/// For the link that a pager's template builds from an alert's labels.
pub async fn find(visit: Visit, labels: Result<Params<Labels>, ApiError>) -> Response {
    let (app, person) = visit.asks();
    let record = match async { api::alerts::find(app, person, labels?).await }.await {
        Ok(record) => record.0,
        Err(error) => return visit.show(async { Err(error) }).await,
    };
    if let Some(id) = &record.session {
        return Redirect::to(&format!("{}sessions/{id}", base(&visit.person.catalog.config))).into_response();
    }
    let content = html! { div.heading { h1 { "This alert has no session" } } ul.rows { (alert(&record)) } };
    visit.show(async { Ok(View { title: "No session".into(), content }) }).await
}

pub async fn audit(visit: Visit, given: Result<Params<Labels>, ApiError>) -> Response {
    let view = async {
        let (search, (app, person)) = (Search::of("audit", given)?, visit.asks());
        let list = api::control::audit(app, person, search.params()?, search.params()?).await?.0;
        let rows = html! { ul.rows { @for record in &list.items { (audited(record)) } } };
        let choices = search.choice("action", "Any action", Action::ALL);
        Ok(search.view("Audit", "A person, target or command", choices, &list, rows, "Nothing has been recorded."))
    };
    visit.show(view).await
}

fn audited(record: &Record) -> Markup {
    let tone = match record.action {
        Action::Refused | Action::Deleted => Tone::NeedsYou,
        Action::Started | Action::Ran | Action::Paused | Action::Held => Tone::Working,
        Action::Approved => Tone::Good,
        _ => record.outcome.map_or(Tone::Quiet, parts::tone_of),
    };
    let cells = html! {
        span.state { (parts::badge(tone, &parts::word(record.action))) }
        span.what.whole {
            span { strong { (record.by) } " " span.dim { (record.detail) } }
            @if let Some(command) = &record.about.command { code { (command) } }
        }
        span.where {
            @if let Some(target) = &record.about.target { code { (target.short()) } }
            span.dim { (parts::when(record.at)) }
        }
    };
    row(record.about.session.as_ref().filter(|_| record.action != Action::Deleted), cells)
}
