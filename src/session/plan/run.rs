//! A plan within its session: what follows from each turn, and from what a person says.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Mark, PlanEnding, PlanStep, Stage, Steer, StepState, TaskPlan, item_of, prompt};
use crate::{
    session::{Call, Ending, Event, Exit, Proposer, Refusal, Session, conversation::Urgency},
    text,
};

/// A step whose calls come to nothing in so many turns has failed.
const TRIES: u8 = 2;

impl Session {
    /// Until when its plan waits for a person, if it does.
    pub fn plan_waits_until(&self) -> Option<Timestamp> {
        match self.plan_at_rest()?.stage {
            Stage::Paused { until } => Some(until),
            _ => None,
        }
    }

    pub fn is_planning(&self) -> bool {
        self.plan.as_ref().is_some_and(TaskPlan::is_being_written)
    }

    /// With no call, change or question under way.
    fn plan_at_rest(&self) -> Option<&TaskPlan> {
        let talk = &self.conversation;
        let is_busy = talk.unanswered().next().is_some() || self.active_change().is_some() || talk.wants_turn(true);
        let goes_on = self.has_model() && self.cancelled_by.is_none() && self.end.is_none();
        self.plan.as_ref().filter(|_| goes_on && !is_busy)
    }

    /// `pause` is the number of the pause that the person has seen, so that a late answer passes no later one.
    pub fn steer(&self, by: &str, confined: bool, pause: Option<u32>, steer: &Steer) -> Result<Event, Refusal> {
        let refused = |words: String| Err(Refusal::NotNow(words));
        let Some(plan) = self.plan.as_ref().filter(|_| self.plan_waits_until().is_some()) else {
            return refused("It has no plan that waits.".into());
        };
        match steer {
            _ if pause.is_some_and(|pause| pause != self.plan_pauses) => refused("The plan has gone on since.".into()),
            Steer::SkipRest if !plan.has_begun() => Ok(Event::Cancelled { by: by.into() }),
            Steer::Retry { step: None } if !plan.has_begun() => refused("No step has run yet.".into()),
            Steer::Retry { step: Some(step) } if !plan.step(*step).is_some_and(|(_, state)| state.has_run()) => {
                refused(format!("No step {step} has run."))
            }
            _ => Ok(Event::PlanSteered { by: by.into(), steer: steer.clone(), confined }),
        }
    }

    /// Why the plan rules out a call, if it does.
    pub(in crate::session) fn against_the_plan(&self, call: &Call) -> Option<String> {
        let plan = self.plan.as_ref()?;
        if plan.is_being_written() {
            return (call.name != "plan").then(|| "call plan first, and nothing else".into());
        }
        if plan.holds_the_floor() && !self.conversation.is_answering() {
            return Some("wait until you are told which items are due".into());
        }
        let (step, state) = item_of(call).and_then(|item| plan.step(item))?;
        let why = match state {
            StepState::Pending => "is not due yet",
            StepState::Skipped => "was skipped",
            _ => return None,
        };
        Some(format!("“{}” {why}", text::clip(&step.text, 80)))
    }

    pub(in crate::session) fn plan_conclusion(&self, now: Timestamp) -> Option<Event> {
        let (plan, rounds) = (self.plan_at_rest()?, self.conversation.rounds());
        let ended = |ending| Some(Event::PlanEnded { ending });
        match &plan.stage {
            Stage::Drafting { round, fault, is_a_repair } if rounds > *round => {
                let reason = fault.clone().unwrap_or_else(|| "it did not call `plan`".into());
                if *is_a_repair {
                    ended(PlanEnding::Unplanned { reason })
                } else {
                    Some(Event::PlanReturned { reason })
                }
            }
            Stage::Running { round, marks } if rounds > *round => {
                Some(Event::StepsEnded { steps: self.step_results(plan, marks) })
            }
            Stage::Ready if let Some(reason) = self.reason_to_stop(plan) => ended(PlanEnding::Stopped { reason }),
            Stage::Paused { until } if now >= *until => ended(PlanEnding::Expired),
            Stage::Ready => match plan.next_steps() {
                steps if steps.is_empty() => ended(PlanEnding::Completed),
                steps => Some(Event::StepsBegun { steps }),
            },
            _ => None,
        }
    }

    fn reason_to_stop(&self, plan: &TaskPlan) -> Option<String> {
        let of_change = match self.changes[self.tried_afresh_after..].last().and_then(|change| change.ending()) {
            // A bare "no" means stop; a reason is advice.
            Some(Ending::Rejected { by, reason: None }) => Some(format!("{by} rejected its change")),
            Some(Ending::Expired) => Some("its change expired".into()),
            _ => None,
        };
        let is_unfinished = !plan.numbers_of(|state| state == StepState::Pending).is_empty();
        of_change.or_else(|| self.conversation.reason_for_last_turn().filter(|_| is_unfinished).map(Into::into))
    }

    fn step_results(&self, plan: &TaskPlan, marks: &BTreeMap<usize, Mark>) -> Vec<(usize, StepState)> {
        let running = (1..).zip(&plan.entries).filter(|(_, entry)| entry.state == StepState::Running);
        let state = |mark: Option<&Mark>, tries: u8| match mark {
            Some(Mark::Words) => StepState::Answered,
            Some(Mark::Read) => StepState::Done,
            Some(Mark::NoResult) if tries + 1 >= TRIES => StepState::Failed,
            Some(Mark::NoResult) | None => StepState::Pending,
            Some(Mark::Change(number)) => match self.change(*number).and_then(|change| change.ending()) {
                Some(Ending::Fixed | Ending::Unverified { .. }) => StepState::Done,
                Some(Ending::Rejected { reason: Some(_), .. }) => StepState::Pending,
                _ if self.change(*number).is_some_and(|change| change.started_at.is_some()) => StepState::Failed,
                _ => StepState::Skipped,
            },
        };
        running.map(|(number, entry)| (number, state(marks.get(&number), entry.tries))).collect()
    }

    /// Notes what an event, which the session has just taken in, means for the steps that run.
    pub(in crate::session) fn follow_plan(&mut self, event: &Event) {
        let (talk, changes) = (&self.conversation, self.changes.len() as u32);
        let Some(plan) = &mut self.plan else { return };
        if let (Stage::Drafting { fault, .. }, Event::CallRefused { what, reason, .. }) = (&mut plan.stage, event)
            && what == "plan"
        {
            *fault = Some(reason.clone());
        }
        let (call, mark) = match event {
            Event::Read { call, step, .. } if matches!(step.exit, Exit::Status(_)) => (Some(*call), Mark::Read),
            Event::Repeated { call, .. } => (Some(*call), Mark::Read),
            Event::Read { call, .. } | Event::CallRefused { call, .. } => (Some(*call), Mark::NoResult),
            Event::Proposed(proposal) if let Proposer::Model { call } = proposal.by => {
                (Some(call), Mark::Change(changes))
            }
            Event::Reported { .. } if talk.calls().len() == 1 => (None, Mark::Words),
            Event::ModelAnswered { turn, .. } if turn.is_an_answer() => (None, Mark::Words),
            _ => return,
        };
        // What it does for a person's question is no step's work, unless it says so.
        let names_its_step = call.and_then(|call| item_of(talk.calls().get(call)?)).is_some();
        let step = match call {
            _ if talk.is_answering() && !names_its_step => None,
            Some(call) => plan.step_for(talk.calls(), call),
            None => plan.numbers_of(|state| state == StepState::Running).first().copied(),
        };
        if let (Stage::Running { marks, .. }, Some(step)) = (&mut plan.stage, step) {
            marks.entry(step).and_modify(|earlier| *earlier = mark.max(*earlier)).or_insert(mark);
        }
    }

    pub(in crate::session) fn planned(&mut self, call: usize, steps: &[PlanStep], at: Timestamp) {
        let Some(plan) = &mut self.plan else { return };
        plan.rewritten(steps);
        self.conversation.answer(call, prompt::PLANNED.into(), false);
        self.between_steps(true, at);
    }

    pub(in crate::session) fn plan_returned(&mut self, reason: &str) {
        let round = self.conversation.rounds();
        let Some(plan) = &mut self.plan else { return };
        plan.stage = Stage::Drafting { round, fault: None, is_a_repair: true };
        self.conversation.ask_more(prompt::repair(reason));
    }

    pub(in crate::session) fn steps_begun(&mut self, steps: &[usize]) {
        let Some(plan) = &mut self.plan else { return };
        steps.iter().for_each(|number| plan.set(*number, StepState::Running));
        plan.stage = Stage::Running { round: self.conversation.rounds(), marks: BTreeMap::new() };
        self.conversation.ask_more(prompt::due(plan));
    }

    pub(in crate::session) fn steps_ended(&mut self, steps: &[(usize, StepState)], at: Timestamp) {
        let Some(plan) = &mut self.plan else { return };
        if let Stage::Running { marks, .. } = &plan.stage {
            let missed = (1..).zip(&mut plan.entries).filter(|(number, _)| marks.get(number) == Some(&Mark::NoResult));
            missed.for_each(|(_, entry)| entry.tries += 1);
        }
        steps.iter().for_each(|(number, state)| plan.set(*number, *state));
        let ran: Vec<_> = steps.iter().filter(|(_, state)| state.has_run()).map(|(number, _)| *number).collect();
        // Words that end the last step are the task's answer, and leave nothing to ask.
        let is_answered = self.conversation.has_concluded() && plan.next_steps().is_empty();
        let is_news = !ran.is_empty();
        if is_news {
            plan.latest = ran;
        }
        let must_stop = self.plan.as_ref().is_some_and(|plan| self.reason_to_stop(plan).is_some());
        self.between_steps(is_news && !is_answered && !must_stop, at);
    }

    fn between_steps(&mut self, is_worth_a_pause: bool, at: Timestamp) {
        let Some(plan) = &mut self.plan else { return };
        let pauses = plan.pauses && is_worth_a_pause;
        plan.stage = if pauses { Stage::Paused { until: self.settings.expiry.after(at) } } else { Stage::Ready };
        self.plan_pauses += u32::from(pauses);
        self.conversation.rest();
    }

    pub(in crate::session) fn steered(&mut self, by: &str, steer: &Steer) {
        let Some(plan) = &mut self.plan else { return };
        plan.stage = Stage::Ready;
        match steer {
            Steer::GoOn => return,
            Steer::RunAll => return plan.pauses = false,
            Steer::Retry { step } => {
                let again = step.map_or_else(|| plan.latest.clone(), |step| vec![step]);
                for (_, entry) in (1..).zip(&mut plan.entries).filter(|(number, _)| again.contains(number)) {
                    (entry.state, entry.tries) = (StepState::Pending, 0);
                }
                self.conversation.note(prompt::retry(by, &again), Urgency::Background);
            }
            Steer::Advise { text } => {
                plan.stage = Stage::drafting(self.conversation.rounds());
                self.conversation.ask_more(prompt::advice(by, text, plan));
                self.note_advice(crate::session::prompt::said(by, text));
            }
            Steer::SkipRest => {
                plan.skip_rest();
                plan.stage = Stage::SkippedRest;
                self.conversation.ask_more(prompt::skipped(by));
            }
        }
        self.try_afresh();
    }

    pub(in crate::session) fn plan_ended(&mut self, ending: &PlanEnding) {
        let Some(plan) = &mut self.plan else { return };
        plan.skip_rest();
        plan.stage = Stage::Ended(ending.clone());
        let undone = plan.numbers_of(|state| !state.succeeded());
        match ending {
            PlanEnding::Completed if undone.is_empty() && self.conversation.has_concluded() => {}
            PlanEnding::Completed => self.conversation.ask_more(prompt::completed(&undone)),
            PlanEnding::Unplanned { .. } => self.conversation.ask_more(prompt::UNPLANNED.into()),
            PlanEnding::Stopped { .. } | PlanEnding::Expired => {
                self.conversation.note(prompt::STOPPED.into(), Urgency::Background)
            }
        }
    }

    /// The session has ended, however far its plan had come.
    pub(in crate::session) fn close_plan(&mut self) {
        let results = match &self.plan {
            Some(plan @ TaskPlan { stage: Stage::Running { marks, .. }, .. }) => self.step_results(plan, marks),
            _ => Vec::new(),
        };
        if let Some(plan) = self.plan.as_mut().filter(|plan| !plan.is_over()) {
            results.into_iter().for_each(|(number, state)| plan.set(number, state));
            self.plan_ended(&PlanEnding::Stopped { reason: String::new() });
        }
    }
}
