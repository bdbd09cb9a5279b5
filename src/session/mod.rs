//! A session: a pure state machine over an append-only journal.
//!
//! [`Session::apply`] folds events into state. From that state and a time, [`Session::due`] says which effects are
//! due. Nothing here does I/O or reads a clock, so recovery after a crash is the ordinary path.

mod apply;
mod calls;
mod change;
mod chart;
mod conversation;
mod decide;
mod due;
mod event;
mod id;
mod plan;
mod progress;
mod prompt;
mod recall;
mod report;
mod step;
mod task;
mod team;
#[cfg(test)]
mod tests;
mod toolbox;
mod transcript;
mod verification;

use std::{fmt, sync::Arc};

use indexmap::IndexMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use calls::{Intent, Read, Wish};
pub use change::{Change, Ending, Gate, Phase, Proposal, Proposer};
pub use chart::Chart;
pub use conversation::{Conversation, Stop};
pub use decide::{Decision, Refusal};
pub use due::{Due, Effect, Lane};
pub use event::{CaseOpening, Event, Probe, Record};
pub use id::{AlertId, ApprovalId, IdPrefix, MemoryId, SessionId};
pub use plan::{MAX_STEPS, PlanEnding, PlanStep, Steer, StepState, TaskPlan};
pub use recall::{
    Fix, Judgement, RUNS_FOR_AN_OFFER, Recipe, Recollection, Repeat, Seen, Sign, SignSource, Teaching, ToolUse,
};
pub use report::{Confidence, Evidence, Report};
pub use step::{Exit, Step, Steps};
pub use task::{Task, Way};
pub use team::{Assignment, MAX_TEAM, Member, Team, Word};
pub use toolbox::steps_for;
pub use transcript::{
    BYTES_PER_TOKEN, Call, CallResult, Input, LastTurn, Opening, Request, Tool, Turn, TurnEnd, Usage,
};
pub use verification::{Reading, Verification};

use crate::{
    alert::{Alert, Target},
    catalog::{Assessment, Config, Settings},
    period::Period,
    text,
};

/// More alerts than this on one target say nothing new, and would swamp the message and the model.
pub const MAX_CASES: usize = 32;
/// With those that have resolved, of which a flapping alert leaves one each time.
const MAX_CASES_EVER: usize = 4 * MAX_CASES;
const MAX_FORMER: usize = 256;
/// How often a session whose work came to nothing is tried again, as its alert is re-sent.
const MAX_RETRIES: u32 = 5;
const MAX_REPLIES: usize = 200;

#[derive(Clone, Debug)]
pub struct Session {
    pub id: SessionId,
    pub target: Target,
    pub settings: Settings,
    /// Those of its rule. A follow-up has a task's while it lasts.
    opened_with: Settings,
    pub opened_at: Timestamp,
    /// `None` while it waits in the queue.
    pub start: Option<Start>,
    pub cases: Vec<Case>,
    pub conversation: Conversation,
    pub steps: Steps,
    /// Over its whole life.
    pub usage: Usage,
    /// What people have lately said, for a summary.
    advice: Vec<String>,
    is_charted: bool,
    pub changes: Vec<Change>,
    /// The first change since the session last reopened. Earlier ones are history.
    first_change: usize,
    /// The ids of the replies that people have written in its thread.
    heard: Vec<String>,
    pub taken_over_by: Option<String>,
    pub cancelled_by: Option<String>,
    /// The work on its alerts was cancelled, which no follow-up undoes.
    alerts_cancelled: bool,
    /// What a person last asked of it.
    pub task: Option<Task>,
    /// How many changes it had when a person last continued it.
    continued_after: Option<usize>,
    continuations: u32,
    /// That of its task, if that asked for one.
    pub plan: Option<TaskPlan>,
    /// How often a plan of its has waited for a person.
    pub plan_pauses: u32,
    /// How many changes it had when a person last gave it a task, or asked for another try.
    tried_afresh_after: usize,
    /// What each of those adds to the rounds that it has used.
    rounds_granted: u16,
    pub team: Team,
    pub judgement: Option<Judgement>,
    /// The ids of the messages with which people have taught it.
    taught: Vec<String>,
    /// The person who wanted the model to look, in place of a known fix.
    pub investigated_for: Option<String>,
    /// When it first had a finding or a report.
    pub diagnosed_at: Option<Timestamp>,
    pub silence: Option<Silence>,
    /// A silence ended the work, whether or not it still holds.
    was_cut_short: bool,
    pub reopenings: u32,
    /// Of those, how many in a row were for an alert that it already knew.
    retries: u32,
    /// Alerts from before it last reopened, each with [`Self::unsettled_since`] as it was then.
    former: Vec<(AlertId, Option<Timestamp>)>,
    pub end: Option<(Outcome, Timestamp)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    /// Its name in the config.
    pub model: Option<String>,
    pub rounds: u16,
    /// Set when Prometheus is to confirm a fix.
    pub prometheus_lag: Option<Period>,
    /// Memory is asked about each case.
    #[serde(default)]
    pub recalls: bool,
}

/// A person's word that the session's alerts are false.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Silence {
    pub by: String,
    #[schemars(with = "String")]
    pub until: Timestamp,
    /// Why Alertmanager does not have it, although one is configured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<String>,
}

impl fmt::Display for Silence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "by {} until {}", self.by, text::utc(self.until))?;
        self.shortfall
            .iter()
            .try_for_each(|why| write!(f, ", in stanch alone: Alertmanager still pages, since it failed ({why})"))
    }
}

/// One alert within a session, with what was learned of it.
#[derive(Clone, Debug)]
pub struct Case {
    pub opening: Arc<CaseOpening>,
    pub resolved: bool,
    /// Why its resolution may be no recovery.
    pub doubt: Option<String>,
    pub assessment: Option<Assessment>,
    /// Why no probe could run.
    pub unreachable: Option<String>,
    /// The number of each probe's step.
    pub probes: IndexMap<String, usize>,
    pub recollection: Option<Arc<Recollection>>,
    /// It waits for that.
    untold: Option<Untold>,
}

/// What the model is to be told of a case.
#[derive(Clone, Debug)]
enum Untold {
    Task(Box<Task>),
    Alert { full: String, short: String, needs_a_model: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Queued,
    Running,
    Waiting,
    Verifying,
    Done,
}

/// From the least alarming to the most. A session of several alerts ends with the worst of theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Resolved,
    Fixed,
    Diagnosed,
    Cancelled,
    Expired,
    Rejected,
    Unverified,
    Undone,
    NotFixed,
    Failed,
}

impl State {
    pub const OPEN: [Self; 4] = [Self::Queued, Self::Running, Self::Waiting, Self::Verifying];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Verifying => "verifying",
            Self::Done => "done",
        }
    }
}

impl Outcome {
    pub const ALL: [Self; 10] = [
        Self::Resolved,
        Self::Fixed,
        Self::Diagnosed,
        Self::Cancelled,
        Self::Expired,
        Self::Rejected,
        Self::Unverified,
        Self::Undone,
        Self::NotFixed,
        Self::Failed,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Resolved => "resolved",
            Self::Fixed => "fixed",
            Self::Diagnosed => "diagnosed",
            Self::Cancelled => "cancelled",
            Self::Expired => "expired",
            Self::Rejected => "rejected",
            Self::Unverified => "unverified",
            Self::Undone => "undone",
            Self::NotFixed => "not_fixed",
            Self::Failed => "failed",
        }
    }
}

/// `team` stands for `own` where there is one.
pub fn all_seen(own: &Target, team: &[Target], sees: impl Fn(&Target) -> bool) -> bool {
    if team.is_empty() { sees(own) } else { team.iter().all(sees) }
}

/// For people: what a session is on.
pub fn subject(own: &Target, team: &[Target]) -> String {
    if team.is_empty() { own.short() } else { format!("a team of {}", team.len()) }
}

/// The first of each set of twins stands for the rest.
pub fn without_twins<'a>(
    cases: impl Iterator<Item = (usize, &'a Case)> + Clone,
) -> impl Iterator<Item = (usize, &'a Case)> + Clone {
    cases.clone().filter(move |(index, case)| {
        !cases.clone().any(|(other, twin)| other < *index && twin.opening.is_twin_of(&case.opening))
    })
}

impl Session {
    pub fn state(&self) -> State {
        match (&self.end, &self.start, self.active_change().map(|change| &change.phase)) {
            (Some(_), ..) => State::Done,
            (None, None, _) => State::Queued,
            (None, _, Some(Phase::Waiting | Phase::Held(_))) => State::Waiting,
            (None, _, Some(Phase::Verifying(_))) => State::Verifying,
            (None, ..) if self.plan_waits_until().is_some() => State::Waiting,
            (None, ..) => State::Running,
        }
    }

    /// A team's sessions tell of each other's targets, so whoever reads one must see them all.
    pub fn is_seen_by(&self, person: &str, config: &Config) -> bool {
        all_seen(&self.target, self.whole_team(), |target| config.sees(person, target))
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.end.map(|(outcome, _)| outcome)
    }

    /// The changes since the session opened or last reopened.
    pub fn current_changes(&self) -> &[Change] {
        &self.changes[self.first_change..]
    }

    /// There is at most one at a time.
    pub fn active_change(&self) -> Option<&Change> {
        self.changes.last().filter(|change| !matches!(change.phase, Phase::Ended(_)))
    }

    pub fn pending_approval(&self) -> Option<&Change> {
        self.active_change().filter(|change| change.phase == Phase::Waiting)
    }

    pub fn change(&self, number: u32) -> Option<&Change> {
        self.changes.iter().find(|change| change.number == number)
    }

    pub fn approval_id(&self, change: &Change) -> ApprovalId {
        ApprovalId { session: self.id.clone(), change: change.number }
    }

    /// The cases that a current change is meant to fix.
    pub fn cases_of<'a>(&'a self, change: &'a Change) -> impl Iterator<Item = &'a Case> {
        change.cases.iter().filter_map(|index| self.cases.get(*index))
    }

    /// Whether a reply is news to a session that is still open.
    pub fn would_hear(&self, message: &str) -> bool {
        self.end.is_none() && self.heard.len() < MAX_REPLIES && !self.heard.iter().any(|heard| heard == message)
    }

    pub fn replies(&self) -> usize {
        self.heard.len()
    }

    /// The name in the config of the one that is at work now.
    pub fn model(&self) -> Option<&str> {
        self.conversation.fallback.as_deref().or(self.start.as_ref()?.model.as_deref())
    }

    pub fn has_model(&self) -> bool {
        self.start.as_ref().is_some_and(|start| start.model.is_some()) && self.conversation.stopped.is_none()
    }

    fn firing(&self) -> impl Iterator<Item = (usize, &Case)> + Clone {
        self.cases.iter().enumerate().filter(|(_, case)| !case.resolved)
    }

    fn distinct(&self) -> impl Iterator<Item = (usize, &Case)> + Clone {
        without_twins(self.firing())
    }

    pub fn has_alert(&self, alert: &AlertId) -> bool {
        self.cases.iter().any(|case| case.opening.id == *alert)
    }

    /// With those that still fired when it last reopened.
    pub fn alerts(&self) -> impl Iterator<Item = &AlertId> {
        self.cases.iter().map(|case| &case.opening.id).chain(self.former.iter().map(|(id, _)| id))
    }

    /// Whether it has ever held the alert.
    pub fn knows_alert(&self, alert: &AlertId) -> bool {
        self.alerts().any(|id| id == alert)
    }

    pub fn takes_alerts(&self) -> bool {
        self.end.is_none() && self.silence.is_none() && self.cancelled_by.is_none() && !self.is_continued()
    }

    /// A critical alert is never kept out by ordinary ones.
    pub fn has_room_for(&self, alert: &Alert) -> bool {
        let rivals = self.cases.iter().filter(|case| case.opening.alert.is_critical() >= alert.is_critical());
        rivals.clone().filter(|case| !case.resolved).count() < MAX_CASES && rivals.count() < MAX_CASES_EVER
    }

    pub fn outcome_for(&self, alert: &AlertId) -> Option<Outcome> {
        self.cases.iter().position(|case| case.opening.id == *alert).map(|case| self.outcome_of(case))
    }

    pub fn ended_within(&self, period: Period, of: Timestamp) -> bool {
        self.end.is_some_and(|(_, ended)| of < period.after(ended))
    }

    /// When the work on this alert ended, if it ended on something that a re-send would put in doubt.
    pub fn unsettled_since(&self, alert: &AlertId) -> Option<Timestamp> {
        let Some(case) = self.cases.iter().position(|case| case.opening.id == *alert) else {
            return self.former.iter().find(|(id, _)| id == alert)?.1;
        };
        let expired_while_held = self
            .current_changes()
            .last()
            .is_some_and(|change| change.was_held && change.ending() == Some(&Ending::Expired));
        let outcome = self.outcome_of(case);
        let came_to_nothing = !self.alerts_cancelled
            && (self.cases[case].unreachable.is_some() || expired_while_held || outcome == Outcome::Cancelled);
        let unsettled =
            outcome == Outcome::Fixed || (came_to_nothing && (self.retries < MAX_RETRIES || self.silence.is_some()));
        self.end.filter(|_| unsettled).map(|(_, ended)| ended)
    }

    /// The case that the message is about: the one being changed, or else the first that still fires.
    pub fn leading_case(&self) -> Option<&Case> {
        let changed = self.current_changes().last().and_then(|change| self.cases.get(change.proposal.case));
        let firing = || self.cases.iter().find(|case| !case.resolved && !case.is_a_task());
        changed.filter(|case| !case.is_a_task()).or_else(firing).or(self.cases.first())
    }

    pub fn title(&self) -> &str {
        self.leading_case().map_or("", |case| &case.opening.title)
    }
}
