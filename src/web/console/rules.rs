//! The rules, with a box to try an alert.

use axum::response::Response;
use maud::{Markup, html};
use serde_json::{Map, Value};

use super::{View, Visit, parts};
use crate::{
    catalog::Autonomy,
    chat::Tone,
    text,
    web::{
        ApiError,
        api::{
            Payload,
            rules::{self, RuleSummary, Trial},
        },
    },
};

/// The rest are in the API, and a trial finds any of them.
const MOST: usize = 300;

pub async fn page(visit: Visit) -> Response {
    visit.show(view(&visit, html! {})).await
}

/// The script posts the box here, and takes the result out of the page.
pub async fn trial(visit: Visit, trial: Payload<Trial>) -> Response {
    let result = match rules::route(visit.person.clone(), trial).await {
        Ok(reports) => html! { @for report in &reports.items { (destination(report)) } },
        Err(error) => html! { p.problem role="alert" { (text::visible(&error.message)) } },
    };
    visit.show(view(&visit, result)).await
}

async fn view(visit: &Visit, result: Markup) -> Result<View, ApiError> {
    let (built_in, own): (Vec<_>, Vec<_>) =
        rules::list(visit.person.clone()).await?.0.items.into_iter().partition(|rule| rule.built_in);
    let content = html! {
        div.heading { h1 { "Rules" } span.dim { "The first that matches an alert wins." } }
        div.columns.reversed {
            div {
                section {
                    h2 { "Yours" }
                    (list(&own[..own.len().min(MOST)]))
                    @if own.is_empty() { (parts::nothing("None. The built-in ones take every alert.")) }
                    @if own.len() > MOST { p.more.dim { "And " (own.len() - MOST) " more." } }
                }
                section { h2 { "Built in" } (list(&built_in)) }
            }
            aside { section {
                h2 { "Try an alert" span.dim { "nothing is stored or run" } }
                form.card #trial {
                    textarea.mono name="alert" rows="5" required spellcheck="false" aria-label="The alert's labels, or a webhook's body"
                        placeholder="alertname=HostOutOfDiskSpace\ninstance=web-1:9100\nmountpoint=/var\n\nor a webhook's JSON" {}
                    div.buttons { button.primary title="Ctrl+Enter" { "Try" } }
                    output {}
                    div #tried role="status" { (result) }
                }
            } }
        }
    };
    Ok(View { title: "Rules".into(), content })
}

fn list(rules: &[RuleSummary]) -> Markup {
    html! {
        ul.rows {
            @for rule in rules {
                li { div.row {
                    span.state {
                        @match (&rule.playbook, rule.autonomy) {
                            (None, _) => (parts::badge(Tone::Quiet, "ignore")),
                            (Some(_), Autonomy::Auto) => (parts::badge(Tone::Working, "auto")),
                            (Some(_), autonomy) => (parts::badge(Tone::Quiet, &parts::word(autonomy))),
                        }
                    }
                    span.what.whole {
                        strong { (rule.name) }
                        code.dim {
                            @if rule.scheduled { "on a schedule" } @else if rule.matchers.is_empty() { "any alert" } @else { (rule.matchers.join("  ")) }
                        }
                    }
                    span.where {
                        @if let Some(playbook) = &rule.playbook {
                            code { (playbook) }
                            span.dim {
                                (rule.quorum) " of " (rule.approvers.as_ref().map_or("any approver".into(), |names| names.join(", ")))
                                @if let Some(channel) = &rule.channel { " · " (channel) }
                            }
                        }
                    }
                } }
            }
        }
    }
}

fn destination(report: &Map<String, Value>) -> Markup {
    let said = |value: &Value| text::visible(&text::plain(value)).into_owned();
    let field = |key: &str| report.get(key).filter(|value| !value.is_null());
    let target = field("target").and_then(Value::as_object).into_iter().flatten().filter(|(_, value)| !value.is_null());
    let target: Vec<_> = target.map(|(_, value)| said(value)).collect();
    let misses = field("explain").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    html! {
        dl.facts {
            @for (label, key) in [("Alert", "alertname"), ("Rule", "rule"), ("Playbook", "playbook"), ("Autonomy", "autonomy"), ("No session", "reason")] {
                @if let Some(value) = field(key) { dt { (label) } dd.warning[key == "reason"] { (said(value)) } }
            }
            dt { "Target" } dd { code { (target.join(" ")) } }
        }
        @if !misses.is_empty() {
            details {
                summary { "Why not the " (text::count(misses.len(), "rule")) " before it" }
                ul.misses { @for miss in misses.iter().take(MOST) { li { strong { (said(&miss["rule"])) } " " span.dim { (said(&miss["why"])) } } } }
            }
        }
    }
}
