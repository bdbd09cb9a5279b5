//! What a person asks of a session: a task that opens it, or a follow-up once it has ended.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    AlertId, Case, CaseOpening, Change, Ending, Session, SessionId, Start, TaskPlan, conversation::Urgency, plan,
    prompt, toolbox,
};
use crate::{
    alert::{Alert, Kind, Labels, Target},
    catalog::{
        Assessment, Autonomy, Guide, Operation, Playbook, Settings,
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
    #[serde(default)]
    pub way: Way,
}

/// How a task is gone about.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Way {
    #[default]
    Direct,
    /// `pauses` is whether the plan waits for a person, when it is written and after each step.
    Planned { pauses: bool, guide: Option<Guide> },
    /// By a sub-agent on each of these.
    Lead { targets: Vec<Target> },
    /// As one of those sub-agents, with this `share` of one session's budget.
    Member { lead: SessionId, team: Vec<Target>, brief: String, share: f64 },
}

impl Task {
    /// A pod's session is its workload's, so the task keeps the pod's name.
    pub fn on(self, named: &Target) -> Self {
        let pod = match named {
            Target::Object(object) if object.kind == Kind::Pod => Some(object.name.clone()),
            _ => None,
        };
        Self { pod, ..self }
    }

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
    /// The one that opened it, if no alert did.
    pub(super) fn first_task(&self) -> Option<&Task> {
        self.cases.first()?.opening.task.as_ref()
    }

    pub fn asked_by(&self) -> Option<&str> {
        Some(&self.first_task()?.by)
    }

    /// Whether plain words from the model would be short of its answer to the task.
    pub fn is_midway(&self) -> bool {
        let has_steps_left = |plan: &TaskPlan| plan.is_being_written() || plan.has_steps_to_come();
        !self.conversation.has_a_question() && self.plan.as_ref().is_some_and(has_steps_left)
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
        let remembered =
            || Some(&self.leading_case()?.repeat().filter(|_| self.investigated_for.is_none())?.recipe.cause);
        let reported = self.conversation.report.as_ref().map(|report| &report.cause);
        answer.or(reported).or_else(finding).or_else(remembered).map(String::as_str)
    }

    /// The tools of a transcript never change, so one with the wrong ones must make way for another. This says why.
    pub fn has_the_wrong_tools(&self) -> Option<&'static str> {
        let tools = &self.conversation.opening()?.tools;
        if self.conversation.confined && tools.iter().any(toolbox::reaches_beyond_its_target) {
            Some("the person who asks may see only some targets")
        } else {
            (self.plan.is_some() && tools.iter().all(|tool| tool.name != "plan")).then_some("it is to plan")
        }
    }

    /// Tells the model of a task.
    pub(super) fn take_up(&mut self, task: &Task) {
        let (asked, rounds) = (prompt::task(task), self.conversation.rounds());
        self.plan = None;
        let (words, urgency) = match &task.way {
            Way::Planned { pauses, guide } => {
                self.plan = Some(TaskPlan::new(*pauses, rounds));
                (plan::request(&asked, guide.as_ref()), Urgency::News)
            }
            Way::Lead { .. } => {
                self.lead_anew();
                (asked, Urgency::News)
            }
            Way::Direct if self.is_continued() => (prompt::answer_them(&asked), Urgency::Question),
            Way::Direct | Way::Member { .. } => (asked, Urgency::News),
        };
        self.conversation.confined = task.confined;
        self.conversation.note(words, urgency);
    }

    /// A person wants more, so it gets new rounds, and what it has read or proposed before may be tried again.
    pub(super) fn try_afresh(&mut self) {
        let used = self.conversation.rounds().try_into().unwrap_or(u16::MAX);
        self.start.iter_mut().for_each(|start| start.rounds = self.rounds_granted.saturating_add(used));
        self.tried_afresh_after = self.changes.len();
        self.steps.outdate();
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
        for index in self.unrecalled().collect::<Vec<_>>() {
            let untold = self.cases[index].untold.take().filter(|_| !self.cases[index].is_a_task());
            untold.into_iter().for_each(|untold| self.tell_of(index, untold));
        }
        (self.start, self.rounds_granted, self.task) = (Some(start.clone()), start.rounds, Some(task.clone()));
        (self.end, self.cancelled_by, self.continued_after) = (None, None, Some(self.changes.len()));
        let talk = &mut self.conversation;
        talk.break_off();
        (talk.stopped, talk.last_words) = (None, talk.answer.take().or(talk.last_words.take()));
        if self.cases.first().is_some_and(Case::is_a_task) {
            talk.report = None;
        }
        self.try_afresh();
        self.take_up(task);
    }
}
