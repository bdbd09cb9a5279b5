//! What a session wants of a person, and what their reply means.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    chat,
    cli::render::{BOLD, DIM, paint},
    session::{ApprovalId, SessionId, Steer},
    text,
    web::{api::SessionDetail, timeline::Content},
};

/// What the frames so far have asked. Only that is put to the person, so they have seen all that led to it.
#[derive(Default)]
pub struct Asked {
    change: Option<ApprovalId>,
    pause: Option<Pause>,
    steps: usize,
    /// The last one that was put to the person.
    shown: Option<Standing>,
}

#[derive(Clone, PartialEq)]
pub struct Pause {
    number: u32,
    after: Vec<usize>,
    next: Vec<usize>,
    of: usize,
}

#[derive(Clone, PartialEq)]
pub enum Question {
    Change(ApprovalId),
    Plan(Pause),
}

#[derive(Clone, PartialEq)]
pub enum Wait {
    Approval { id: ApprovalId, approvers: Vec<String> },
    Held(ApprovalId),
    Plan,
}

#[derive(Clone, PartialEq)]
pub enum Standing {
    Working,
    Question(Question),
    /// For what cannot be given here.
    Elsewhere(Wait),
}

impl Asked {
    pub fn note(&mut self, content: &Content) {
        match content {
            Content::Confirm { approval, .. } => self.change = Some(approval.clone()),
            Content::Plan { steps, .. } => self.steps = steps.len(),
            Content::PlanPause { pause, after, next, .. } => {
                self.pause = Some(Pause { number: *pause, after: after.clone(), next: next.clone(), of: self.steps });
            }
            Content::PlanStep { .. } => self.pause = None,
            Content::Done { .. } => (self.change, self.pause) = (None, None),
            _ => {}
        }
    }

    pub fn forget_what_was_shown(&mut self) {
        self.shown = None;
    }

    pub fn is_anything(&self) -> bool {
        self.change.is_some() || self.pause.is_some()
    }

    /// For `person`, if there is one to ask; and whether that differs from the last time.
    pub fn standing(&mut self, detail: &SessionDetail, person: Option<&str>) -> (Standing, bool) {
        let ask = detail.card.ask.as_ref().filter(|ask| Some(&ask.id) == self.change.as_ref());
        let standing = match (ask, &detail.card.held, self.pause.as_ref().filter(|_| detail.summary.plan_waits)) {
            (Some(ask), ..) if ask.approvers.iter().any(|name| Some(name.as_str()) == person) => {
                Standing::Question(Question::Change(ask.id.clone()))
            }
            (Some(ask), ..) => {
                Standing::Elsewhere(Wait::Approval { id: ask.id.clone(), approvers: ask.approvers.clone() })
            }
            (_, Some(held), _) => Standing::Elsewhere(Wait::Held(held.clone())),
            (.., Some(pause)) if person.is_some() => Standing::Question(Question::Plan(pause.clone())),
            (.., Some(_)) => Standing::Elsewhere(Wait::Plan),
            _ => Standing::Working,
        };
        let is_news = self.shown.replace(standing.clone()).is_none_or(|shown| shown != standing);
        (standing, is_news)
    }
}

impl Question {
    /// Someone who is typing something else must have stopped, and seen the change.
    pub fn quiet_before(&self) -> Duration {
        Duration::from_millis(if matches!(self, Self::Change(_)) { 700 } else { 20 })
    }

    pub fn prompt(&self, target: &str, is_news: bool) -> String {
        let (question, keys) = match self {
            Self::Change(_) => {
                return format!(
                    "{} [y, n, or say why not] ",
                    paint(BOLD, format!("Run this on {}?", text::visible(target)))
                );
            }
            Self::Plan(Pause { after, .. }) if after.is_empty() => {
                ("Start?".into(), "Enter starts · a runs it all · n drops it · or type advice. Each change still asks.")
            }
            Self::Plan(Pause { next, of, .. }) => (
                if next.is_empty() { "Sum up?".into() } else { format!("Go on with {}?", chat::place(next, *of)) },
                "Enter goes on · a runs it all · r retries · s skips the rest · or type advice",
            ),
        };
        let keys = if is_news { format!("\n{}\n", paint(DIM, keys)) } else { String::new() };
        format!("{keys}{} ", paint(BOLD, question))
    }

    /// The path, query and body that carry a reply; or why it decides nothing.
    pub fn request(&self, session: &SessionId, typed: &str) -> Result<(String, Value, Value), &'static str> {
        let words = typed.to_lowercase();
        let first = words.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty());
        Ok(match (self, words.as_str()) {
            (Self::Change(id), "y" | "yes") => (format!("api/approvals/{id}/approve"), json!({}), json!({})),
            (Self::Change(_), _) if first.is_none_or(|first| NEARLY_YES.contains(&first)) => {
                return Err("Only y or yes approves, and n rejects.");
            }
            (Self::Change(id), words) => {
                let reason = (!NO.contains(&words)).then_some(typed);
                (format!("api/approvals/{id}/reject"), json!({}), json!({"reason": reason}))
            }
            (Self::Plan(pause), words) => {
                (format!("api/sessions/{session}/plan"), json!({"pause": pause.number}), json!(steer(words, typed)))
            }
        })
    }
}

const NO: [&str; 5] = ["n", "no", "q", "quit", "exit"];
/// Too unsure to approve, and surely no reason against.
const NEARLY_YES: [&str; 9] = ["y", "yy", "yes", "yeah", "yep", "ok", "okay", "sure", "approve"];

fn steer(word: &str, typed: &str) -> Steer {
    match word.split_whitespace().collect::<Vec<_>>().as_slice() {
        [] | ["y" | "yes" | "ok" | "go"] | ["go", "on"] => Steer::GoOn,
        ["a" | "all"] => Steer::RunAll,
        ["r" | "retry"] => Steer::Retry { step: None },
        ["r" | "retry", number] if let Ok(step) = number.parse() => Steer::Retry { step: Some(step) },
        ["s" | "skip"] => Steer::SkipRest,
        [word] if NO.contains(word) => Steer::SkipRest,
        _ => Steer::Advise { text: typed.into() },
    }
}

impl Wait {
    pub fn advice(&self, session: &SessionId, is_alone: bool) -> String {
        let resume = format!("`stanch ask --resume {session}`");
        match self {
            Self::Approval { id, approvers } if approvers.is_empty() => {
                format!("The approval {id} waits, and nobody under `people` may give it.")
            }
            Self::Approval { id, approvers } if is_alone => format!(
                "The approval {id} waits for {}. No daemon runs, so nobody has been called: decide in a terminal, with {resume}.",
                approvers.join(" or ")
            ),
            Self::Approval { id, approvers } => {
                format!(
                    "The approval {id} waits for {}:\n  stanch approve {id}\n  stanch reject {id}",
                    approvers.join(" or ")
                )
            }
            Self::Held(id) if is_alone => {
                format!("The change {id} is held. No daemon runs; with `stanch serve`, it goes on once it may.")
            }
            Self::Held(id) => format!("It goes on by itself once it may. `stanch reject {id}` calls it off."),
            Self::Plan => format!("Its plan waits for a word: in a terminal, with {resume}, or in the console."),
        }
    }
}
