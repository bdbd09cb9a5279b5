//! Who may decide on a change, and when.

use jiff::Timestamp;

use super::{Change, Ending, Event, Phase, Session};
use crate::catalog::Config;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Approve,
    Reject { reason: Option<String> },
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("There is no such approval.")]
    NotFound,
    #[error("{person} may not decide on this change. Its approvers are: {approvers}.")]
    NotAnApprover { person: String, approvers: String },
    #[error("You have already approved this change. It needs someone else as well.")]
    AlreadyApproved,
    #[error("This change no longer waits for a decision. {0}")]
    TooLate(String),
    #[error("This change no longer waits for a decision. {0}")]
    Ended(Ending),
    #[error("The role of {person} may not {verb}.")]
    Role { person: String, verb: &'static str },
    #[error("stanch does not know you, so nothing was done. An operator can add your id, {0}, under `people`.")]
    Stranger(String),
    /// What was asked for does not exist.
    #[error("{0}")]
    Unknown(String),
    /// It cannot be done as things stand.
    #[error("{0}")]
    NotNow(String),
    #[error("{0} may see only some targets, and this is not within them.")]
    Confined(String),
    /// The person cannot have seen the whole change.
    #[error("{0}")]
    Unseen(String),
}

impl Session {
    /// Those whom the rule named, and who may approve on this target today.
    pub fn approvers<'c>(&self, config: &'c Config) -> Vec<&'c str> {
        config.approvers_on(&self.target, self.settings.approvers.as_deref())
    }

    /// Whether a change waits for a decision that this person can give.
    pub fn awaits(&self, person: &str, config: &Config) -> bool {
        self.pending_approval().is_some_and(|change| !change.approvals.iter().any(|name| name == person))
            && self.approvers(config).contains(&person)
    }

    pub fn approvals_needed(&self, change: &Change) -> usize {
        if change.phase == Phase::Waiting {
            usize::from(self.settings.quorum).saturating_sub(change.approvals.len())
        } else {
            0
        }
    }

    pub fn decide(
        &self,
        number: u32,
        person: &str,
        decision: &Decision,
        config: &Config,
        now: Timestamp,
    ) -> Result<Event, Refusal> {
        let change = self.change(number).ok_or(Refusal::NotFound)?;
        let approvers = self.approvers(config);
        if !approvers.contains(&person) {
            let approvers = if approvers.is_empty() { "nobody".into() } else { approvers.join(", ") };
            return Err(Refusal::NotAnApprover { person: person.into(), approvers });
        }
        match (&change.phase, decision, self.conclusion(now)) {
            (Phase::Ended(ending), ..) => Err(Refusal::Ended(ending.clone())),
            (_, _, Some(Event::ChangeEnded { ending, .. })) => Err(Refusal::Ended(ending)),
            (_, Decision::Reject { reason }, _) if change.has_not_started() => Ok(Event::ChangeEnded {
                change: number,
                ending: Ending::Rejected { by: person.into(), reason: reason.clone() },
            }),
            (Phase::Waiting, ..) if change.approvals.iter().any(|name| name == person) => Err(Refusal::AlreadyApproved),
            (Phase::Waiting, ..) => Ok(Event::Approved { change: number, by: person.into() }),
            _ if change.approvals.is_empty() => Err(Refusal::TooLate("Its rule lets it run unasked.".into())),
            _ => Err(Refusal::TooLate(format!("It was approved by {}.", change.approvals.join(", ")))),
        }
    }
}
