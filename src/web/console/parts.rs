//! Small pieces that several pages have.

use jiff::Timestamp;
use maud::{Markup, html};
use serde::Serialize;

use crate::{
    chat::{self, Tone},
    session::{Outcome, State},
    store::index::Summary,
    text,
};

/// A value that the API writes as one word, for people.
pub fn word(value: impl Serialize) -> String {
    text::plain(&serde_json::json!(value)).replace('_', " ")
}

/// The script makes it relative, with the local time as its title.
pub fn when(at: Timestamp) -> Markup {
    html! { time datetime=(at.strftime("%FT%TZ")) { (text::utc(at)) } }
}

/// With thousands set apart.
pub fn number(count: u64) -> String {
    let digits = count.to_string().into_bytes();
    digits.rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0} ms", seconds * 1000.0),
        ..10.0 => format!("{seconds:.1} s"),
        ..90.0 => format!("{seconds:.0} s"),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

pub fn badge(tone: Tone, words: &str) -> Markup {
    let class = match tone {
        Tone::NeedsYou => "badge bad",
        Tone::Working => "badge busy",
        Tone::Good => "badge good",
        Tone::Quiet => "badge",
    };
    html! { span class=(class) { (words) } }
}

pub fn tone_of(outcome: Outcome) -> Tone {
    match outcome {
        Outcome::Fixed => Tone::Good,
        Outcome::Resolved | Outcome::Diagnosed | Outcome::Cancelled | Outcome::Rejected => Tone::Quiet,
        Outcome::Expired | Outcome::Unverified | Outcome::Undone | Outcome::NotFixed | Outcome::Failed => {
            Tone::NeedsYou
        }
    }
}

fn standing(summary: &Summary) -> Markup {
    match (summary.outcome, summary.state) {
        (Some(Outcome::Diagnosed), _) if summary.by.is_some() => badge(Tone::Quiet, "answered"),
        (Some(Outcome::Resolved), _) => badge(Tone::Quiet, "resolved"),
        (Some(outcome), _) => badge(tone_of(outcome), chat::outcome_words(outcome)),
        (None, _) if summary.approval.is_some() => badge(Tone::NeedsYou, "to approve"),
        (None, _) if summary.plan_waits => badge(Tone::NeedsYou, "plan waits"),
        (None, State::Waiting) => badge(Tone::Working, "held"),
        (None, state) => badge(Tone::Working, state.as_str()),
    }
}

pub fn sessions(summaries: &[Summary]) -> Markup {
    html! {
        ul.rows {
            @for summary in summaries {
                li {
                    a.row href={ "sessions/" (summary.id) } {
                        span.state { (standing(summary)) }
                        span.what {
                            strong { (text::visible(&summary.title)) }
                            @if let Some(cause) = &summary.cause { span.dim { (text::visible(cause)) } }
                        }
                        span.where {
                            code { (summary.subject()) }
                            span.dim {
                                @if let Some(by) = &summary.by { (by) " · " }
                                @if summary.reopenings > 0 { (summary.reopenings + 1) "× · " }
                                (when(summary.ended_at.unwrap_or(summary.opened_at)))
                            }
                        }
                    }
                }
            }
        }
    }
}

pub fn nothing(words: &str) -> Markup {
    html! { p.nothing { (words) } }
}

/// A button that posts these fields to the API.
pub fn action(path: &str, fields: &[(&str, &str)], label: &str) -> Markup {
    html! {
        form.inline data-post=(path) {
            @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
            button { (label) }
            output {}
        }
    }
}

/// A dialog that a button with `data-opens` opens.
pub fn dialog(id: &str, title: &str, content: Markup) -> Markup {
    html! {
        dialog id=(id) aria-label=(title) {
            // The heading takes the focus, so that a key meant for the page decides nothing.
            header { h2 tabindex="-1" autofocus { (title) } form method="dialog" { button.quiet { "Close" } } }
            (content)
        }
    }
}

pub fn pause_dialog(scope: &str, in_words: &str) -> Markup {
    let form = html! {
        form data-post="api/pause" {
            input type="hidden" name="scope" value=(scope);
            p { "No change starts " (in_words) " until an approver resumes. Diagnosis goes on." }
            label { "Why" input name="reason" autocomplete="off"; }
            label { "For" select name="for" {
                option value="" { "Until resumed" }
                @for length in ["30m", "2h", "12h"] { option { (length) } }
            } }
            div.buttons { button.primary { "Pause" } }
            output {}
        }
    };
    dialog("pause", "Pause changes", form)
}
