//! A task on several targets. The lead's session briefs one session on each, which only reads, and merges their reports.

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Call, Event, Exit, Session, SessionId, Step, Task, Tool, Usage, Way, calls::arguments, conversation::Urgency,
    prompt, toolbox,
};
use crate::{alert::Target, text};

pub const MAX_TEAM: usize = 64;
/// All the reports together, in the lead's request. `analyze_output` reads the rest.
const REPORT_BYTES: usize = 12_000;
/// For the lead to brief its team, before each gets the person's own words.
const TURNS_TO_DELEGATE: usize = 2;
const EXAMPLE: &str = "Give the exact version of NAME";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Assignment {
    pub session: SessionId,
    /// As the person named it.
    pub target: Target,
    pub brief: String,
}

/// What a sub-agent's session came to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Word {
    Answered(String),
    Failed(String),
}

#[derive(Clone, Debug)]
pub struct Member {
    pub assignment: Assignment,
    pub word: Option<Word>,
}

#[derive(Clone, Debug, Default)]
pub struct Team {
    /// Those of the last question that was delegated.
    pub members: Vec<Member>,
    /// By all its members, over the lead's whole life.
    pub usage: Usage,
    /// Each has a session.
    is_enlisted: bool,
    /// Once for each question, so that the lead cannot start sessions without end.
    may_delegate: bool,
    /// The lead's rounds when the last of them was heard from.
    reported_at: Option<usize>,
    /// The targets whose output the lead has had, over its whole life.
    pub informants: IndexSet<Target>,
}

#[derive(Deserialize)]
struct Delegation {
    task: Option<String>,
    #[serde(default, deserialize_with = "toolbox::maybe_as_text")]
    exceptions: Vec<Exception>,
}

#[derive(Deserialize)]
struct Exception {
    target: String,
    task: String,
}

pub(super) fn tool() -> Tool {
    let string = json!({"type": "string"});
    let exception =
        json!({"type": "object", "properties": {"target": string, "task": string}, "required": ["target", "task"]});
    toolbox::tool(
        "delegate",
        "Give each sub-agent `task`; or, for the targets under `exceptions`, their own.",
        json!({"task": EXAMPLE}),
        json!({"task": string, "exceptions": {"type": "array", "items": exception}}),
        &[],
    )
}

impl Word {
    pub fn cancelled(by: &str) -> Self {
        Self::Failed(format!("{by} cancelled it."))
    }
}

impl Team {
    pub fn member(&self, session: &SessionId) -> Option<&Assignment> {
        self.members.iter().map(|member| &member.assignment).find(|assignment| assignment.session == *session)
    }

    pub fn awaited(&self) -> impl Iterator<Item = &Assignment> {
        self.members.iter().filter(|member| member.word.is_none()).map(|member| &member.assignment)
    }

    /// Each with why.
    pub fn failures(&self) -> impl Iterator<Item = (&Target, &str)> {
        self.members.iter().filter_map(|member| match &member.word {
            Some(Word::Failed(why)) => Some((&member.assignment.target, why.as_str())),
            _ => None,
        })
    }

    pub(super) fn has_failed(&self) -> bool {
        !self.may_delegate && !self.members.is_empty() && self.failures().count() == self.members.len()
    }
}

impl Session {
    /// The targets that it leads a team on. Any other session has none.
    pub fn team_targets(&self) -> &[Target] {
        match self.first_task().map(|task| &task.way) {
            Some(Way::Lead { targets }) => targets,
            _ => &[],
        }
    }

    /// The same for a sub-agent too, whose task and brief can tell of any of them.
    pub fn whole_team(&self) -> &[Target] {
        match self.first_task().map(|task| &task.way) {
            Some(Way::Member { team, .. }) => team,
            _ => self.team_targets(),
        }
    }

    /// Its next turn is the one that all the team's work was for.
    pub fn is_to_merge(&self) -> bool {
        self.team.reported_at == Some(self.conversation.rounds())
    }

    pub fn leads(&self) -> bool {
        !self.team_targets().is_empty()
    }

    /// The session whose sub-agent this is.
    pub fn lead(&self) -> Option<&SessionId> {
        match &self.first_task()?.way {
            Way::Member { lead, .. } => Some(lead),
            _ => None,
        }
    }

    pub fn only_reads(&self) -> bool {
        self.leads() || self.lead().is_some()
    }

    /// With what its sub-agents have.
    pub fn spent(&self) -> Usage {
        let mut spent = self.usage;
        spent.add(&self.team.usage);
        spent
    }

    /// How much of one session's budget it may spend.
    pub fn share_of_budget(&self) -> f64 {
        match self.first_task().map(|task| &task.way) {
            Some(Way::Member { share, .. }) => *share,
            _ => 1.0,
        }
    }

    pub fn awaits_its_team(&self) -> bool {
        self.team.awaited().next().is_some()
    }

    pub fn awaits_word_from(&self, member: &SessionId) -> bool {
        self.team.awaited().any(|assignment| assignment.session == *member)
    }

    /// Whether there are sessions to open, or to cancel.
    pub(super) fn must_muster(&self) -> bool {
        self.awaits_its_team() && (!self.team.is_enlisted || self.cancelled_by.is_some())
    }

    /// It has seen nothing yet, so whatever it says is a guess.
    pub fn is_yet_to_delegate(&self) -> bool {
        self.leads() && self.team.members.is_empty()
    }

    pub(super) fn take_delegation(
        &self,
        index: usize,
        call: &Call,
        shown: impl Fn(&str) -> String,
    ) -> Result<Event, String> {
        if !self.team.may_delegate {
            return Err("the team has had its task for this question; answer from its reports".into());
        }
        if self.conversation.calls().iter().filter(|call| call.name == "delegate").count() > 1 {
            return Err("make one call, with each target's own task under `exceptions`".into());
        }
        let (Delegation { task, exceptions }, targets) = (arguments(call)?, self.team_targets());
        if task.iter().chain(exceptions.iter().map(|own| &own.task)).any(|brief| brief.contains(EXAMPLE)) {
            return Err("say in your own words what the sub-agents are to find".into());
        }
        let is_for =
            |exception: &Exception, target: &Target| Target::from_short(&exception.target).as_ref() == Ok(target);
        if let Some(stray) = exceptions.iter().find(|own| !targets.iter().any(|target| is_for(own, target))) {
            return Err(format!("`{}` is not one of the team's targets", text::clip(&stray.target, 80)));
        }
        // The person named them all, so at first the lead may leave none out.
        let for_the_rest = task.or_else(|| self.is_yet_to_delegate().then(String::new));
        let assignments = self.assignments(|target| {
            let own = exceptions.iter().find(|own| is_for(own, target)).map(|own| &own.task);
            own.or(for_the_rest.as_ref()).map(|brief| shown(brief))
        });
        if assignments.is_empty() {
            return Err("it needs a `task`".into());
        }
        Ok(Event::Delegated { call: Some(index), assignments })
    }

    /// The ids follow from the lead's, so that opening the sessions is safe to repeat.
    fn assignments(&self, brief_for: impl Fn(&Target) -> Option<String>) -> Vec<Assignment> {
        let assignment = |target: &Target| {
            let session = SessionId::from_seed(&format!("{} {} {target}", self.id, self.conversation.rounds()));
            Some(Assignment { session, target: target.clone(), brief: brief_for(target)? })
        };
        self.team_targets().iter().filter_map(assignment).collect()
    }

    pub(super) fn team_conclusion(&self) -> Option<Event> {
        let talk = &self.conversation;
        let has_had_its_chance = talk.rounds() >= TURNS_TO_DELEGATE || (talk.rounds() > 0 && !talk.wants_turn(false));
        (self.is_yet_to_delegate() && self.has_model() && has_had_its_chance && talk.unanswered().next().is_none())
            .then(|| Event::Delegated { call: None, assignments: self.assignments(|_| Some(String::new())) })
    }

    pub(super) fn lead_anew(&mut self) {
        (self.team.may_delegate, self.team.reported_at) = (true, None);
    }

    pub(super) fn delegated(&mut self, call: Option<usize>, assignments: &[Assignment]) {
        let members = assignments.iter().map(|assignment| Member { assignment: assignment.clone(), word: None });
        let Team { usage, informants, .. } = std::mem::take(&mut self.team);
        self.team = Team { members: members.collect(), usage, informants, ..Team::default() };
        let talk = &mut self.conversation;
        call.into_iter().for_each(|call| talk.answer(call, prompt::DELEGATED.into(), false));
        talk.rest();
        (talk.answer, talk.report) = (None, None);
    }

    pub(super) fn enlisted(&mut self) {
        self.team.is_enlisted = true;
    }

    pub(super) fn heard_from(&mut self, session: &SessionId, word: &Word, usage: &Usage) {
        self.team.usage.add(usage);
        for member in self.team.members.iter_mut().filter(|member| member.assignment.session == *session) {
            member.word = Some(word.clone());
            self.team.informants.extend(matches!(word, Word::Answered(_)).then(|| member.assignment.target.clone()));
        }
        if self.awaits_its_team() {
            return;
        }
        self.team.reported_at = Some(self.conversation.rounds());
        // As steps, they can be searched, quoted, and carried into a summary.
        let as_step = |Member { assignment, word }: &Member| {
            let excerpt = match word {
                Some(Word::Answered(answer)) => answer.clone(),
                Some(Word::Failed(why)) => format!("FAILED, so nothing is known of this target: {why}"),
                None => String::new(),
            };
            Step {
                excerpt,
                ..Step::without_result(format!("report on {}", assignment.target.short()), Exit::Status(0))
            }
        };
        let reports: Vec<_> = self.team.members.iter().map(as_step).collect();
        let numbered: Vec<_> = reports.iter().map(|step| (self.steps.push(step), step)).collect();
        let urgency = if self.team.has_failed() { Urgency::Background } else { Urgency::News };
        (self.conversation.answer, self.conversation.report) = (None, None);
        self.conversation.note(prompt::reports(&numbered, REPORT_BYTES), urgency);
    }

    /// The task of one of its sub-agents.
    pub fn task_for(&self, assignment: &Assignment, share: f64) -> Option<Task> {
        let way = Way::Member {
            lead: self.id.clone(),
            team: self.team_targets().into(),
            brief: assignment.brief.clone(),
            share,
        };
        let confined = self.conversation.confined;
        self.task.clone().map(|task| Task { way, confined, ..task }.on(&assignment.target))
    }

    /// What this sub-agent tells its lead.
    pub fn word_to_its_lead(&self) -> Word {
        let talk = &self.conversation;
        let reported = talk.report.as_ref().map(|report| {
            report.evidence.iter().fold(report.cause.clone(), |all, evidence| format!("{all}\n> {}", evidence.quote))
        });
        let has_looked = self.steps.all().any(|(_, step)| matches!(step.exit, Exit::Status(_)));
        match (&self.cancelled_by, self.steps.why_unreachable(), talk.answer.clone().or(reported), &talk.stopped) {
            (Some(by), ..) => Word::cancelled(by),
            (_, Some(why), ..) => Word::Failed(why.into()),
            (_, _, Some(answer), _) if has_looked => Word::Answered(answer),
            (_, _, Some(answer), _) => Word::Failed(format!("It read nothing there, and said: {answer}")),
            (.., Some(stop)) => Word::Failed(format!("The model stopped: {}.", stop.reason)),
            (.., None) => Word::Failed("No model may work on it (`withhold`).".into()),
        }
    }
}
