//! What a session needs next.

use jiff::Timestamp;

use super::{
    Case, Change, Ending, Event, Gate, Outcome, Phase, Proposal, Proposer, Session, Silence, TaskPlan, Usage, Word,
    progress, without_twins,
};
use crate::catalog::{Assessment, Autonomy, Plan};

/// For each rank, so that a session with many alerts on a hung host cannot take every worker.
const PROBES_AT_ONCE: usize = 2;

/// What a session's place in a queue depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub critical: bool,
    pub rule: String,
}

/// Work for the pool. At most one of each runs at a time, and its result counts only if it is still due.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// Append [`Session::conclusion`].
    Conclude,
    /// Leave the queue.
    Start {
        critical: bool,
    },
    Probe {
        case: usize,
    },
    Recall {
        case: usize,
    },
    Chart,
    AskModel {
        /// So that the answer to a cancelled request is not taken for that to a follow-up.
        continuations: u32,
        round: usize,
    },
    AnswerCalls {
        round: usize,
    },
    /// Open the sessions of its sub-agents; or, once it is cancelled, cancel them.
    Muster,
    /// Run an approved change. If this is due with the intent already in the journal, its runner has died.
    Run {
        change: u32,
    },
    /// Wait for whatever holds an approved change to pass.
    Release {
        change: u32,
    },
    Check {
        change: u32,
    },
    /// As `Run`, for the undo.
    Undo {
        change: u32,
    },
}

#[derive(Debug, Default, PartialEq)]
pub struct Due {
    pub effects: Vec<Effect>,
    pub wake_at: Option<Timestamp>,
}

impl Session {
    pub fn due(&self, now: Timestamp) -> Due {
        let only = |effect| Due { effects: vec![effect], wake_at: None };
        if self.end.is_some() {
            return Due::default();
        } else if self.conclusion(now).is_some() {
            return only(Effect::Conclude);
        } else if self.start.is_none() {
            return only(Effect::Start { critical: self.lane().critical });
        }
        let of_rank = |critical| {
            self.unprobed()
                .filter(move |case| self.cases[*case].opening.alert.is_critical() == critical)
                .take(PROBES_AT_ONCE)
        };
        let mut due = Due {
            effects: [true, false].into_iter().flat_map(of_rank).map(|case| Effect::Probe { case }).collect(),
            wake_at: None,
        };
        due.effects.extend(self.unrecalled().take(PROBES_AT_ONCE).map(|case| Effect::Recall { case }));
        due.effects.extend(self.needs_a_chart().then_some(Effect::Chart));
        due.effects.extend(self.must_muster().then_some(Effect::Muster));
        due.wake_at = self.plan_waits_until();
        let round = self.conversation.rounds();
        if self.conversation.unanswered().next().is_some() {
            due.effects.push(Effect::AnswerCalls { round });
        } else if self.model_has_the_floor() {
            due.effects.push(Effect::AskModel { round, continuations: self.continuations });
        }
        if let Some(active) = self.active_change() {
            let change = active.number;
            due.wake_at = active.has_not_started().then_some(active.expires_at);
            match &active.phase {
                Phase::Approved | Phase::Running => due.effects.push(Effect::Run { change }),
                Phase::Held(_) => due.effects.push(Effect::Release { change }),
                Phase::Undoing { .. } => due.effects.push(Effect::Undo { change }),
                Phase::Verifying(verification) if verification.failure.is_some() => {
                    due.effects.push(Effect::Undo { change })
                }
                Phase::Verifying(verification) => match verification.next_check(&active.proposal) {
                    next if next <= now => due.effects.push(Effect::Check { change }),
                    next => due.wake_at = Some(next),
                },
                Phase::Waiting => due.wake_at = active.remind_at.into_iter().chain(due.wake_at).min(),
                Phase::Ending(_) | Phase::Ended(_) => {}
            }
        }
        due
    }

    pub fn lane(&self) -> Lane {
        Lane {
            critical: self.firing().any(|(_, case)| case.opening.alert.is_critical()),
            rule: self.leading_case().map(|case| case.opening.rule.clone()).unwrap_or_default(),
        }
    }

    pub fn needs(&self, effect: Effect, now: Timestamp) -> bool {
        self.due(now).effects.contains(&effect)
    }

    /// The event that follows from state and time alone, if there is one.
    pub fn conclusion(&self, now: Timestamp) -> Option<Event> {
        if self.end.is_some() {
            return None;
        }
        if let Some(change) = self.active_change() {
            let ended = self.ending_of(change, now).map(|ending| Event::ChangeEnded { change: change.number, ending });
            let overdue = change.phase == Phase::Waiting && change.remind_at.is_some_and(|at| now >= at);
            return ended
                .or(overdue.then_some(Event::Reminded { change: change.number }))
                .or_else(|| self.out_of_rounds());
        }
        if self.awaits_its_team() {
            return self.out_of_rounds();
        }
        let finished = || Some(Event::Finished { outcome: self.final_outcome() });
        // What ended it before does not end what a person has asked for since.
        let lately = &self.changes[self.continued_after.unwrap_or(self.first_change)..];
        let halted = lately.last().and_then(Change::ending).is_some_and(Ending::halts);
        let is_silenced = self.silence.is_some() && !self.is_continued();
        let has_expired = self.plan.as_ref().is_some_and(TaskPlan::has_expired);
        if halted
            || is_silenced
            || has_expired
            || self.cancelled_by.is_some()
            || self.cases.iter().all(|case| case.resolved)
        {
            return finished();
        }
        self.start.as_ref()?;
        if let Some(proposal) = self.stand_in() {
            Some(Event::Proposed(proposal.into()))
        } else if let Some(stopped) = self.out_of_rounds() {
            Some(stopped)
        } else if let Some(next) = self.plan_conclusion(now).or_else(|| self.team_conclusion()) {
            Some(next)
        } else if self.needs_a_chart()
            || self.plan_waits_until().is_some()
            || self.unprobed().next().is_some()
            || self.unrecalled().next().is_some()
            || self.conversation.unanswered().next().is_some()
            || self.model_has_the_floor()
        {
            None
        } else {
            finished()
        }
    }

    /// Once it has had its last turn, and still wants another.
    fn out_of_rounds(&self) -> Option<Event> {
        let rounds = self.start.as_ref().filter(|_| self.model_has_the_floor())?.rounds;
        let all_used = (self.conversation.rounds() >= usize::from(rounds)).then(|| progress::all_rounds(rounds));
        let reason = all_used.or(self.conversation.overstayed().map(Into::into))?;
        Some(Event::ModelStopped { reason, at_a_limit: true, spent: Usage::default() })
    }

    fn needs_a_chart(&self) -> bool {
        !self.is_charted && self.start.as_ref().is_some_and(|start| start.prometheus_lag.is_some())
    }

    fn ending_of(&self, change: &Change, now: Timestamp) -> Option<Ending> {
        let resolved = || self.cases_of(change).all(|case| case.resolved);
        match &change.phase {
            Phase::Ending(ending) => Some(ending.clone()),
            _ if change.has_not_started() && resolved() => Some(Ending::Withdrawn),
            _ if change.has_not_started()
                && let Some(by) = &self.cancelled_by =>
            {
                Some(Ending::CalledOff { reason: format!("{by} cancelled the session") })
            }
            _ if change.has_not_started()
                && !self.is_for_a_task(change)
                && let Some(Silence { by, .. }) = &self.silence =>
            {
                Some(Ending::Silenced { by: by.clone() })
            }
            _ if change.has_not_started()
                && change.proposal.by == Proposer::Memory
                && let Some(reason) = self.reason_against_repeats() =>
            {
                Some(Ending::CalledOff { reason })
            }
            _ if change.has_not_started() && now >= change.expires_at => Some(Ending::Expired),
            _ => None,
        }
    }

    fn unprobed(&self) -> impl Iterator<Item = usize> {
        // In the middle of a rollout, a probe would blame the change itself, and prepare remedies that are soon stale.
        let rollout =
            self.active_change().filter(|change| change.started_at.is_some() && self.target.is_in_a_cluster());
        let must_wait = move |case: &Case| {
            rollout.is_some_and(|change| {
                self.cases.get(change.proposal.case).is_some_and(|own| !case.shares(&change.proposal, &own.opening))
            })
        };
        let waiting = self.firing().filter(move |(_, case)| case.assessment.is_none() && !must_wait(case));
        without_twins(waiting).map(|(index, _)| index)
    }

    fn model_has_the_floor(&self) -> bool {
        let waits = self.active_change().is_some()
            || self.awaits_its_team()
            || self.plan.as_ref().is_some_and(TaskPlan::holds_the_floor);
        self.has_model() && self.cancelled_by.is_none() && self.conversation.wants_turn(waits)
    }

    /// A known fix; or a finding's remedy, for the first alert that no model is working on and no change has addressed.
    fn stand_in(&self) -> Option<Proposal> {
        if self.is_continued() || self.unrecalled().next().is_some() {
            return None;
        } else if let Some(known) = self.firing().find_map(|(index, _)| self.repeated_fix(index)) {
            return Some(known);
        }
        let open = |(index, case): &(usize, &Case)| {
            !case.resolved && (case.is_sure() || !self.has_model()) && self.changes_for(*index).next().is_none()
        };
        self.cases.iter().enumerate().filter(open).find_map(|(index, case)| {
            let (finding, name, plan) = case.assessment.as_ref()?.choice()?;
            Some(self.proposal(plan.clone(), finding.say.clone(), Proposer::Finding, index, Some(name.into())))
        })
    }

    pub(super) fn proposal(
        &self,
        plan: Plan,
        reason: String,
        by: Proposer,
        index: usize,
        remedy: Option<String>,
    ) -> Proposal {
        let case = self.cases.get(index);
        let choice = case.and_then(|case| case.assessment.as_ref()).and_then(Assessment::choice);
        let chosen_by_a_finding = remedy.is_some() && choice.is_some_and(|(_, _, chosen)| *chosen == plan);
        // Whatever became of it before, a rejection above all, trying again is for a person to decide.
        let first_time = self.current_changes().iter().all(|change| !change.proposal.plan.is_like(&plan))
            && !self.has_rejected(&plan);
        let gate = match self.settings.autonomy {
            Autonomy::Observe => Gate::Observe,
            Autonomy::Auto if chosen_by_a_finding && first_time && !self.is_continued() => Gate::Auto,
            Autonomy::Auto | Autonomy::Ask => Gate::Approval,
        };
        let hold = case.map(|case| case.opening.hold).unwrap_or_default().max(plan.least_hold);
        let prometheus_lag =
            self.start.as_ref().filter(|_| !case.is_some_and(Case::is_a_task)).and_then(|start| start.prometheus_lag);
        Proposal { plan, reason, by, case: index, remedy, gate, hold, prometheus_lag }
    }

    /// At any time, before it last reopened too.
    pub fn has_rejected(&self, plan: &Plan) -> bool {
        self.changes.iter().any(|change| {
            matches!(change.ending(), Some(Ending::Rejected { .. })) && change.proposal.plan.is_like(plan)
        })
    }

    fn final_outcome(&self) -> Outcome {
        // A question about an alert takes nothing from what came of the alert.
        let counts = |index: &usize| {
            *index == 0
                || !self.cases[*index].is_a_task()
                || self.changes_for(*index).any(|change| change.started_at.is_some())
        };
        (0..self.cases.len()).filter(counts).map(|index| self.outcome_of(index)).max().unwrap_or(Outcome::Resolved)
    }

    /// The last change for it decides; with none, whether anything was learned.
    pub fn outcome_of(&self, index: usize) -> Outcome {
        let Some(case) = self.cases.get(index) else { return Outcome::Resolved };
        let of_change =
            |change: &Change| change.ending()?.outcome().filter(|_| change.started_at.is_some() || !case.resolved);
        let no_findings = case.assessment.as_ref().is_none_or(|assessment| assessment.findings.is_empty());
        let model_failed = self.conversation.stopped.as_ref().is_some_and(|stop| !stop.at_a_limit)
            && self.conversation.report.is_none();
        let has_made_way = |change: &Change| {
            change.proposal.by == Proposer::Memory
                && matches!(change.ending(), Some(Ending::CalledOff { .. }))
                && self.conversation.rounds() > 0
        };
        let counts = |change: &&Change| !(has_made_way(change) || (case.is_a_task() && self.is_bygone(change)));
        let changes = || self.changes_for(index).rev().filter(counts);
        // A follow-up that ran nothing, or was cancelled, must not hide what came of the work before it.
        let ran = changes().filter(|change| self.is_continued() && change.started_at.is_some()).find_map(of_change);
        let is_cancelled = if case.is_a_task() { self.cancelled_by.is_some() } else { self.alerts_cancelled };
        let outcome = match ran.or_else(|| changes().find_map(of_change)) {
            Some(Outcome::Fixed) if self.is_half_repeated(index) && case.resolved => Outcome::Resolved,
            Some(Outcome::Fixed) if self.is_half_repeated(index) => Outcome::NotFixed,
            Some(outcome) => outcome,
            None if case.resolved => Outcome::Resolved,
            None if self.silence.is_some() || self.was_cut_short || is_cancelled => Outcome::Cancelled,
            None if case.is_a_task() && self.has_no_answer() => Outcome::Failed,
            None if case.unreachable.is_some() || (model_failed && no_findings) => Outcome::Failed,
            None => Outcome::Diagnosed,
        };
        // One step's fix says nothing of the others.
        self.plan.as_ref().filter(|_| case.is_a_task()).map_or(outcome, |plan| outcome.max(plan.least_outcome(outcome)))
    }

    /// To its task: the target or the whole team was out of reach, or the model stopped short.
    fn has_no_answer(&self) -> bool {
        let talk = &self.conversation;
        self.steps.why_unreachable().is_some()
            || self.team.has_failed()
            || (self.lead().is_some() && matches!(self.word_to_its_lead(), Word::Failed(_)))
            || (talk.stopped.is_some() && self.plan.as_ref().is_some_and(|plan| !plan.is_over()))
            || (talk.stopped.is_some() && talk.answer.is_none() && talk.report.is_none())
    }
}
