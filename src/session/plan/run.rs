//! A plan within its session: what follows from each turn, and from what a person says.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Entry, PlanEnding, PlanStep, Stage, Steer, StepState, TaskPlan, Work, item_of, prompt};
use crate::{
    session::{Call, Change, Ending, Event, Exit, Proposer, Refusal, Session, conversation::Urgency},
    text,
};

/// A step whose calls come to nothing in so many turns has failed.
const TRIES: u8 = 2;

impl Work {
    fn add(&mut self, more: Self) {
        self.has_words |= more.has_words;
        self.has_a_result |= more.has_a_result;
        self.has_a_miss |= more.has_a_miss;
        self.has_a_second_change |= more.has_a_second_change;
        self.change = more.change.or(self.change);
    }
}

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
            Steer::Retry { step: Some(step) }
                if !plan.step(*step).is_some_and(|(_, state)| state != StepState::Pending) =>
            {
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
            Stage::Running { round, .. } if rounds > *round => {
                Some(Event::StepsEnded { steps: self.step_results(plan, &self.work_on(plan)) })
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

    /// A turn that did nothing for any step counts against the first, so that none is asked for without end.
    fn work_on(&self, plan: &TaskPlan) -> BTreeMap<usize, Work> {
        let Stage::Running { work, .. } = &plan.stage else { return BTreeMap::new() };
        let first = plan.numbers_of(|state| state == StepState::Running).first().copied();
        match first.filter(|_| work.is_empty() && !self.conversation.is_answering()) {
            Some(first) => BTreeMap::from([(first, Work { has_a_miss: true, ..Work::default() })]),
            None => work.clone(),
        }
    }

    fn step_results(&self, plan: &TaskPlan, work: &BTreeMap<usize, Work>) -> Vec<(usize, StepState)> {
        let running = (1..).zip(&plan.entries).filter(|(_, entry)| entry.state == StepState::Running);
        running
            .map(|(number, entry)| (number, self.step_result(entry, work.get(&number).copied().unwrap_or_default())))
            .collect()
    }

    fn step_result(&self, entry: &Entry, work: Work) -> StepState {
        let again = if entry.tries + 1 < TRIES { StepState::Pending } else { StepState::Failed };
        if let Some(change) = work.change.and_then(|number| self.change(number)) {
            return match change.ending() {
                // The call that was refused may have been a second change.
                Some(ending) if ending.worked() && work.has_a_miss => again,
                Some(ending) if ending.worked() => StepState::Done,
                Some(Ending::Rejected { reason: Some(_), .. }) => StepState::Pending,
                _ if change.started_at.is_some() => StepState::Failed,
                _ => StepState::Skipped,
            };
        }
        match work {
            // It has only looked before it acts.
            Work { has_a_result: true, .. } if entry.step.changes => StepState::Pending,
            Work { has_a_result: true, .. } => StepState::Done,
            Work { has_a_miss: true, .. } => again,
            Work { has_words: true, .. } if entry.changed.is_some() && !entry.owes_a_change => StepState::Done,
            Work { has_words: true, .. } if entry.step.changes => StepState::Skipped,
            Work { has_words: true, .. } => StepState::Answered,
            Work { .. } => StepState::Pending,
        }
    }

    /// Notes what an event, which the session has just taken in, means for the steps that run.
    pub(in crate::session) fn follow_plan(&mut self, event: &Event) {
        let (talk, changes) = (&self.conversation, self.changes.len() as u32);
        let has_a_second_change = matches!(event, Event::CallRefused { .. }) && self.active_change().is_some();
        let Some(plan) = &mut self.plan else { return };
        if let (Stage::Drafting { fault, .. }, Event::CallRefused { what, reason, .. }) = (&mut plan.stage, event)
            && what == "plan"
        {
            *fault = Some(reason.clone());
        }
        let nothing = Work::default();
        let (call, done) = match event {
            Event::Read { call, step, .. } if matches!(step.exit, Exit::Status(_)) => {
                (Some(*call), Work { has_a_result: true, ..nothing })
            }
            Event::Repeated { call, .. } => (Some(*call), Work { has_a_result: true, ..nothing }),
            Event::Read { call, .. } | Event::CallRefused { call, .. } => {
                (Some(*call), Work { has_a_miss: true, has_a_second_change, ..nothing })
            }
            Event::Proposed(proposal) if let Proposer::Model { call } = proposal.by => {
                (Some(call), Work { change: Some(changes), ..nothing })
            }
            Event::Reported { .. } if talk.calls().len() == 1 => (None, Work { has_words: true, ..nothing }),
            Event::ModelAnswered { turn, .. } if turn.is_an_answer() => (None, Work { has_words: true, ..nothing }),
            _ => return,
        };
        // What it does for a person's question is no step's work, unless it says so.
        let names_its_step = call.and_then(|call| item_of(talk.calls().get(call)?)).is_some();
        let first = plan.numbers_of(|state| state == StepState::Running).first().copied();
        let step = match call {
            _ if talk.is_answering() && !names_its_step => None,
            // A change always counts, whichever step it names.
            Some(call) => plan.step_for(talk.calls(), call).or(first.filter(|_| done.change.is_some())),
            None => first,
        };
        if let (Stage::Running { work, .. }, Some(step)) = (&mut plan.stage, step) {
            work.entry(step).or_default().add(done);
        }
    }

    pub(in crate::session) fn planned(&mut self, call: usize, steps: &[PlanStep], at: Timestamp) {
        let Some(plan) = &mut self.plan else { return };
        plan.replace_the_rest(steps);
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
        plan.stage = Stage::Running { round: self.conversation.rounds(), work: BTreeMap::new() };
        self.conversation.ask_more(prompt::due(plan));
    }

    pub(in crate::session) fn steps_ended(&mut self, steps: &[(usize, StepState)], at: Timestamp) {
        let worked =
            self.changes.last().and_then(Change::ending).filter(|ending| ending.worked()).and_then(Ending::outcome);
        let work = self.plan.as_ref().map(|plan| self.work_on(plan)).unwrap_or_default();
        let Some(plan) = &mut self.plan else { return };
        for (entry, work) in
            (1..).zip(&mut plan.entries).filter_map(|(number, entry)| Some((entry, work.get(&number)?)))
        {
            entry.tries = entry.tries.saturating_add(work.has_a_miss.into());
            if work.change.is_some() {
                (entry.step.changes, entry.owes_a_change) = (true, work.has_a_second_change);
                entry.changed = worked;
            }
        }
        steps.iter().for_each(|(number, state)| plan.set(*number, *state));
        let ran: Vec<_> =
            steps.iter().filter(|(_, state)| *state != StepState::Pending).map(|(number, _)| *number).collect();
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
                    *entry =
                        Entry { changed: entry.changed, owes_a_change: entry.owes_a_change, ..Entry::new(&entry.step) };
                }
                self.conversation.note(prompt::retry(by, &again), Urgency::Background);
            }
            Steer::Advise { text } => {
                plan.put_run_steps_first();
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
            Some(plan @ TaskPlan { stage: Stage::Running { work, .. }, .. }) => self.step_results(plan, work),
            _ => Vec::new(),
        };
        if let Some(plan) = self.plan.as_mut().filter(|plan| !plan.is_over()) {
            results.into_iter().for_each(|(number, state)| plan.set(number, state));
            self.plan_ended(&PlanEnding::Stopped { reason: String::new() });
        }
    }
}
