//! What passes between stanch and a model. This is a stored format.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Logs and JSON are denser than prose.
pub const BYTES_PER_TOKEN: usize = 3;

/// What starts a transcript, and stays the same throughout it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    /// The identity of the model that it is with.
    pub model: String,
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
    pub results: Vec<CallResult>,
    pub notes: Vec<String>,
    pub last_turn: Option<LastTurn>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallResult {
    /// The call's id.
    pub call: String,
    pub text: String,
    pub is_error: bool,
}

/// A warning to the model that this turn is its last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastTurn {
    pub warning: String,
    /// Why, for people.
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// As the provider sent it, to be sent back unchanged and never shown.
    pub raw: Value,
    pub text: String,
    pub calls: Vec<Call>,
    pub end: TurnEnd,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnEnd {
    #[default]
    Whole,
    CutShort,
    /// The provider wants it sent back, to go on.
    Paused,
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

/// In tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Usage {
    /// With those that were read from the cache or written to it.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Where prices are configured.
    pub cost: Option<f64>,
}

pub struct Request {
    pub opening: Arc<Opening>,
    pub history: Vec<Arc<(Input, Turn)>>,
    pub input: Input,
}

impl Input {
    /// The notes as one message, if there are any.
    pub fn message(&self) -> Option<String> {
        let parts: Vec<_> =
            self.notes.iter().chain(self.last_turn.iter().map(|last| &last.warning)).map(String::as_str).collect();
        (!parts.is_empty()).then(|| parts.join("\n\n"))
    }

    fn bytes(&self) -> usize {
        self.results.iter().map(|result| &result.text).chain(&self.notes).map(String::len).sum()
    }
}

impl Turn {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.calls.is_empty()
    }

    /// A server with no parser for its model's way of calling tools passes the call on as words.
    pub fn has_a_call_in_its_text(&self) -> bool {
        const MARKUP: [&str; 6] = ["<tool_", "[TOOL_CALLS]", "<function=", "<|python_tag|>", "<|tool", "<｜"];
        let is_json = self.text.contains("\"name\"")
            && ["\"arguments\"", "\"parameters\""].iter().any(|key| self.text.contains(key));
        self.calls.is_empty() && (is_json || MARKUP.iter().any(|mark| self.text.contains(mark)))
    }

    /// Whether its words are an answer for people.
    pub fn is_an_answer(&self) -> bool {
        self.calls.is_empty() && self.end == TurnEnd::Whole && !self.has_a_call_in_its_text()
    }
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input.saturating_add(self.output)
    }

    pub fn add(&mut self, more: &Self) {
        let counts = [
            (&mut self.input, more.input),
            (&mut self.output, more.output),
            (&mut self.cache_read, more.cache_read),
            (&mut self.cache_write, more.cache_write),
        ];
        counts.into_iter().for_each(|(own, more)| *own = own.saturating_add(more));
        self.cost = self.cost.into_iter().chain(more.cost).reduce(|own, more| own + more);
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tokens in ({} from the cache), {} out", self.input, self.cache_read, self.output)?;
        self.cost.iter().try_for_each(|cost| write!(f, ", cost {cost:.4}"))
    }
}

impl Request {
    pub fn opening_bytes(&self) -> usize {
        serde_json::json!(self.opening).to_string().len()
    }

    /// All but the opening.
    pub fn message_bytes(&self) -> usize {
        let said = |turn: &Turn| turn.text.len() + turn.calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        self.history.iter().map(|exchange| exchange.0.bytes() + said(&exchange.1)).sum::<usize>() + self.input.bytes()
    }

    /// From the provider's own count of the last request; but one that cuts in silence counts only what it kept.
    pub fn estimated_tokens(&self) -> u64 {
        let counted = self.history.last().map_or(0, |exchange| exchange.1.usage.tokens());
        let by_size = (self.opening_bytes() + self.message_bytes()) / (BYTES_PER_TOKEN + 1);
        counted.saturating_add((self.input.bytes() / BYTES_PER_TOKEN) as u64).max(by_size as u64)
    }
}
