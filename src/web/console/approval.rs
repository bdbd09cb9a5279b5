//! A change as its approver must see it: whole, with its target, its check and its undo.

use maud::{Markup, html};

use super::parts;
use crate::{
    chat::{Card, Row},
    session::{Change, Session},
    text,
    web::auth::Person,
};

pub fn rows(rows: &[Row]) -> Markup {
    html! {
        @for Row { label, command, text } in rows {
            dt { (label) }
            dd.warning[label == "Warning"] {
                @match command {
                    Some(fields) if label == "Fields" => (before_and_after(fields)),
                    Some(command) => pre.command { (command) },
                    None => {}
                }
                @if !text.is_empty() { span.dim[command.is_some()] { (text) } }
            }
        }
    }
}

/// A value may itself hold the arrow, and then its line is shown as it is.
fn before_and_after(fields: &str) -> Markup {
    html! {
        div.fields {
            @for line in fields.lines() {
                @match line.split_once(": ").and_then(|(field, change)| Some((field, change.split_once(" → ")?))) {
                    Some((field, (before, after))) if !after.contains(" → ") => div { code { (field) } del { (before) } ins { (after) } },
                    _ => div { code { (line) } },
                }
            }
        }
    }
}

/// `paused` is the pause that would hold it.
pub fn asking(session: &Session, change: &Change, card: &Card, paused: Option<&str>, person: &Person) -> Markup {
    let (id, config) = (session.approval_id(change), &person.catalog.config);
    let others = card.ask.iter().flat_map(|ask| &ask.approvers).map(String::as_str).collect::<Vec<_>>().join(", ");
    html! {
        dl.facts {
            dt { "Target" } dd { code { (session.target) } }
            @if card.cause.as_deref() != Some(&*text::visible(&change.proposal.reason)) && card.rows.iter().all(|row| row.label != "Why") {
                dt { "Why" } dd { (text::visible(&change.proposal.reason)) }
            }
            (rows(&card.rows))
            @if let Some(pause) = paused { dt { "Paused" } dd.warning { (text::visible(pause)) ". Once approved, it waits for that to end." } }
        }
        p.dim {
            @if others.is_empty() { "Nobody under `people` may approve it" } @else { "Needs " (session.approvals_needed(change)) " of " (others) }
            " · expires " (parts::when(change.expires_at))
        }
        @if session.approvers(config).contains(&person.name()) {
            div.decide data-approval=(id) {
                @if session.awaits(person.name(), config) {
                    form data-post={ "api/approvals/" (id) "/approve" } { button.primary.approve { "Approve" } output {} }
                }
                form.reject data-post={ "api/approvals/" (id) "/reject" } {
                    input name="reason" aria-label="Why not" placeholder="Why not? (optional)" autocomplete="off";
                    button { "Reject" }
                    output {}
                }
            }
        }
    }
}
