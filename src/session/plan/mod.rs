//! A task's plan: its steps, which of them are due, and what a person may say between them.
//!
//! It adds no loop. The model is told which steps are due, and its next turn is their work; the turn after that reads
//! their results and does the next ones. So a step costs one request at most, and steps that run together share one.

mod draft;
mod prompt;
mod run;

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use draft::{item_of, tool};
pub(super) use prompt::{request, summary};

use super::{Call, Outcome};
use crate::text;

pub const MAX_STEPS: usize = 12;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlanStep {
    pub text: String,
    /// The steps that must be done first, by their numbers, which start at 1.
    pub needs: Vec<usize>,
    /// The model's own word. Such a step runs alone, and is done only by a change. The policy judges each call.
    pub changes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Pending,
    Running,
    Done,
    /// The model replied in words, and ran nothing for it.
    Answered,
    Failed,
    Skipped,
}

/// What a person says to a plan that waits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "do", rename_all = "snake_case", deny_unknown_fields)]
pub enum Steer {
    GoOn,
    /// Go on, and stop for nothing but approvals.
    RunAll,
    /// That step, or else those that have just run.
    Retry {
        step: Option<usize>,
    },
    /// The model plans what is left afresh.
    Advise {
        text: String,
    },
    SkipRest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum PlanEnding {
    /// No step is left that can run.
    Completed,
    /// The model could not write one, so the task goes on without.
    Unplanned {
        reason: String,
    },
    Stopped {
        reason: String,
    },
    /// Nobody said how to go on.
    Expired,
}

#[derive(Clone, Debug)]
pub struct TaskPlan {
    entries: Vec<Entry>,
    stage: Stage,
    /// Whether it waits for a person, when it is written and after each step.
    pauses: bool,
    /// The steps that ran last.
    latest: Vec<usize>,
}

#[derive(Clone, Debug)]
struct Entry {
    step: PlanStep,
    state: StepState,
    /// Turns in which it came to nothing.
    tries: u8,
    /// What came of the last change that was made for it, though more may be needed.
    changed: Option<Outcome>,
    /// It had a second change, which could not go with the first.
    owes_a_change: bool,
    /// It failed, and on a person's advice other changes have taken its place.
    is_replaced: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Stage {
    /// `fault` is what was wrong with the model's turn since `round`.
    Drafting {
        round: usize,
        fault: Option<String>,
        is_a_repair: bool,
    },
    Paused {
        until: Timestamp,
    },
    Ready,
    /// `work` has what was done for each step in the turns since `round`.
    Running {
        round: usize,
        work: BTreeMap<usize, Work>,
    },
    SkippedRest,
    Ended(PlanEnding),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Work {
    has_words: bool,
    has_a_result: bool,
    /// A call was refused, or gave no result.
    has_a_miss: bool,
    /// A call was refused while its change was under way.
    has_a_second_change: bool,
    change: Option<u32>,
}

impl StepState {
    fn succeeded(self) -> bool {
        matches!(self, Self::Done | Self::Answered)
    }

    pub fn has_run(self) -> bool {
        self.succeeded() || self == Self::Failed
    }
}

impl fmt::Display for StepState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pending => "still to do",
            Self::Running => "running",
            Self::Done => "done",
            Self::Answered => "answered with no command",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        })
    }
}

impl PlanStep {
    /// Such as `after 1, 2; a change`.
    pub fn remarks(&self) -> Option<String> {
        let needs = (!self.needs.is_empty()).then(|| format!("after {}", text::listed(&self.needs)));
        let remarks: Vec<_> = needs.into_iter().chain(self.changes.then(|| "a change".into())).collect();
        (!remarks.is_empty()).then(|| remarks.join("; "))
    }
}

impl TaskPlan {
    pub(super) fn new(pauses: bool, round: usize) -> Self {
        Self { entries: Vec::new(), stage: Stage::drafting(round), pauses, latest: Vec::new() }
    }

    /// Each with its number.
    pub fn steps(&self) -> impl Iterator<Item = (usize, &PlanStep, StepState)> + Clone {
        (1..).zip(&self.entries).map(|(number, entry)| (number, &entry.step, entry.state))
    }

    pub fn step(&self, number: usize) -> Option<(&PlanStep, StepState)> {
        self.entries.get(number.checked_sub(1)?).map(|entry| (&entry.step, entry.state))
    }

    pub fn numbers_of(&self, wanted: impl Fn(StepState) -> bool) -> Vec<usize> {
        self.steps().filter(|(.., state)| wanted(*state)).map(|(number, ..)| number).collect()
    }

    pub fn latest(&self) -> &[usize] {
        &self.latest
    }

    pub fn has_begun(&self) -> bool {
        !self.latest.is_empty()
    }

    pub fn is_being_written(&self) -> bool {
        matches!(self.stage, Stage::Drafting { .. })
    }

    /// Beyond the one that words would answer.
    pub(super) fn has_steps_to_come(&self) -> bool {
        self.numbers_of(|state| matches!(state, StepState::Pending | StepState::Running)).len() > 1
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::SkippedRest | Stage::Ended(_))
    }

    pub(super) fn has_expired(&self) -> bool {
        self.stage == Stage::Ended(PlanEnding::Expired)
    }

    pub(super) fn rest_was_skipped(&self) -> bool {
        self.stage == Stage::SkippedRest
    }

    /// Between steps, the model gets a turn only for a person's question.
    pub(super) fn holds_the_floor(&self) -> bool {
        matches!(self.stage, Stage::Paused { .. } | Stage::Ready)
    }

    /// Those that would run next. Reads go together; a change goes alone, and no step that is listed after it overtakes it.
    pub fn next_steps(&self) -> Vec<usize> {
        let has_succeeded = |number: &usize| self.step(*number).is_some_and(|(_, state)| state.succeeded());
        let is_ready = |step: &PlanStep| step.needs.iter().all(has_succeeded);
        let pending = self.steps().filter(|(.., state)| *state == StepState::Pending);
        let from_first = pending.skip_while(|(_, step, _)| !is_ready(step));
        match from_first.clone().next() {
            Some((number, step, _)) if step.changes => vec![number],
            _ => (from_first.take_while(|(_, step, _)| !step.changes))
                .filter(|(_, step, _)| is_ready(step))
                .map(|(number, ..)| number)
                .collect(),
        }
    }

    /// The step that a call is for. One that names none is for the first that no call has named, and so marks no other done.
    fn step_for(&self, calls: &[Call], index: usize) -> Option<usize> {
        let running = self.numbers_of(|state| state == StepState::Running);
        let named: Vec<_> = calls.iter().map(|call| item_of(call).filter(|item| self.step(*item).is_some())).collect();
        let unclaimed = || running.iter().copied().find(|number| !named.contains(&Some(*number)));
        (*named.get(index)?).or_else(unclaimed).filter(|number| running.contains(number))
    }

    fn set(&mut self, number: usize, state: StepState) {
        if let Some(entry) = number.checked_sub(1).and_then(|index| self.entries.get_mut(index)) {
            entry.state = state;
        }
    }

    fn skip_rest(&mut self) {
        for number in self.numbers_of(|state| !state.has_run()) {
            self.set(number, StepState::Skipped);
        }
    }

    /// Numbers the steps afresh, so that those which the model is about to write follow those that stay.
    fn put_run_steps_first(&mut self) {
        let order = [self.numbers_of(StepState::has_run), self.numbers_of(|state| !state.has_run())].concat();
        let renumbered = |old: &[usize]| -> Vec<_> {
            (1..).zip(&order).filter(|(_, number)| old.contains(number)).map(|(number, _)| number).collect()
        };
        self.entries.sort_by_key(|entry| !entry.state.has_run());
        self.entries.iter_mut().for_each(|entry| entry.step.needs = renumbered(&entry.step.needs));
        self.latest = renumbered(&self.latest);
    }

    fn replace_the_rest(&mut self, new: &[PlanStep]) {
        self.entries.retain(|entry| entry.state.has_run());
        self.latest.retain(|number| *number <= self.entries.len());
        for (_, entry) in (1..).zip(&mut self.entries).filter(|(number, _)| self.latest.contains(number)) {
            entry.is_replaced = entry.state == StepState::Failed && new.iter().any(|step| step.changes);
        }
        self.entries.extend(new.iter().map(Entry::new));
    }

    /// The least alarming outcome that its task can have, given that of its last change.
    pub(super) fn least_outcome(&self, of_changes: Outcome) -> Outcome {
        let changes = || self.entries.iter().filter(|entry| entry.step.changes && !entry.is_replaced);
        if self.has_expired() {
            Outcome::Expired
        } else if (of_changes != Outcome::Undone && changes().any(|entry| entry.state == StepState::Failed))
            || (of_changes == Outcome::Fixed && changes().any(|entry| entry.state != StepState::Done))
        {
            Outcome::NotFixed
        } else if changes().any(|entry| entry.changed == Some(Outcome::Unverified)) {
            Outcome::Unverified
        } else {
            of_changes
        }
    }
}

impl Entry {
    fn new(step: &PlanStep) -> Self {
        Self {
            step: step.clone(),
            state: StepState::Pending,
            tries: 0,
            changed: None,
            owes_a_change: false,
            is_replaced: false,
        }
    }
}

impl Stage {
    fn drafting(round: usize) -> Self {
        Self::Drafting { round, fault: None, is_a_repair: false }
    }
}
