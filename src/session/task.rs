//! What a person asks of a session: a task that opens it, or a follow-up once it has ended.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AlertId, Case, CaseOpening, Change, Ending, Session, Start, conversation::Urgency, prompt, toolbox};
use crate::{
    alert::{Alert, Labels, Target},
    catalog::{
        Assessment, Autonomy, Operation, Playbook, Settings,
        operation::{Exec, Logs},
    },
    period::Period,
    text,
};

const MAX_TITLE: usize = 120;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub by: String,
    pub text: String,
    /// The person may see only some targets, so the model gets no tool that reaches beyond this one.
    pub confined: bool,
    /// The ones that the person picked, within the session's workload.
    pub pod: Option<String>,
    pub container: Option<String>,
}

impl Task {
    /// It takes the place of an alert, so that its changes go the way of any other.
    pub fn as_case(&self, target: &Target, rule: &str, hold: Period) -> CaseOpening {
        CaseOpening {
            id: AlertId::from("task".to_owned()),
            title: text::clip(&text::one_line(&self.text), MAX_TITLE).into(),
            alert: Alert::firing(Labels::new()),
            rule: rule.into(),
            playbook: Arc::new(Playbook::blank(target)),
            hold,
            fault: None,
            task: Some(self.clone()),
        }
    }

    /// A step that names no pod is for the one that the person picked.
    pub(super) fn aim(task: Option<&Self>, mut operation: Operation) -> Operation {
        if let Some(task) = task
            && let Operation::Logs(Logs { pod, container, .. }) | Operation::Exec(Exec { pod, container, .. }) =
                &mut operation
            && (pod.is_none() || *pod == task.pod)
        {
            (*pod, *container) = (task.pod.clone(), container.take().or(task.container.clone()));
        }
        operation
    }
}

impl Case {
    pub fn is_a_task(&self) -> bool {
        self.opening.task.is_some()
    }
}

impl Session {
    /// The person who opened it, if no alert did.
    pub fn asked_by(&self) -> Option<&str> {
        Some(&self.cases.first()?.opening.task.as_ref()?.by)
    }

    /// A person has asked for more since its own work ended.
    pub fn is_continued(&self) -> bool {
        self.continued_after.is_some()
    }

    /// Whether a follow-up's settings would let through what its alerts' rule would not.
    pub(super) fn has_a_stricter_rule(&self) -> bool {
        let (rule, now) = (&self.opened_with, &self.settings);
        self.is_continued()
            && (rule.autonomy == Autonomy::Observe
                || rule.quorum > now.quorum
                || (rule.approvers.is_some() && rule.approvers != now.approvers))
    }

    pub fn is_for_a_task(&self, change: &Change) -> bool {
        self.cases.get(change.proposal.case).is_some_and(Case::is_a_task)
    }

    /// A change that never started, from before a person last continued the session.
    pub(super) fn is_bygone(&self, change: &Change) -> bool {
        let earlier = &self.changes[..self.continued_after.unwrap_or(0)];
        change.started_at.is_none() && earlier.iter().any(|earlier| earlier.number == change.number)
    }

    /// When the last fix for its alerts was verified.
    pub fn fixed_at(&self) -> Option<Timestamp> {
        let is_a_fix = |change: &&Change| change.ending() == Some(&Ending::Fixed) && !self.is_for_a_task(change);
        self.current_changes().iter().rfind(is_a_fix)?.ended_at
    }

    /// What it has concluded so far.
    pub fn cause(&self) -> Option<&str> {
        let answer = self.conversation.answer.as_ref().filter(|_| self.asked_by().is_some());
        let finding = || Some(&self.leading_case()?.assessment.as_ref()?.leading()?.say);
        answer.or(self.conversation.report.as_ref().map(|report| &report.cause)).or_else(finding).map(String::as_str)
    }

    /// The tools of a transcript never change, so such a one must make way for another.
    pub fn has_tools_beyond_its_asker(&self) -> bool {
        let mut tools = self.conversation.opening().into_iter().flat_map(|opening| &opening.tools);
        self.conversation.confined && tools.any(toolbox::reaches_beyond_its_target)
    }

    pub(super) fn continued(&mut self, task: &Task, start: &Start, settings: &Settings) {
        (self.settings, self.continuations) = (settings.clone(), self.continuations + 1);
        if let Some(first) = self.cases.first().filter(|_| !self.cases.iter().any(Case::is_a_task)) {
            let own = task.as_case(&self.target, &first.opening.rule, first.opening.hold);
            self.cases.push(Case::new(&Arc::new(own)));
        }
        // One that was cancelled in the queue has not been told to the model, and need not be.
        for case in self.cases.iter_mut().filter(|case| case.is_a_task()) {
            case.assessment.get_or_insert_with(Assessment::default);
        }
        let rounds = start.rounds.saturating_add(self.conversation.rounds().try_into().unwrap_or(u16::MAX));
        (self.start, self.task) = (Some(Start { rounds, ..start.clone() }), Some(task.clone()));
        (self.end, self.cancelled_by, self.continued_after) = (None, None, Some(self.changes.len()));
        self.steps.outdate();
        let talk = &mut self.conversation;
        talk.break_off();
        (talk.stopped, talk.answer, talk.confined) = (None, None, task.confined);
        if self.cases.first().is_some_and(Case::is_a_task) {
            talk.report = None;
        }
        talk.note(prompt::answer_them(&prompt::task(task)), Urgency::Question);
    }
}
