//! The life of one change: proposed, approved, run, checked, and perhaps undone.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Exit, Outcome, Reading, Step, Verification, verification::Conclusion};
use crate::{catalog::Plan, period::Period};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub plan: Plan,
    pub reason: String,
    pub by: Proposer,
    /// The alert that it is for.
    pub case: usize,
    /// Its name, when the plan is one of that alert's remedies.
    pub remedy: Option<String>,
    pub gate: Gate,
    pub hold: Period,
    pub prometheus_lag: Option<Period>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proposer {
    Finding,
    Model {
        call: usize,
    },
    /// A verified procedure. It always asks.
    Memory,
}

impl Proposer {
    pub fn is_the_model(self) -> bool {
        matches!(self, Self::Model { .. })
    }
}

/// What stands between a proposal and running it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    /// It never runs.
    Observe,
    Approval,
    /// The operator's rule has said yes in advance.
    Auto,
}

#[derive(Clone, Debug)]
pub struct Change {
    /// From 1.
    pub number: u32,
    pub proposal: Proposal,
    pub proposed_at: Timestamp,
    /// It must have started by then.
    pub expires_at: Timestamp,
    /// Its own case first, and any other that the same check speaks for.
    pub cases: Vec<usize>,
    pub rule: String,
    pub approvals: Vec<String>,
    pub(super) remind_at: Option<Timestamp>,
    pub phase: Phase,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// Until when the last command that was sent, change or undo, may still be running.
    pub deadline: Option<Timestamp>,
    pub was_held: bool,
    pub check_passed_before: bool,
    pub result: Option<Step>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    Waiting,
    Approved,
    /// Approved, but something must pass first.
    Held(String),
    Running,
    Verifying(Verification),
    Undoing {
        failure: String,
    },
    /// Its ending is known, and not yet in the journal.
    Ending(Ending),
    Ended(Ending),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Ending {
    Observed,
    Rejected {
        by: String,
        reason: Option<String>,
    },
    Expired,
    /// Its alerts resolved before it ran.
    Withdrawn,
    Silenced {
        by: String,
    },
    /// Something that it rested on no longer held.
    CalledOff {
        reason: String,
    },
    NotRun {
        reason: String,
    },
    /// It may or may not have happened, so it is neither repeated nor undone.
    Unknown {
        reason: String,
    },
    /// It failed, and no check could say otherwise.
    Failed {
        reason: String,
    },
    Fixed,
    Unverified {
        reason: String,
    },
    NotFixed {
        reason: String,
    },
    Undone {
        reason: String,
    },
    UndoFailed {
        reason: String,
    },
}

impl Change {
    pub fn has_not_started(&self) -> bool {
        matches!(self.phase, Phase::Waiting | Phase::Approved | Phase::Held(_))
    }

    pub fn ending(&self) -> Option<&Ending> {
        if let Phase::Ended(ending) = &self.phase { Some(ending) } else { None }
    }

    /// Whether another change on the same target must wait for this one.
    pub fn occupies_target(&self, now: Timestamp) -> bool {
        match &self.phase {
            Phase::Waiting | Phase::Held(_) => false,
            Phase::Ended(Ending::Unknown { .. } | Ending::UndoFailed { .. }) => {
                self.deadline.is_some_and(|deadline| now < deadline)
            }
            Phase::Ended(_) => false,
            Phase::Approved | Phase::Running | Phase::Verifying(_) | Phase::Undoing { .. } | Phase::Ending(_) => true,
        }
    }

    pub(super) fn ran(&mut self, step: &Step, at: Timestamp) {
        let (reason, verifying) =
            (step.summary(), || Phase::Verifying(Verification::new(at, &self.proposal, self.check_passed_before)));
        self.phase = match (&step.exit, &self.proposal.plan.verify) {
            (Exit::Unreachable(why) | Exit::Refused(why), _) => Phase::Ending(Ending::NotRun { reason: why.clone() }),
            (Exit::TimedOut(_) | Exit::Lost(_), _) => Phase::Ending(Ending::Unknown { reason }),
            // A check that passed anyway cannot excuse a command that failed.
            (_, Some(_)) if !step.succeeded() && self.check_passed_before => Phase::Ending(Ending::Failed { reason }),
            (_, Some(_)) => verifying(),
            (Exit::Status(0), None) if self.proposal.prometheus_lag.is_some() => verifying(),
            (Exit::Status(0), None) => Phase::Ending(Ending::Unverified { reason: "it has no check".into() }),
            (Exit::Status(_) | Exit::Signal(_), None) => Phase::Ending(Ending::Failed { reason }),
        };
        self.result = Some(step.clone());
        self.note_exit(&step.exit, at);
    }

    pub(super) fn checked(&mut self, step: Option<&Step>, reading: Option<&Reading>, after_a_gap: bool, at: Timestamp) {
        let Phase::Verifying(verification) = &mut self.phase else { return };
        // Nobody saw what happened while the daemon was down, so the hold starts over.
        verification.passing_since.take_if(|_| after_a_gap);
        match verification.weigh(&self.proposal, step, reading, at) {
            None => {}
            Some(Conclusion::Failed(reason)) if self.proposal.plan.undo.is_some() => {
                verification.failure = Some(reason)
            }
            Some(Conclusion::Failed(reason) | Conclusion::NotEnough(reason)) => {
                self.phase = Phase::Ending(Ending::NotFixed { reason })
            }
            Some(Conclusion::Unverified(reason)) => self.phase = Phase::Ending(Ending::Unverified { reason }),
            Some(Conclusion::Worked) => self.phase = Phase::Ending(Ending::Fixed),
        }
    }

    /// A command that was asked to stop may take its time, or run as a user whom stanch cannot signal.
    fn note_exit(&mut self, exit: &Exit, at: Timestamp) {
        self.deadline = match exit {
            Exit::TimedOut(limit) => Some(limit.after(at)),
            Exit::Lost(_) => self.deadline,
            Exit::Status(_) | Exit::Signal(_) | Exit::Unreachable(_) | Exit::Refused(_) => None,
        };
    }

    pub(super) fn undo_ran(&mut self, step: &Step, at: Timestamp) {
        self.note_exit(&step.exit, at);
        let Phase::Undoing { failure } = &self.phase else { return };
        self.phase = Phase::Ending(if step.succeeded() {
            Ending::Undone { reason: failure.clone() }
        } else {
            Ending::UndoFailed { reason: format!("{failure}; the undo: {}", step.summary()) }
        });
    }
}

impl Ending {
    /// `None` when the change never came to anything, and says nothing of the alert.
    pub fn outcome(&self) -> Option<Outcome> {
        Some(match self {
            Self::Observed | Self::Withdrawn => return None,
            Self::CalledOff { .. } | Self::Silenced { .. } => Outcome::Cancelled,
            Self::Rejected { .. } => Outcome::Rejected,
            Self::Expired => Outcome::Expired,
            Self::NotRun { .. } | Self::Failed { .. } | Self::UndoFailed { .. } => Outcome::Failed,
            Self::Unknown { .. } | Self::Unverified { .. } => Outcome::Unverified,
            Self::Fixed => Outcome::Fixed,
            Self::NotFixed { .. } => Outcome::NotFixed,
            Self::Undone { .. } => Outcome::Undone,
        })
    }

    /// It ran, and nothing says that it failed.
    pub fn worked(&self) -> bool {
        matches!(self, Self::Fixed | Self::Unverified { .. })
    }

    /// Without the reason, which can quote the host's output.
    pub fn without_output(&self) -> Self {
        let mut ending = self.clone();
        match &mut ending {
            Self::Observed
            | Self::Rejected { .. }
            | Self::Expired
            | Self::Withdrawn
            | Self::Silenced { .. }
            | Self::Fixed => {}
            Self::CalledOff { reason }
            | Self::NotRun { reason }
            | Self::Unknown { reason }
            | Self::Failed { reason }
            | Self::Unverified { reason }
            | Self::NotFixed { reason }
            | Self::Undone { reason }
            | Self::UndoFailed { reason } => {
                *reason = "see `stanch show`".into();
            }
        }
        ending
    }

    /// The target is in a state that nobody knows, so the session stops and calls the approvers.
    pub fn halts(&self) -> bool {
        matches!(self, Self::Unknown { .. } | Self::UndoFailed { .. })
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Observed => write!(f, "Not run: this rule only observes."),
            Self::Rejected { by, reason: None } => write!(f, "Rejected by {by}. Nothing was run."),
            Self::Rejected { by, reason: Some(reason) } => write!(f, "Rejected by {by}: {reason}"),
            Self::Expired => write!(f, "It expired before it could start. Nothing was run."),
            Self::Withdrawn => write!(f, "Withdrawn: the alert ended first. Nothing was run."),
            Self::Silenced { by } => write!(f, "Called off: {by} silenced the alert. Nothing was run."),
            Self::CalledOff { reason } => write!(f, "Called off: {reason}. Nothing was run."),
            Self::NotRun { reason } => write!(f, "Not run: {reason}"),
            Self::Unknown { reason } => {
                write!(
                    f,
                    "The result is unknown ({reason}). stanch will neither repeat nor undo it: please look at the target."
                )
            }
            Self::Failed { reason } => write!(f, "The change failed ({reason})."),
            Self::Fixed => write!(f, "The check passed, and kept passing."),
            Self::Unverified { reason } => write!(f, "It ran, but is not verified: {reason}."),
            Self::NotFixed { reason } => write!(f, "Not fixed: {reason}."),
            Self::Undone { reason } => write!(f, "Undone: {reason}."),
            Self::UndoFailed { reason } => {
                write!(f, "The change did not help and was not undone: {reason}. Please look at the target.")
            }
        }
    }
}
