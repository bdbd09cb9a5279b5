//! Now: what one shift would tell the next.

use axum::response::Response;
use maud::{Markup, html};

use super::{View, Visit, address, parts};
use crate::{
    catalog::Role,
    chat::Tone,
    store::{index::Summary, pauses::Scope},
    text,
    web::{
        api::overview::{self, Now},
        auth::Person,
    },
};

const HELD_SHOWN: usize = 5;

pub async fn page(visit: Visit) -> Response {
    let view = async {
        let (app, person) = visit.asks();
        let now = overview::now(app, person).await?.0;
        let title = if now.for_me.is_empty() { "Now".into() } else { format!("({}) Now", now.for_me.len()) };
        Ok(View { title, content: content(&now, &visit.person) })
    };
    visit.show(view).await
}

fn content(now: &Now, person: &Person) -> Markup {
    let may_pause = person.role >= Role::Operator && !person.is_confined();
    let unlisted = now.open - now.for_me.len() - now.waiting.len() - now.running.len();
    let headline = match (now.for_me.len(), now.needs_a_person.len() + now.pauses.len() + now.storms.len()) {
        (0, 0) => "Nothing needs you.".into(),
        (0, _) => "No change waits for you.".into(),
        _ if now.for_me.iter().any(|summary| summary.plan_waits) => "A decision waits for you.".into(),
        (1, _) => "One change waits for you.".into(),
        (count, _) => format!("{count}{} changes wait for you.", if unlisted > 0 { " or more" } else { "" }),
    };
    html! {
        div.heading {
            h1 #headline data-live { (headline) }
            @if may_pause { button type="button" data-opens="pause" { "Pause changes" } }
        }
        div.columns data-poll {
            div {
                (group("for-me", "Waiting for you", "", &now.for_me, None))
                section #attention data-live {
                    h2 { "Needs a person" span.dim { "pauses, storms, and what went badly in the last day" } }
                    (standing_troubles(now, person))
                    (parts::sessions(&now.needs_a_person))
                    @if now.needs_a_person.is_empty() && now.pauses.is_empty() && now.storms.is_empty() {
                        (parts::nothing("No failed change, unknown result or pause."))
                    }
                }
                (group("running", "Running", "", &now.running, Some("Nothing is running.")))
                (group("waiting", "Waiting for others", "another approver, the end of a pause, or a word on a plan", &now.waiting, None))
                div #unlisted data-live {
                    @if unlisted > 0 { p.more { a href="history" { (parts::number(unlisted as u64)) " more are open" } } }
                }
                (group("diagnosed", "Diagnosed, with nothing changed", "in the last day", &now.diagnosed, None))
            }
            aside {
                (group("fixed", "Fixed", "in the last day", &now.fixed, Some("Nothing yet.")))
                section #recurring data-live {
                    h2 { "Keeps coming back" span.dim { "in the last week" } }
                    ul.rows {
                        @for noise in &now.recurring {
                            @let target = noise.target.as_ref().map(ToString::to_string).unwrap_or_default();
                            li { a.row.tally href=(address("history", [("q", format!("{} {target}", noise.alert).as_str())])) {
                                span.what { strong { (text::visible(&noise.alert)) } code.dim { (target.trim_start_matches("host/")) } }
                                span.where { strong { (parts::number(noise.times)) "×" } span.dim { (parts::when(noise.last_at)) } }
                            } }
                        }
                    }
                    @if now.recurring.is_empty() { (parts::nothing("No alert came three times on one target.")) }
                }
            }
        }
        @if may_pause { (parts::pause_dialog("all", "anywhere")) }
    }
}

/// With nothing to say when it is empty, it is not shown.
fn group(id: &str, title: &str, aside: &str, summaries: &[Summary], when_empty: Option<&str>) -> Markup {
    html! {
        section id=(id) data-live {
            @if !summaries.is_empty() || when_empty.is_some() { h2 { (title) span.dim { (aside) } } (parts::sessions(summaries)) }
            @if let Some(words) = when_empty.filter(|_| summaries.is_empty()) { (parts::nothing(words)) }
        }
    }
}

fn standing_troubles(now: &Now, person: &Person) -> Markup {
    html! {
        ul.rows {
            @for pause in &now.pauses {
                li { div.row {
                    span.state { (parts::badge(Tone::Working, "paused")) }
                    span.what { strong { (text::visible(&pause.to_string())) } span.dim { (parts::when(pause.since)) } }
                    @if person.role >= Role::Approver && (matches!(pause.scope, Scope::Target(_)) || !person.is_confined()) {
                        (parts::action("api/resume", &[("scope", &pause.scope.to_string())], "Resume"))
                    }
                } }
            }
            @for storm in &now.storms {
                li { div.row {
                    span.state { (parts::badge(Tone::NeedsYou, "storm")) }
                    span.what {
                        strong { (storm.title()) }
                        span.dim { (text::count(storm.held.len(), "target")) " held back, with no session, since " (parts::when(storm.storm.began_at)) }
                        @if person.role >= Role::Operator {
                            span.buttons {
                                @for held in storm.held.iter().take(HELD_SHOWN) {
                                    (parts::action("api/storms/start", &[("target", &held.target.to_string())], &format!("Start on {}", held.target.short())))
                                }
                            }
                        }
                    }
                } }
            }
        }
    }
}
