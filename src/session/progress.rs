//! Notices when the model has stopped learning anything: repeats, near-repeats and A-B-A-B all come to that.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;

use super::{Session, Step};
use crate::{catalog::config::Limits, period::Period, text};

const MAX_IDLE_IN_A_ROW: usize = 3;
const MAX_IDLE: usize = 5;
/// Commands are compared up to here.
const COMMAND_CHARS: usize = 200;

/// Of one thought: the turns from some news to a report or a proposal.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    began_at: Option<Timestamp>,
    /// The last turn is counted as idle until it brings something.
    idle_in_a_row: usize,
    idle: usize,
    refusals: Vec<String>,
}

impl Progress {
    pub(super) fn next_turn(&mut self, is_the_first: bool, at: Timestamp) {
        if is_the_first {
            *self = Self { began_at: Some(at), ..Self::default() };
        }
        (self.idle_in_a_row, self.idle) = (self.idle_in_a_row + 1, self.idle + 1);
    }

    pub(super) fn learned(&mut self) {
        if std::mem::take(&mut self.idle_in_a_row) > 0 {
            self.idle -= 1;
        }
    }

    /// A mistake is news the first time.
    pub(super) fn refused(&mut self, what: &str, reason: &str) {
        let refusal = text::digest(&format!("{} {reason}", shape(what)));
        if !self.refusals.contains(&refusal) {
            self.refusals.push(refusal);
            self.learned();
        }
    }
}

/// A command without its numbers, its quotes or the order of its words.
fn shape(command: &str) -> String {
    let bare: String =
        command.chars().filter(|c| !c.is_ascii_digit() && !"'\"".contains(*c)).take(COMMAND_CHARS).collect();
    let mut words: Vec<_> = bare.split_whitespace().collect();
    words.sort_unstable();
    words.join(" ")
}

/// Such as `sda1` and `web-2`, which are different things however alike they look.
fn numbered_names(command: &str) -> BTreeSet<&str> {
    let is_one = |word: &&str| {
        word.starts_with(|c: char| c.is_alphabetic() || c == '/') && word.contains(|c: char| c.is_ascii_digit())
    };
    command.split([' ', '=', '\'', '"']).filter(is_one).collect()
}

impl Session {
    /// A read that is much like earlier ones is news only if a good part of its output is.
    pub(super) fn is_news(&self, step: &Step) -> bool {
        let own = shape(&step.command);
        let is_alike = |earlier: &&Step| {
            numbered_names(&earlier.command) == numbered_names(&step.command)
                && strsim::normalized_levenshtein(&shape(&earlier.command), &own) > 0.85
        };
        let alike: Vec<_> = self.steps.fresh().map(|(_, step)| step).filter(is_alike).collect();
        let seen: HashSet<_> = alike.iter().flat_map(|earlier| earlier.excerpt.lines()).collect();
        let unseen = step.excerpt.lines().filter(|line| !seen.contains(line)).count();
        alike.iter().all(|earlier| earlier.exit != step.exit) || unseen * 5 > step.excerpt.lines().count()
    }

    /// Why the model's next turn is to be its last, if it is.
    pub fn reason_to_wind_up(&self, limits: &Limits, now: Timestamp) -> Option<String> {
        let (rounds, thought) = (self.start.as_ref()?.rounds, self.conversation.thought());
        let has_lasted =
            |thought: &Progress| thought.began_at.is_some_and(|began| Period::between(began, now) >= limits.reasoning);
        if self.conversation.rounds() + 1 >= usize::from(rounds) {
            Some(all_rounds(rounds))
        } else if thought.is_some_and(|thought| thought.idle_in_a_row >= MAX_IDLE_IN_A_ROW || thought.idle >= MAX_IDLE)
        {
            Some(match self.conversation.was_cut_short() {
                true => {
                    "its replies kept being cut off at its limit of tokens, which the model's `body` can raise".into()
                }
                false => "it was going round in circles".into(),
            })
        } else {
            thought
                .is_some_and(has_lasted)
                .then(|| format!("it reasoned for {} (`limits.reasoning`)", limits.reasoning))
        }
    }
}

pub(super) fn all_rounds(rounds: u16) -> String {
    format!("it used all its {rounds} rounds (`limits.rounds`)")
}
