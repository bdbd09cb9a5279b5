//! What has been learned: the list, and one memory with its offer.

use axum::response::Response;
use maud::{Markup, html};

use super::{View, Visit, lists::Search, parts};
use crate::{
    alert::Labels,
    catalog::Role,
    chat::Tone,
    evolver::Offer,
    memory::{Kind, Memory},
    text,
    web::{
        ApiError,
        api::{Id, Params, Remembered, memory},
    },
};

pub async fn list(visit: Visit, given: Result<Params<Labels>, ApiError>) -> Response {
    let view = async {
        let (search, (app, person)) = (Search::of("memory", given)?, visit.asks());
        let list = memory::list(app, person, search.params()?, search.params()?).await?.0;
        let controls = html! {
            (search.choice("kind", "Any kind", [Kind::Experience, Kind::Fact, Kind::Procedure]))
            @if visit.person.role >= Role::Operator { button type="button" data-opens="add" { "Add a fact" } }
            a.button href="api/memory/markdown" download { "Export" }
        };
        let rows = html! { ul.rows { @for memory in &list.items { (row(memory)) } } };
        let when_new = "Nothing yet. stanch learns from each session that ends, and from what you tell it.";
        let View { title, content } =
            search.view("Memory", "A symptom, a cause or a fact, in any words", controls, &list, rows, when_new);
        Ok(View { title, content: html! { (content) (parts::dialog("add", "Add a fact", adding())) } })
    };
    visit.show(view).await
}

fn badge(memory: &Remembered) -> Markup {
    if memory.has_an_offer {
        parts::badge(Tone::Good, "offer")
    } else {
        parts::badge(Tone::Quiet, &parts::word(memory.kind))
    }
}

fn row(memory: &Remembered) -> Markup {
    html! {
        li { a.row href={ "memory/" (memory.id) } {
            span.state { (badge(memory)) }
            span.what.whole { span { (text::visible(&memory.text)) } }
            span.where {
                code { (memory.place()) }
                span.dim {
                    @if let Some(by) = &memory.by { (by) " · " }
                    @if memory.times > 1 && memory.kind != Kind::Fact { (memory.times) "× · " }
                    (parts::when(memory.last_at))
                }
            }
        } }
    }
}

fn adding() -> Markup {
    html! {
        form data-post="api/memory" {
            label { "Target" input name="target" placeholder="web-1, or deployment/shop/web. Empty for everywhere" autocapitalize="none" spellcheck="false"; }
            label { "Fact" textarea name="text" rows="3" required maxlength=(Memory::MOST_CHARS) placeholder="shop's logs: /srv/shop/log" {} }
            p.dim { "One that starts with a topic and a colon replaces the last on that topic." }
            div.buttons { button.primary { "Remember" } }
            output {}
        }
    }
}

pub async fn one(visit: Visit, id: Result<Id<String>, ApiError>) -> Response {
    let view = async {
        let ((app, person), Id(id)) = (visit.asks(), id?);
        let memory = memory::one(app.clone(), person.clone(), Id(id.clone())).await?.0;
        let offered = if memory.has_an_offer { Some(memory::offer(app, person, Id(id)).await) } else { None };
        let (api, may_change) = (format!("api/memory/{}", memory.id), visit.person.role >= Role::Operator);
        let forgetting = html! {
            form data-delete=(api) data-then="memory" {
                p { "It is removed for good. A later session can teach it again." }
                div.buttons { button.danger { "Forget it" } }
                output {}
            }
        };
        let content = html! {
            section #memory data-live { (facts(&memory)) }
            @if may_change {
                form.ask data-post={ (api) "/correct" } {
                    input name="text" required maxlength=(Memory::MOST_CHARS) aria-label="A correction" placeholder="What it should say instead";
                    button { "Correct" }
                    button.danger type="button" data-opens="forget" { "Forget" }
                    output {}
                }
                (parts::dialog("forget", "Forget this?", forgetting))
            }
            @match offered {
                Some(Ok(offered)) => (offer(&memory, &offered.0)),
                Some(Err(error)) => p.dim { (text::visible(&error.message)) },
                None => {}
            }
        };
        Ok(View { title: "Memory".into(), content })
    };
    visit.show(view).await
}

fn facts(memory: &Remembered) -> Markup {
    html! {
        div.heading { h1 { @if memory.subject.is_empty() { "Memory" } @else { (text::visible(&memory.subject)) } } (badge(memory)) }
        dl.meta {
            div { dt { "Target" } dd { code { (memory.place()) } } }
            div { dt { "Source" } dd { (memory.by.as_deref().unwrap_or("inferred")) } }
            div { dt { "Last" } dd { (parts::when(memory.last_at)) } }
            @if memory.kind != Kind::Fact { div { dt { "Times" } dd { (memory.times) } } }
            @if !memory.sessions.is_empty() { div { dt { "Sessions" } dd { @for id in &memory.sessions { a href={ "sessions/" (id) } { (id) } " " } } } }
        }
        div.card {
            p.cause { (text::visible(&memory.text)) }
            @if let Some(old) = &memory.replaced { p.dim { "In place of: " (text::visible(old)) } }
        }
    }
}

fn offer(memory: &Remembered, Offer { name, record, playbook, rule }: &Offer) -> Markup {
    html! {
        section #offer {
            h2 { "An offer" span.dim { "nothing runs unasked until an operator adds these two files" } }
            p.said { (record) }
            @for (part, yaml) in [("playbook", playbook), ("rule", rule)] {
                details.step {
                    summary { code { "stanch memory offer " (memory.id) " " (part) " > " (part) "s/" (name) ".yaml" } }
                    pre { (text::visible(yaml)) }
                }
            }
        }
    }
}
