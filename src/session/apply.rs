//! Folds events into a session's state. Events are facts, so nothing here refuses one.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    Case, CaseOpening, Change, Conversation, Ending, Event, Exit, Gate, MAX_FORMER, Phase, Probe, Proposal, Proposer,
    Record, Session, SessionId, Step, Steps, Stop, Team, Untold, Usage, conversation::Urgency, prompt,
};
use crate::catalog::{Assessment, Operation, Plan};

const MAX_ADVICE: usize = 4;

impl Case {
    pub(super) fn new(opening: &Arc<CaseOpening>) -> Self {
        let (resolved, doubt, assessment, unreachable, probes, recollection, untold) = Default::default();
        Self { opening: opening.clone(), resolved, doubt, assessment, unreachable, probes, recollection, untold }
    }

    /// Its finding is `sure`, so it needs no model.
    pub fn is_sure(&self) -> bool {
        self.assessment.as_ref().and_then(Assessment::leading).is_some_and(|finding| finding.sure)
    }

    /// Whether a change for `own` is also for this alert: the same remedy with the same check, or the same fault.
    pub(super) fn shares(&self, proposal: &Proposal, own: &CaseOpening) -> bool {
        let mut remedies = self.assessment.iter().flat_map(|assessment| assessment.remedies.values());
        let fault = |case: &CaseOpening| case.alert.labels.clone().into_iter().filter(|(name, _)| name != "severity");
        let check = |plan: &Plan| plan.verify.as_ref().map(ToString::to_string);
        let same = |plan: &Plan| plan.is_like(&proposal.plan) && check(plan) == check(&proposal.plan);
        (proposal.plan.verify.is_some() && remedies.any(same))
            || self.opening.is_twin_of(own)
            || (self.opening.playbook.fixed_when_ready && matches!(proposal.plan.verify, Some(Operation::Ready { .. })))
            || fault(&self.opening).eq(fault(own))
    }
}

impl Session {
    /// `None` unless `first` is an opening.
    pub fn open(id: SessionId, first: &Record) -> Option<Self> {
        let Event::Opened { target, settings, case } = &first.event else { return None };
        Some(Self {
            id,
            target: target.clone(),
            settings: settings.clone(),
            opened_with: settings.clone(),
            opened_at: first.at,
            start: None,
            cases: vec![Case::new(case)],
            conversation: Conversation::default(),
            steps: Steps::default(),
            usage: Usage::default(),
            advice: Vec::new(),
            is_charted: false,
            changes: Vec::new(),
            first_change: 0,
            heard: Vec::new(),
            taken_over_by: None,
            cancelled_by: None,
            alerts_cancelled: false,
            task: case.task.clone(),
            continued_after: None,
            continuations: 0,
            plan: None,
            plan_pauses: 0,
            tried_afresh_after: 0,
            rounds_granted: 0,
            team: Team::default(),
            judgement: None,
            taught: Vec::new(),
            investigated_for: None,
            diagnosed_at: None,
            silence: None,
            was_cut_short: false,
            reopenings: 0,
            retries: 0,
            former: Vec::new(),
            end: None,
        })
    }

    pub fn fold(id: &SessionId, journal: &[Record]) -> Option<Self> {
        let (first, rest) = journal.split_first()?;
        let mut session = Self::open(id.clone(), first)?;
        rest.iter().for_each(|record| session.apply(record));
        Some(session)
    }

    pub fn apply(&mut self, Record { at, event }: &Record) {
        self.take_in(event, at);
        self.follow_plan(event);
        if self.diagnosed_at.is_none() && self.cause().is_some() {
            self.diagnosed_at = Some(*at);
        }
    }

    fn take_in(&mut self, event: &Event, at: &Timestamp) {
        match event {
            Event::Opened { .. } => {}
            Event::Reopened { case } => self.reopened(case),
            Event::AlertJoined { case } => self.joined(case),
            Event::AlertResolved { alert, doubt } => {
                for case in self.cases.iter_mut().filter(|case| case.opening.id == *alert) {
                    (case.resolved, case.doubt) = (true, doubt.clone());
                    self.conversation
                        .note(format!("This alert has resolved: {}", case.opening.title), Urgency::Background);
                }
            }
            Event::Started(start) => (self.start, self.rounds_granted) = (Some(start.clone()), start.rounds),
            Event::Charted { .. } => self.is_charted = true,
            Event::Probed { case, probes, assessment } => self.probed(*case, probes, assessment),
            Event::Recalled { case, recollection } => self.recalled(*case, recollection),
            Event::InvestigationAsked { by } => self.investigated_for = Some(by.clone()),
            Event::Taught { by, teaching, message } => self.taught(by, teaching, message, *at),

            Event::ModelAnswered { opening, input, turn } => {
                // Words that follow a change, or answer a question, are not the diagnosis.
                let is_diagnosis = self.current_changes().iter().all(|change| !change.proposal.by.is_the_model());
                self.usage.add(&turn.usage);
                self.conversation.take_turn(opening.as_ref(), input, turn, is_diagnosis, *at)
            }
            Event::ModelStopped { reason, at_a_limit, spent } => {
                self.usage.add(spent);
                self.conversation.stop(Stop { reason: reason.clone(), at_a_limit: *at_a_limit });
            }
            Event::TranscriptBegun { model, summary_bytes, spent, .. } => {
                self.usage.add(spent);
                self.conversation.fallback = Some(model.clone());
                self.conversation.start_afresh(self.summary(*summary_bytes));
            }
            Event::Read { call, step, .. } => self.read(*call, step),
            Event::Repeated { call, step: number } => {
                let answer = self.steps.get(*number).map(|step| prompt::repeated(*number, step));
                self.conversation.answer(*call, answer.unwrap_or_default(), false);
            }
            Event::CallRefused { call, what, reason } => {
                self.conversation.progress.refused(what, reason);
                self.conversation.refuse(*call, reason);
            }
            Event::ReportReturned { call, draft, reason, misquoted } => {
                self.conversation.has_misquoted |= misquoted;
                self.conversation.answer(*call, format!("{} {reason}.", prompt::NOT_REPORTED), true);
                self.conversation.draft = Some(draft.clone());
            }
            Event::Reported { call, report } => {
                self.conversation.answer(*call, prompt::REPORTED.into(), false);
                self.conversation.rest();
                (self.conversation.has_misquoted, self.conversation.answer) = (false, None);
                self.conversation.reported_with =
                    self.conversation.has_just_proposed().then_some(self.changes.len() as u32);
                (self.conversation.report, self.conversation.draft) = (Some(report.clone()), None);
            }

            Event::Continued { task, start, settings } => self.continued(task, start, settings),
            Event::Cancelled { by } => {
                self.cancelled_by = Some(by.clone());
                let stops_a_remedy = self.active_change().is_some_and(|change| !self.is_for_a_task(change));
                self.alerts_cancelled |= !self.is_continued() || stops_a_remedy;
                self.conversation.break_off();
            }
            Event::Said { by, text, message, confined } => {
                self.conversation.confined = *confined;
                let said = prompt::said(by, text);
                self.heard.push(message.clone());
                self.steps.outdate();
                self.conversation.note(prompt::answer_them(&said), Urgency::Question);
                self.note_advice(said);
            }

            Event::Planned { call, steps } => self.planned(*call, steps, *at),
            Event::PlanReturned { reason } => self.plan_returned(reason),
            Event::StepsBegun { steps } => self.steps_begun(steps),
            Event::StepsEnded { steps } => self.steps_ended(steps, *at),
            Event::PlanSteered { by, steer, confined } => {
                self.conversation.confined |= confined;
                self.steered(by, steer);
            }
            Event::PlanEnded { ending } => self.plan_ended(ending),

            Event::Delegated { call, assignments } => self.delegated(*call, assignments),
            Event::Enlisted => self.enlisted(),
            Event::HeardFrom { member, word, usage } => self.heard_from(member, word, usage),

            Event::TakenOver { by } => self.taken_over_by = Some(by.clone()),

            Event::HandedBack { .. } => self.taken_over_by = None,

            Event::Silenced(silence) => self.silence = Some(silence.clone()),
            Event::Unsilenced { .. } => self.silence = None,

            Event::Reminded { change } => self.with_change(*change, |change| change.remind_at = None),
            Event::AutonomyWithdrawn { change, .. } => {
                let (expires_at, remind_at) = (self.settings.expiry.after(*at), self.settings.remind.after(*at));
                self.with_change(*change, |change| {
                    (change.phase, change.proposal.gate) = (Phase::Waiting, Gate::Approval);
                    (change.expires_at, change.remind_at) = (expires_at, Some(remind_at));
                });
            }
            Event::Proposed(proposal) => self.proposed(proposal, *at),
            Event::Approved { change, by } => {
                let quorum = usize::from(self.settings.quorum);
                self.with_change(*change, |change| {
                    change.approvals.push(by.clone());
                    if change.approvals.len() >= quorum {
                        change.phase = Phase::Approved;
                    }
                });
            }
            Event::ChangeHeld { change, reason } => self
                .with_change(*change, |change| (change.phase, change.was_held) = (Phase::Held(reason.clone()), true)),
            Event::ChangeReleased { change } => self.with_change(*change, |change| change.phase = Phase::Approved),
            Event::ChangeStarted { change, timeout, check_passed_before } => self.with_change(*change, |change| {
                (change.phase, change.check_passed_before) = (Phase::Running, *check_passed_before);
                (change.started_at, change.deadline) = (Some(*at), Some(timeout.after(*at)));
            }),
            Event::ChangeRan { change, step } => {
                self.steps.push(step);
                self.steps.outdate();
                self.with_change(*change, |change| change.ran(step, *at));
            }
            Event::Checked { change, step, reading, after_a_gap } => {
                self.with_change(*change, |change| change.checked(step.as_ref(), reading.as_ref(), *after_a_gap, *at))
            }
            Event::UndoStarted { change, timeout } => self.with_change(*change, |change| {
                let failure = if let Phase::Verifying(verification) = &mut change.phase {
                    verification.failure.take()
                } else {
                    None
                };
                (change.phase, change.deadline) =
                    (Phase::Undoing { failure: failure.unwrap_or_default() }, Some(timeout.after(*at)));
            }),
            Event::UndoRan { change, step } => self.with_change(*change, |change| change.undo_ran(step, *at)),
            Event::ChangeEnded { change, ending } => self.change_ended(*change, ending, *at),

            Event::Finished { outcome } => {
                self.close_plan();
                self.settings = self.opened_with.clone();
                self.end = Some((*outcome, *at));
                self.was_cut_short |= self.silence.is_some();
            }
        }
    }

    pub(super) fn note_advice(&mut self, said: String) {
        self.advice.drain(..self.advice.len().saturating_sub(MAX_ADVICE - 1));
        self.advice.push(said);
    }

    fn with_change(&mut self, number: u32, update: impl FnOnce(&mut Change)) {
        if let Some(change) = self.changes.iter_mut().find(|change| change.number == number) {
            update(change);
        }
    }

    fn read(&mut self, call: usize, step: &Step) {
        let is_news = self.is_news(step);
        if is_news {
            self.conversation.progress.learned();
        }
        let number = self.steps.push(step);
        self.conversation.answer(call, prompt::read(number, step, is_news), !matches!(step.exit, Exit::Status(_)));
    }

    fn reopened(&mut self, case: &Arc<CaseOpening>) {
        let firing = self.firing().map(|(_, case)| (case.opening.id.clone(), self.unsettled_since(&case.opening.id)));
        let mut former: Vec<_> = firing.collect();
        self.steps.clear();
        (self.judgement, self.investigated_for) = (None, None);
        (self.is_charted, self.was_cut_short, self.alerts_cancelled) = (false, false, false);
        self.retries = if self.knows_alert(&case.id) { self.retries + 1 } else { 0 };
        former.extend(self.former.iter().filter(|(id, _)| !self.has_alert(id)).cloned());
        former.truncate(MAX_FORMER);
        (self.former, self.cases, self.conversation) = (former, vec![Case::new(case)], Conversation::default());
        (self.cancelled_by, self.task, self.continued_after, self.plan) = (None, None, None, None);
        (self.first_change, self.start, self.end) = (self.changes.len(), None, None);
        (self.taken_over_by, self.silence, self.reopenings) = (None, None, self.reopenings + 1);
    }

    /// What is known of a twin holds for it too, until a change has been made for that twin.
    fn joined(&mut self, opening: &Arc<CaseOpening>) {
        self.steps.outdate();
        let stands = |(index, twin): &(usize, &Case)| {
            twin.opening.is_twin_of(opening)
                && twin.assessment.is_some()
                && twin.unreachable.is_none()
                && self.changes_for(*index).all(Change::has_not_started)
        };
        let twin = self.firing().find(stands).map(|(index, twin)| (index, twin.assessment.clone()));
        let (twin, assessment) = twin.unzip();
        if let Some(change) = self.changes.last_mut().filter(|change| change.has_not_started())
            && twin.is_some_and(|twin| change.cases.contains(&twin))
        {
            change.cases.push(self.cases.len());
        }
        self.cases.push(Case { assessment: assessment.flatten(), ..Case::new(opening) });
    }

    fn probed(&mut self, index: usize, probes: &[Probe], assessment: &Assessment) {
        let Some(case) = self.cases.get_mut(index) else { return };
        case.assessment = Some(assessment.clone());
        let first_step = self.steps.all().len() + 1;
        case.probes = probes.iter().map(|probe| (probe.name.clone(), self.steps.push(&probe.step))).collect();
        let any_ran = probes.iter().any(|probe| !matches!(probe.step.exit, Exit::Unreachable(_) | Exit::Refused(_)));
        case.unreachable = probes.iter().filter(|_| !any_ran).find_map(|probe| match &probe.step.exit {
            Exit::Unreachable(why) => Some(why.clone()),
            _ => None,
        });
        let case = &self.cases[index];
        let is_for_it = |change: &&mut Change| {
            // An alert that has come back since the change began is a relapse, and no part of its success.
            let same_labels =
                |earlier: &usize| self.cases[*earlier].opening.alert.fingerprint == case.opening.alert.fingerprint;
            change.ending().is_none()
                && (change.has_not_started() || !change.cases.iter().any(same_labels))
                && self.cases.get(change.proposal.case).is_some_and(|own| case.shares(&change.proposal, &own.opening))
        };
        let covered = self.changes.last_mut().filter(is_for_it).map(|change| change.cases.push(index)).is_some();
        let case = case.clone();
        let untold = match &case.opening.task {
            Some(task) => Some(Untold::Task(task.clone().into())),
            None if case.unreachable.is_some() => None,
            None => {
                let (full, short) = prompt::brief(index, &case.opening, probes, first_step, assessment);
                Some(Untold::Alert { full, short, needs_a_model: !covered && !case.is_sure() })
            }
        };
        if self.start.as_ref().is_some_and(|start| start.recalls) {
            self.cases[index].untold = untold;
        } else {
            untold.into_iter().for_each(|untold| self.tell_of(index, untold));
        }
        for (twin_index, twin) in self.cases.iter_mut().enumerate() {
            if twin.assessment.is_none() && twin.opening.is_twin_of(&case.opening) {
                (twin.assessment, twin.unreachable) = (case.assessment.clone(), case.unreachable.clone());
                if let Some(change) = self.changes.last_mut().filter(|_| covered) {
                    change.cases.push(twin_index);
                }
            }
        }
    }

    pub(super) fn tell_of(&mut self, index: usize, untold: Untold) {
        match untold {
            Untold::Task(task) => self.take_up(&task),
            Untold::Alert { full, short, needs_a_model } => {
                let repeat =
                    self.cases.get(index).and_then(Case::repeat).filter(|_| self.reason_against_repeats().is_none());
                let is_news = needs_a_model && repeat.is_none();
                self.conversation.long_note(full, short, if is_news { Urgency::News } else { Urgency::Background });
            }
        }
    }

    fn proposed(&mut self, proposal: &Proposal, at: Timestamp) {
        let Some(own) = self.cases.get(proposal.case).map(|case| case.opening.clone()) else { return };
        let others = self.firing().filter(|(index, case)| *index != proposal.case && case.shares(proposal, &own));
        let cases = [proposal.case].into_iter().chain(others.map(|(index, _)| index)).collect();
        if let Proposer::Model { call } = proposal.by {
            self.conversation.answer(call, prompt::AWAITING.into(), false);
            self.conversation.rest();
        } else {
            self.conversation.note(prompt::proposed_without_it(proposal), Urgency::Background);
        }
        self.changes.push(Change {
            number: self.changes.len() as u32 + 1,
            proposal: proposal.clone(),
            proposed_at: at,
            expires_at: self.settings.expiry.after(at),
            cases,
            rule: own.rule.clone(),
            approvals: Vec::new(),
            remind_at: Some(self.settings.remind.after(at)),
            phase: match proposal.gate {
                Gate::Observe => Phase::Ending(Ending::Observed),
                Gate::Approval => Phase::Waiting,
                Gate::Auto => Phase::Approved,
            },
            started_at: None,
            ended_at: None,
            deadline: None,
            was_held: false,
            check_passed_before: false,
            result: None,
        });
    }

    fn change_ended(&mut self, number: u32, ending: &Ending, at: Timestamp) {
        self.steps.outdate();
        self.with_change(number, |change| (change.phase, change.ended_at) = (Phase::Ended(ending.clone()), Some(at)));
        let Some(change) = self.change(number) else { return };
        let others_wait = (self.cases.iter().enumerate()).any(|(index, case)| {
            !case.resolved && !case.is_sure() && !case.is_a_task() && self.changes_for(index).next().is_none()
        });
        let more_to_do = match ending {
            // A bare "no" means stop; a reason is advice.
            Ending::Rejected { reason, .. } => reason.is_some(),
            Ending::Observed
            | Ending::Expired
            | Ending::Silenced { .. }
            | Ending::NotRun { .. }
            | Ending::Unknown { .. }
            | Ending::UndoFailed { .. } => false,
            Ending::Withdrawn => others_wait,
            // A remedy's check is about the alert. The model's own may be about one step of several.
            Ending::Fixed => change.proposal.remedy.is_none() || others_wait,
            Ending::CalledOff { .. }
            | Ending::Failed { .. }
            | Ending::Unverified { .. }
            | Ending::NotFixed { .. }
            | Ending::Undone { .. } => true,
        };
        let news = more_to_do
            && match change.proposal.by {
                Proposer::Model { .. } => true,
                Proposer::Finding => matches!(ending, Ending::Rejected { .. }),
                Proposer::Memory => !ending.worked(),
            };
        self.conversation
            .note(prompt::change_ended(change, ending), if news { Urgency::News } else { Urgency::Background });
    }

    pub fn changes_for(&self, case: usize) -> impl DoubleEndedIterator<Item = &Change> {
        self.current_changes().iter().filter(move |change| change.cases.contains(&case))
    }
}
