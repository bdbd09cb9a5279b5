//! The model's transcript. It only grows: providers refuse an edited history.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::prompt;
use crate::text;

#[derive(Clone, Debug, Default)]
pub struct Conversation {
    opening: Option<Arc<Opening>>,
    history: Vec<Arc<(Input, Turn)>>,
    /// One for each call of the last turn.
    answers: Vec<Option<String>>,
    /// What the model has not been told yet.
    notes: Vec<Note>,
    /// It has called tools, and expects their results.
    mid_thought: bool,
    /// That thought began with a person's question.
    answering: bool,
    pub stopped: Option<String>,
    pub report: Option<Report>,
}

#[derive(Clone, Debug)]
struct Note {
    text: String,
    urgency: Urgency,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// Goes along with the next request, if there is one.
    Background,
    /// Worth a turn, once no change is under way.
    News,
    /// Worth a turn at once.
    Question,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub system: String,
    pub tools: Vec<Tool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

/// What the model is told between two of its turns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// Each call's id, and its result.
    pub results: Vec<(String, String)>,
    pub notes: Vec<String>,
    /// Whether the model was warned that this turn is its last.
    pub last_turn: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// As the provider sent it, to be sent back unchanged and never shown.
    pub raw: Value,
    pub text: String,
    pub calls: Vec<Call>,
    pub cut_short: bool,
    pub tokens: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub cause: String,
    pub evidence: Vec<String>,
    pub next: Option<String>,
}

pub struct Request {
    pub opening: Arc<Opening>,
    pub history: Vec<Arc<(Input, Turn)>>,
    pub input: Input,
}

impl Conversation {
    pub fn rounds(&self) -> usize {
        self.history.len()
    }

    pub fn tokens(&self) -> u64 {
        self.history.iter().map(|exchange| exchange.1.tokens).sum()
    }

    fn calls(&self) -> &[Call] {
        self.history.last().map_or(&[], |exchange| &exchange.1.calls)
    }

    pub fn unanswered(&self) -> impl Iterator<Item = (usize, &Call)> {
        self.calls().iter().enumerate().filter(|(index, _)| self.answers.get(*index).is_some_and(Option::is_none))
    }

    pub(super) fn was_shown(&self, quote: &str) -> bool {
        let quote = text::one_line(quote);
        let inputs = self.history.iter().map(|exchange| &exchange.0);
        let mut shown = inputs.flat_map(|input| input.results.iter().map(|(_, result)| result).chain(&input.notes));
        !quote.is_empty() && shown.any(|shown| text::one_line(shown).contains(&quote))
    }

    /// While a change is under way, only a person's question is worth one.
    pub(super) fn wants_turn(&self, change_under_way: bool) -> bool {
        let enough = if change_under_way { Urgency::Question } else { Urgency::News };
        let goes_on = self.mid_thought && (self.answering || !change_under_way);
        self.unanswered().next().is_none() && (goes_on || self.notes.iter().any(|note| note.urgency >= enough))
    }

    pub(super) fn next_request(&self, opening: impl FnOnce() -> Opening, rounds: u16) -> Request {
        let results = self
            .calls()
            .iter()
            .zip(&self.answers)
            .map(|(call, answer)| (call.id.clone(), answer.clone().unwrap_or_default()));
        Request {
            opening: self.opening.clone().unwrap_or_else(|| Arc::new(opening())),
            history: self.history.clone(),
            input: Input {
                results: results.collect(),
                notes: self.notes.iter().map(|note| note.text.clone()).collect(),
                last_turn: (self.rounds() + 1 == usize::from(rounds)).then(|| prompt::LAST_TURN.into()),
            },
        }
    }

    pub(super) fn note(&mut self, text: String, urgency: Urgency) {
        self.notes.push(Note { text, urgency });
    }

    pub(super) fn take_turn(&mut self, opening: Option<&Opening>, input: &Input, turn: &Turn, is_diagnosis: bool) {
        self.opening = self.opening.take().or_else(|| opening.cloned().map(Arc::new));
        // Notes that came while the request was in flight stay for the next one.
        let urgency = self.notes.drain(..input.notes.len().min(self.notes.len())).map(|note| note.urgency).max();
        self.answering = urgency == Some(Urgency::Question) || (self.answering && self.mid_thought);
        self.answers = vec![turn.cut_short.then(|| prompt::CUT_SHORT.into()); turn.calls.len()];
        self.mid_thought = !turn.calls.is_empty();
        if turn.calls.is_empty() && is_diagnosis && !self.answering {
            self.report = Some(Report { cause: turn.text.clone(), ..Report::default() });
        }
        self.history.push(Arc::new((input.clone(), turn.clone())));
    }

    pub(super) fn answer(&mut self, call: usize, text: String) {
        if let Some(answer) = self.answers.get_mut(call) {
            *answer = Some(text);
        }
    }

    /// The model has reported or proposed, and has no more to say until there is news.
    pub(super) fn rest(&mut self) {
        self.mid_thought = false;
    }
}

impl Input {
    /// The notes as one message, if there are any.
    pub fn message(&self) -> Option<String> {
        let parts: Vec<_> = self.notes.iter().chain(&self.last_turn).map(String::as_str).collect();
        (!parts.is_empty()).then(|| parts.join("\n\n"))
    }
}
