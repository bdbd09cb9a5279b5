//! Deciding, from checks over time, whether a change worked.
//!
//! The check must pass within `settle`, and keep passing through `hold`. With Prometheus, the alert's own expression
//! must then clear too.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Exit, Proposal, Step};
use crate::{catalog::Operation, period::Period};

/// An expression over a longer window may fire for hours after a good fix, so it cannot condemn one.
const LONGEST_WINDOW: Period = Period::minutes(15);

const STILL_FIRES: &str = "the alert's expression still fires in Prometheus";

/// What Prometheus says of an alert's expression.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    Cleared,
    /// How far back it looks is not known when it uses a recording rule.
    Firing {
        window: Option<Period>,
    },
    /// The alert is not one of this Prometheus's.
    NoSuchRule,
    /// Its series ended with the pod that they were about.
    Gone,
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verification {
    began: Timestamp,
    pub last_check: Option<Timestamp>,
    /// Why the check alone would be no proof.
    weakness: Option<&'static str>,
    pub passing_since: Option<Timestamp>,
    pub first_passed: Option<Timestamp>,
    pub reading: Option<Reading>,
    /// How it failed for good, when an undo is due.
    pub failure: Option<String>,
}

pub(super) enum Conclusion {
    Worked,
    Failed(String),
    /// The alert is not fixed, and yet the change is not to be undone.
    NotEnough(String),
    Unverified(String),
}

impl Verification {
    pub(super) fn new(began: Timestamp, proposal: &Proposal, check_passed_before: bool) -> Self {
        let weakness = match &proposal.plan.verify {
            None => Some("it has no check"),
            // A remedy's own check may pass between crashes; its author relies on the hold.
            Some(check) => (check_passed_before
                && (proposal.remedy.is_none() || matches!(check, Operation::Ready { .. })))
            .then_some("its check already passed before the change, so it proves nothing"),
        };
        Self {
            began,
            last_check: None,
            weakness,
            passing_since: None,
            first_passed: None,
            reading: None,
            failure: None,
        }
    }

    /// Whether a check that passes at `now` completes the hold.
    pub fn has_held(&self, proposal: &Proposal, now: Timestamp) -> bool {
        now >= proposal.hold.after(self.passing_since.unwrap_or(now))
    }

    /// `step` is `None` where Prometheus is the only check.
    pub(super) fn weigh(
        &mut self,
        proposal: &Proposal,
        step: Option<&Step>,
        reading: Option<&Reading>,
        at: Timestamp,
    ) -> Option<Conclusion> {
        (self.last_check, self.reading) = (Some(at), reading.cloned());
        let Some(failed) = step.filter(|step| !step.succeeded()) else {
            self.first_passed.get_or_insert(at);
            let held_at = proposal.hold.after(*self.passing_since.get_or_insert(at));
            return self.confirm(proposal, reading, Period::between(held_at, at)).filter(|_| at >= held_at);
        };
        if let (Exit::Refused(why), Some(Operation::Ready { .. })) = (&failed.exit, &proposal.plan.verify) {
            return Some(Conclusion::Unverified(why.clone()));
        }
        // A check that has passed, and then cannot tell for a while, gets the time to settle once more.
        let second_chance = self
            .first_passed
            .filter(|_| matches!(failed.exit, Exit::Lost(_)))
            .map(|passed| proposal.hold.after(passed));
        let (summary, settled) =
            (failed.summary(), at >= proposal.plan.settle.after(second_chance.unwrap_or(self.began)));
        // 126 and 127 are the shell's way to say that it could not run the program.
        let ran = matches!(failed.exit, Exit::Status(status) if ![126, 127].contains(&status));
        match (ran, self.passing_since.take()) {
            (true, Some(_)) => Some(Conclusion::Failed(format!("the check passed, then failed again ({summary})"))),
            (true, None) => settled.then(|| {
                Conclusion::Failed(format!("the check still fails after {} ({summary})", proposal.plan.settle))
            }),
            (false, _) if matches!(failed.exit, Exit::Lost(_)) => {
                settled.then(|| Conclusion::Unverified(format!("the check gave no answer ({summary})")))
            }
            (false, _) => settled.then(|| Conclusion::Unverified(format!("the check could not run ({summary})"))),
        }
    }

    /// `waited` is the time since the hold ended.
    fn confirm(&self, proposal: &Proposal, reading: Option<&Reading>, waited: Period) -> Option<Conclusion> {
        let by_the_check_alone =
            || Some(self.weakness.map_or(Conclusion::Worked, |why| Conclusion::Unverified(why.into())));
        let Some(lag) = proposal.prometheus_lag else { return by_the_check_alone() };
        match reading? {
            Reading::Cleared => Some(Conclusion::Worked),
            Reading::NoSuchRule | Reading::Gone => by_the_check_alone(),
            Reading::Unknown(why) => (waited >= lag).then(|| Conclusion::Unverified(why.clone())),
            Reading::Firing { window: Some(window) } if *window > LONGEST_WINDOW => (waited >= lag).then(|| {
                Conclusion::Unverified(format!("the alert's expression looks back {window}, and has not cleared yet"))
            }),
            Reading::Firing { window } if waited.0 < lag.0 + window.unwrap_or(LONGEST_WINDOW).0 => None,
            Reading::Firing { window: None } => {
                Some(Conclusion::Unverified("the alert's expression, over recorded series, has not cleared yet".into()))
            }
            // The model's change may be one step of several, and its own check says that the step was made.
            Reading::Firing { .. } if proposal.remedy.is_none() && self.weakness.is_none() => {
                Some(Conclusion::NotEnough(STILL_FIRES.into()))
            }
            Reading::Firing { .. } => Some(Conclusion::Failed(STILL_FIRES.into())),
        }
    }

    /// By when it would have ended, had the daemon run throughout.
    pub fn latest_end(&self, proposal: &Proposal) -> Timestamp {
        let confirming = proposal.prometheus_lag.map_or(Duration::ZERO, |lag| lag.0 + LONGEST_WINDOW.0);
        Period(proposal.plan.settle.0 + proposal.hold.0 + confirming).after(self.began)
    }

    /// Soon at first, then less often, so that a long wait makes about a hundred checks.
    pub(super) fn next_check(&self, proposal: &Proposal) -> Timestamp {
        let Some(last) = self.last_check else { return Timestamp::MIN };
        let elapsed = Period::between(self.began, last).0;
        let longest = ((proposal.plan.settle.0 + proposal.hold.0) / 100).max(elapsed / 30).max(Duration::from_secs(2));
        let next = Period((elapsed / 4).clamp(Duration::from_millis(250), longest)).after(last);
        let milestone =
            self.passing_since.map_or(proposal.plan.settle.after(self.began), |since| proposal.hold.after(since));
        if milestone > last { next.min(milestone) } else { next }
    }
}
