//! The life of one change: proposed, approved, run, checked, and perhaps undone.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Exit, Outcome, Step};
use crate::{catalog::Plan, period::Period};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub plan: Plan,
    pub reason: String,
    pub by: Proposer,
    /// The case and name, when the plan is a playbook's remedy.
    pub remedy: Option<(usize, String)>,
    pub gate: Gate,
    pub hold: Period,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proposer {
    Finding,
    Model { call: usize },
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
    /// The cases that it is meant to fix.
    pub cases: Vec<usize>,
    pub approvals: Vec<String>,
    pub phase: Phase,
    pub started_at: Option<Timestamp>,
    /// Until when the last command that was sent, change or undo, may still be running.
    pub deadline: Option<Timestamp>,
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

#[derive(Clone, Debug, PartialEq)]
pub struct Verification {
    began: Timestamp,
    last_check: Option<Timestamp>,
    pub passing_since: Option<Timestamp>,
    /// How the check failed for good, when an undo is due.
    pub failure: Option<String>,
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
    /// It failed, and had no check.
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
        let reason = step.summary();
        self.phase = match (&step.exit, &self.proposal.plan.verify) {
            (Exit::Unreachable(why) | Exit::Refused(why), _) => Phase::Ending(Ending::NotRun { reason: why.clone() }),
            (Exit::TimedOut(_) | Exit::Lost(_), _) => Phase::Ending(Ending::Unknown { reason }),
            (_, Some(_)) => {
                Phase::Verifying(Verification { began: at, last_check: None, passing_since: None, failure: None })
            }
            (Exit::Status(0), None) => Phase::Ending(Ending::Unverified { reason: "it has no check".into() }),
            (Exit::Status(_) | Exit::Signal(_), None) => Phase::Ending(Ending::Failed { reason }),
        };
        self.result = Some(step.clone());
    }

    /// The check must pass within `settle`, and then keep passing through `hold`.
    pub(super) fn checked(&mut self, step: &Step, at: Timestamp) {
        let Phase::Verifying(verification) = &mut self.phase else { return };
        verification.last_check = Some(at);
        let settled = at >= self.proposal.plan.settle.after(verification.began);
        let unverified = |reason: String| Some(Ending::Unverified { reason });
        let ending = match (&step.exit, verification.passing_since) {
            (Exit::Status(0), since) => {
                let held = at >= self.proposal.hold.after(*verification.passing_since.insert(since.unwrap_or(at)));
                match (held, self.check_passed_before) {
                    (false, _) => None,
                    (true, false) => Some(Ending::Fixed),
                    (true, true) => {
                        unverified("its check already passed before the change, so it proves nothing".into())
                    }
                }
            }
            // 126 and 127 are the shell's way to say that it could not run the program.
            (Exit::Status(status), since) if ![126, 127].contains(status) => {
                let reason = match since {
                    Some(_) => Some(format!("the check passed, then failed again ({})", step.summary())),
                    None => settled.then(|| {
                        format!("the check still fails after {} ({})", self.proposal.plan.settle, step.summary())
                    }),
                };
                verification.failure = reason.clone();
                reason.filter(|_| self.proposal.plan.undo.is_none()).map(|reason| Ending::NotFixed { reason })
            }
            _ => {
                verification.passing_since = None;
                unverified(format!("the check could not run ({})", step.summary())).filter(|_| settled)
            }
        };
        if let Some(ending) = ending {
            self.phase = Phase::Ending(ending);
        }
    }

    pub(super) fn undo_ran(&mut self, step: &Step) {
        let Phase::Undoing { failure } = &self.phase else { return };
        if !matches!(step.exit, Exit::TimedOut(_) | Exit::Lost(_)) {
            self.deadline = None;
        }
        self.phase = Phase::Ending(if step.succeeded() {
            Ending::Undone { reason: failure.clone() }
        } else {
            Ending::UndoFailed { reason: format!("{failure}; the undo: {}", step.summary()) }
        });
    }
}

impl Verification {
    /// Soon at first, then less often, so that a long wait makes about a hundred checks.
    pub(super) fn next_check(&self, proposal: &Proposal) -> Timestamp {
        let Some(last) = self.last_check else { return Timestamp::MIN };
        let longest = ((proposal.plan.settle.0 + proposal.hold.0) / 100).max(Duration::from_secs(2));
        let next =
            Period((Period::between(self.began, last).0 / 4).clamp(Duration::from_millis(250), longest)).after(last);
        next.min(self.passing_since.map_or(proposal.plan.settle.after(self.began), |since| proposal.hold.after(since)))
    }
}

impl Ending {
    /// `None` when the change never came to anything, and says nothing of the alert.
    pub fn outcome(&self) -> Option<Outcome> {
        Some(match self {
            Self::Observed | Self::Withdrawn => return None,
            Self::CalledOff { .. } => Outcome::Cancelled,
            Self::Rejected { .. } => Outcome::Rejected,
            Self::Expired => Outcome::Expired,
            Self::NotRun { .. } | Self::Failed { .. } | Self::UndoFailed { .. } => Outcome::Failed,
            Self::Unknown { .. } | Self::Unverified { .. } => Outcome::Unverified,
            Self::Fixed => Outcome::Fixed,
            Self::NotFixed { .. } => Outcome::NotFixed,
            Self::Undone { .. } => Outcome::Undone,
        })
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
            Self::Expired => write!(f, "The approval expired. Nothing was run."),
            Self::Withdrawn => write!(f, "Withdrawn: the alert resolved first. Nothing was run."),
            Self::CalledOff { reason } => write!(f, "Called off: {reason}. Nothing was run."),
            Self::NotRun { reason } => write!(f, "Not run: {reason}"),
            Self::Unknown { reason } => {
                write!(
                    f,
                    "The result is unknown ({reason}). stanch will neither repeat nor undo it: please look at the host."
                )
            }
            Self::Failed { reason } => write!(f, "The change failed ({reason})."),
            Self::Fixed => write!(f, "The check passed, and kept passing."),
            Self::Unverified { reason } => write!(f, "It ran, but is not verified: {reason}."),
            Self::NotFixed { reason } => write!(f, "Not fixed: {reason}."),
            Self::Undone { reason } => write!(f, "Undone, because {reason}."),
            Self::UndoFailed { reason } => {
                write!(f, "The change did not help and was not undone: {reason}. Please look at the host.")
            }
        }
    }
}
