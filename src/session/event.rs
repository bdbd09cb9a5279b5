//! What a journal holds. This is a stored format: add to it, and change nothing.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    AlertId, Assignment, Chart, Ending, Exit, Input, Opening, Outcome, PlanEnding, PlanStep, Proposal, Reading,
    Recollection, Report, SessionId, Silence, Start, Steer, Step, StepState, Task, Teaching, Turn, Usage, Word,
};
use crate::{
    alert::{Alert, Target},
    catalog::{Assessment, Playbook, Settings},
    period::Period,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// Always the first.
    Opened {
        target: Target,
        settings: Settings,
        case: Arc<CaseOpening>,
    },
    /// An alert is still sent well after the session ended, or fires again soon after it resolved.
    Reopened {
        case: Arc<CaseOpening>,
    },
    AlertJoined {
        case: Arc<CaseOpening>,
    },
    AlertResolved {
        alert: AlertId,
        /// Why this may be no recovery.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        doubt: Option<String>,
    },
    Started(Start),
    Probed {
        case: usize,
        probes: Vec<Probe>,
        assessment: Assessment,
    },

    Recalled {
        case: usize,
        recollection: Recollection,
    },
    /// A person wants the model to look, in place of a fix from memory.
    InvestigationAsked {
        by: String,
    },
    /// At any time, after the end too. `message` is its id in the chat.
    Taught {
        by: String,
        teaching: Teaching,
        message: String,
    },

    /// `None` when there was nothing to draw.
    Charted {
        chart: Option<Chart>,
    },

    /// `opening` and `input` are what was sent, so that later requests repeat them word for word.
    ModelAnswered {
        opening: Option<Opening>,
        input: Input,
        turn: Turn,
    },
    /// The playbook's findings stand in from here on.
    ModelStopped {
        reason: String,
        at_a_limit: bool,
        spent: Usage,
    },
    /// The talk goes on from a summary, with this model: the same one, or its fallback.
    TranscriptBegun {
        model: String,
        reason: String,
        summary_bytes: usize,
        spent: Usage,
    },
    /// A read that the step with this number has already made.
    Repeated {
        call: usize,
        step: usize,
    },
    /// It had a quote that no step's output holds. `draft` is the report without it.
    ReportReturned {
        call: usize,
        draft: Report,
        reason: String,
        misquoted: bool,
    },
    Read {
        call: usize,
        reason: String,
        step: Step,
    },
    CallRefused {
        call: usize,
        what: String,
        reason: String,
    },
    Reported {
        call: usize,
        report: Report,
    },

    /// A question or advice. `message` is its id in the chat.
    Said {
        by: String,
        text: String,
        message: String,
        /// As in a [`Task`].
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        confined: bool,
    },
    /// A person asks for more of a session that had ended. `start` has the rounds that it now gets.
    Continued {
        task: Task,
        start: Start,
        settings: Settings,
    },
    Cancelled {
        by: String,
    },

    /// The steps that are still to do. They take the place of any that have not run.
    Planned {
        call: usize,
        steps: Vec<PlanStep>,
    },
    /// The model gets one more turn to write it.
    PlanReturned {
        reason: String,
    },
    StepsBegun {
        steps: Vec<usize>,
    },
    StepsEnded {
        steps: Vec<(usize, StepState)>,
    },
    PlanSteered {
        by: String,
        steer: Steer,
        /// As in a [`Task`].
        confined: bool,
    },
    PlanEnded {
        ending: PlanEnding,
    },

    /// With no `call`, the lead failed to, and each sub-agent has the person's words alone.
    Delegated {
        call: Option<usize>,
        assignments: Vec<Assignment>,
    },
    /// Each sub-agent has its session.
    Enlisted,
    HeardFrom {
        member: SessionId,
        word: Word,
        usage: Usage,
    },

    TakenOver {
        by: String,
    },

    HandedBack {
        by: String,
    },

    Silenced(Silence),
    Unsilenced {
        by: String,
    },

    Proposed(Box<Proposal>),
    Reminded {
        change: u32,
    },
    /// A change that was to run unasked asks after all.
    AutonomyWithdrawn {
        change: u32,
        reason: String,
    },
    Approved {
        change: u32,
        by: String,
    },
    /// An approved change cannot start yet.
    ChangeHeld {
        change: u32,
        reason: String,
    },
    /// What held it has passed.
    ChangeReleased {
        change: u32,
    },
    /// The intent. It is on disk before the command is sent, and a change never starts twice.
    ChangeStarted {
        change: u32,
        timeout: Period,
        check_passed_before: bool,
    },
    ChangeRan {
        change: u32,
        step: Step,
    },
    Checked {
        change: u32,
        step: Option<Step>,
        reading: Option<Reading>,
        after_a_gap: bool,
    },
    UndoStarted {
        change: u32,
        timeout: Period,
    },
    UndoRan {
        change: u32,
        step: Step,
    },
    ChangeEnded {
        change: u32,
        ending: Ending,
    },

    Finished {
        outcome: Outcome,
    },
}

impl Event {
    /// `None` for routine steps, and for those that the audit logs.
    pub fn log_line(&self) -> Option<String> {
        Some(match self {
            Self::Opened { target, case, .. } => match &case.task {
                Some(task) => format!("opened on {target} by {}", task.by),
                None => format!("opened on {target} by the rule {}: {}", case.rule, case.title),
            },
            Self::Reopened { case } => format!("reopened: {}", case.title),
            Self::AlertJoined { case } => format!("joined by: {}", case.title),
            Self::Probed { probes, assessment, .. } => {
                match (assessment.leading(), probes.first().map(|probe| &probe.step.exit)) {
                    (Some(finding), _) => format!("found: {}", finding.say),
                    (None, Some(Exit::Unreachable(advice))) => advice.clone(),
                    (None, _) => return None,
                }
            }
            Self::Recalled { recollection, .. } => format!("goes on without memory: {}", recollection.fault.as_ref()?),
            Self::ModelStopped { reason, .. } => format!("the model stopped: {reason}"),
            Self::TranscriptBegun { model, reason, .. } => {
                format!("going on with the model `{model}`, from a summary: {reason}")
            }
            Self::Reported { report, .. } => format!("the model reports: {}", report.cause),
            Self::Finished { outcome } => format!("finished: {}", outcome.as_str()),
            _ => return None,
        })
    }
}

/// An alert as it enters a session, with a snapshot of its playbook.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CaseOpening {
    pub id: AlertId,
    pub title: String,
    pub alert: Alert,
    pub rule: String,
    pub playbook: Arc<Playbook>,
    pub hold: Period,
    /// The same for each pod of a workload that has the same fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// Set when a person asked for this, and `alert` only stands in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Task>,
}

impl CaseOpening {
    /// Twins are probed once, and share every change.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        self.fault.is_some() && self.fault == other.fault && self.rule == other.rule && self.id != other.id
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub name: String,
    pub step: Step,
}
