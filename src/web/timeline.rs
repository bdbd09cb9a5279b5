//! A journal as numbered frames. The WebSocket, the session's page and the Markdown export all show these.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    alert::Target,
    catalog::Catalog,
    chat::{self, Card},
    policy::Level,
    session::{
        ApprovalId, Assignment, Event, Exit, Gate, Outcome, PlanStep, Proposer, Record, Session, SessionId, Steer,
        Step, StepState, Task, Way, Word,
    },
    text,
};

/// Tools whose calls are shown by what comes of them.
const OWN_FRAMES: [&str; 3] = ["report", "plan", "delegate"];

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Frame {
    pub session: SessionId,
    /// From 1, with no gap. A frame keeps its number for as long as the daemon is of one version.
    pub seq: u64,
    #[schemars(with = "String")]
    pub at: Timestamp,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Content {
    Progress {
        about: Topic,
        text: String,
    },
    Thought {
        text: String,
    },
    ToolCall {
        call: String,
        tool: String,
        arguments: String,
    },
    ToolResult(StepResult),
    Confirm {
        approval: ApprovalId,
        command: String,
        reason: String,
        verify: Option<String>,
        undo: Option<String>,
        preview: Vec<String>,
        warnings: Vec<String>,
        /// False when it is replayed after the decision.
        pending: bool,
    },
    /// The whole plan, whenever it is written or reshaped.
    Plan {
        steps: Vec<StandingStep>,
        /// The one that the model was given as a guide.
        playbook: Option<String>,
    },
    /// One of its steps has begun or ended.
    PlanStep {
        of: usize,
        #[serde(flatten)]
        step: StandingStep,
    },
    /// The plan waits for a person.
    PlanPause {
        pause: u32,
        /// The steps that have just run, and those that would run next.
        after: Vec<usize>,
        next: Vec<usize>,
        /// False when it is replayed after the answer.
        pending: bool,
    },
    /// A lead has briefed its sub-agents.
    Team {
        text: String,
        members: Vec<Assignment>,
    },
    /// What one of them came to.
    Member {
        member: SessionId,
        target: Target,
        failed: bool,
        text: String,
    },
    Done {
        outcome: Outcome,
        answer: Option<String>,
        /// False when it is replayed after the session has gone on.
        last: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StandingStep {
    pub number: usize,
    pub state: StepState,
    #[serde(flatten)]
    pub step: PlanStep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Alert,
    Question,
    Finding,
    Answer,
    Decision,
    Memory,
    /// The session's next chart.
    Chart,
    Note,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StepResult {
    /// That of its `tool_call`, if the model made it.
    pub call: Option<String>,
    /// A probe's name, the model's reason, or which part of a change it is.
    pub label: String,
    pub command: String,
    /// `allow` for a read, `ask` for a change, and `deny` for what was refused.
    #[schemars(with = "String")]
    pub verdict: Level,
    pub succeeded: bool,
    pub exit: String,
    pub output: String,
    /// For `/api/outputs/{key}`, if there is more.
    pub output_key: Option<String>,
    pub millis: u64,
}

pub struct Timeline {
    id: SessionId,
    session: Option<Session>,
    pub count: u64,
    /// The call that proposed the latest change.
    proposing_call: Option<String>,
}

impl StandingStep {
    /// Such as `2. Reload it (after 1; a change)`.
    pub fn line(&self) -> String {
        let remarks = if self.state == StepState::Pending { self.step.remarks() } else { Some(self.state.to_string()) };
        format!("{}. {}{}", self.number, self.step.text, remarks.map(|words| format!(" ({words})")).unwrap_or_default())
    }

    /// Such as `step 2/5: Reload it`. One that ends as it should, or is to be tried again, needs no line.
    pub fn news(&self, of: usize) -> Option<String> {
        let place = chat::place(&[self.number], of);
        match self.state {
            StepState::Running => Some(format!("{place}: {}", self.step.text)),
            StepState::Failed | StepState::Skipped => Some(format!("{place} {}", self.state)),
            StepState::Pending | StepState::Done | StepState::Answered => None,
        }
    }
}

impl Timeline {
    pub fn new(id: &SessionId) -> Self {
        Self { id: id.clone(), session: None, count: 0, proposing_call: None }
    }

    pub fn id(&self) -> &SessionId {
        &self.id
    }

    pub fn into_session(self) -> Option<Session> {
        self.session
    }

    /// The frames of the journal's next records.
    pub fn advance(&mut self, records: &[Record], catalog: &Catalog) -> Vec<Frame> {
        let mut frames = Vec::new();
        for record in records {
            for content in self.take(record, catalog) {
                self.count += 1;
                frames.push(Frame { session: self.id.clone(), seq: self.count, at: record.at, content });
            }
        }
        let Some(session) = &self.session else { return frames };
        let (waiting, mut is_paused) =
            (session.pending_approval().map(|change| change.number), session.plan_waits_until().is_some());
        for Frame { content, at, .. } in frames.iter_mut().rev() {
            match content {
                Content::Confirm { approval, pending, .. } => *pending = waiting == Some(approval.change),
                Content::PlanPause { pending, .. } => *pending = std::mem::take(&mut is_paused),
                Content::Done { last, .. } => *last = session.end.is_some_and(|(_, ended)| ended == *at),
                _ => {}
            }
        }
        frames
    }

    fn take(&mut self, record: &Record, catalog: &Catalog) -> Vec<Content> {
        let Some(session) = &mut self.session else {
            self.session = Session::open(self.id.clone(), record);
            let Event::Opened { case, .. } = &record.event else { return Vec::new() };
            let labels = case.alert.labels.iter().map(|(name, value)| format!("{name}={}", text::clip(value, 200)));
            let alert = || progress(Topic::Alert, &labels.collect::<Vec<_>>().join("  "));
            return vec![case.task.as_ref().map_or_else(alert, question)];
        };
        if let Event::Proposed(proposal) = &record.event {
            self.proposing_call =
                if let Proposer::Model { call } = proposal.by { Some(call_id(session, call)) } else { None };
        }
        let mut contents = before(session, &record.event, self.proposing_call.clone(), catalog);
        let was_paused = session.plan_waits_until().is_some();
        session.apply(record);
        contents.extend(of_plan(session, &record.event));
        contents.extend(match &record.event {
            Event::Proposed(proposal) if proposal.gate == Gate::Approval => confirm(session),
            Event::AutonomyWithdrawn { .. } => confirm(session),
            Event::Finished { outcome } => {
                let answer = session.conversation.answer.as_deref().map(shown);
                let answer = answer.or(Card::of(session, &catalog.config).cause);
                Some(Content::Done { outcome: *outcome, answer, last: true })
            }
            _ if let Some(plan) =
                session.plan.as_ref().filter(|_| !was_paused && session.plan_waits_until().is_some()) =>
            {
                let (after, next) = (plan.latest().into(), plan.next_steps());
                Some(Content::PlanPause { pause: session.plan_pauses, after, next, pending: true })
            }
            _ => None,
        });
        contents
    }
}

/// `session` is the state just before `event`.
fn before(session: &Session, event: &Event, proposing_call: Option<String>, catalog: &Catalog) -> Vec<Content> {
    let of_call = |call: &usize| Some(call_id(session, *call));
    let notes = |about: Topic, verdict: Level, call: Option<String>| {
        let content = move |note: chat::Note| match &note.step {
            Some(step) => {
                let label =
                    note.text.strip_suffix(&step.exit.to_string()).unwrap_or(&note.text).trim_end_matches([' ', '·']);
                result(call.clone(), label, verdict, step)
            }
            None => match note.text.strip_prefix("Finding: ") {
                Some(finding) => progress(Topic::Finding, finding),
                None => progress(about, &note.text),
            },
        };
        chat::notes(session, event).into_iter().map(content).collect()
    };
    match event {
        Event::ModelAnswered { .. } if session.is_yet_to_delegate() => Vec::new(),
        Event::ModelAnswered { turn, .. } if turn.is_an_answer() && !session.is_midway() => {
            vec![progress(Topic::Answer, &turn.text)]
        }
        Event::ModelAnswered { turn, .. } => {
            let thought = (!turn.text.is_empty()).then(|| Content::Thought { text: shown(&turn.text) });
            let calls =
                turn.calls.iter().enumerate().filter(|(_, call)| !OWN_FRAMES.contains(&call.name.as_str())).map(
                    |(index, call)| Content::ToolCall {
                        call: format!("{}.{index}", session.conversation.rounds() + 1),
                        tool: shown(&text::clip(&catalog.redactor.redact(&call.name), 80)),
                        arguments: shown(&text::clip(&catalog.redactor.redact(&call.arguments), 4000)),
                    },
                );
            thought.into_iter().chain(calls).collect()
        }
        Event::Read { call, .. } => notes(Topic::Note, Level::Allow, of_call(call)),
        Event::Repeated { call, step } => Vec::from_iter(
            session.steps.get(*step).map(|step| result(of_call(call), "Not run again", Level::Allow, step)),
        ),
        Event::CallRefused { what, .. } if what == "plan" && session.is_planning() => Vec::new(),
        Event::Planned { .. } | Event::StepsBegun { .. } | Event::StepsEnded { .. } => Vec::new(),
        Event::Delegated { assignments, .. } => {
            let brief = |own: &Assignment| Assignment { brief: shown(&own.brief), ..own.clone() };
            let team =
                |note: chat::Note| Content::Team { text: note.text, members: assignments.iter().map(brief).collect() };
            chat::notes(session, event).into_iter().map(team).collect()
        }
        Event::HeardFrom { member, word: word @ (Word::Answered(words) | Word::Failed(words)), .. } => {
            Vec::from_iter(session.team.member(member).map(|Assignment { target, .. }| Content::Member {
                member: member.clone(),
                target: target.clone(),
                failed: matches!(word, Word::Failed(_)),
                text: shown(words),
            }))
        }
        Event::PlanSteered { by, steer: Steer::GoOn | Steer::RunAll, .. } => {
            vec![progress(Topic::Decision, &format!("{by} lets the plan go on."))]
        }
        Event::CallRefused { call, what, reason } => {
            vec![result(of_call(call), "", Level::Deny, &Step::without_result(what, Exit::Refused(reason.clone())))]
        }
        Event::ChangeRan { .. } => notes(Topic::Note, Level::Ask, proposing_call),
        Event::UndoRan { .. } => notes(Topic::Note, Level::Ask, None),
        Event::Continued { task, .. } => vec![question(task)],
        Event::Said { by, text, .. } => vec![progress(Topic::Question, &format!("{by}: {text}"))],
        Event::Proposed(proposal) if proposal.gate == Gate::Approval => Vec::new(),
        Event::Reported { .. } => notes(Topic::Answer, Level::Allow, None),
        Event::Recalled { .. } => notes(Topic::Memory, Level::Allow, None),
        Event::Charted { .. } => notes(Topic::Chart, Level::Allow, None),
        Event::AlertJoined { .. } | Event::Reopened { .. } | Event::AlertResolved { .. } => {
            notes(Topic::Alert, Level::Allow, None)
        }
        Event::Approved { .. } | Event::ChangeEnded { .. } | Event::Cancelled { .. } | Event::PlanSteered { .. } => {
            notes(Topic::Decision, Level::Allow, None)
        }
        _ => notes(Topic::Note, Level::Allow, None),
    }
}

/// `session` is the state just after `event`.
fn of_plan(session: &Session, event: &Event) -> Vec<Content> {
    let Some(plan) = &session.plan else { return Vec::new() };
    let steps = plan.steps().map(|(number, step, state)| StandingStep {
        number,
        state,
        step: PlanStep { text: shown(&step.text), ..step.clone() },
    });
    let numbers: Vec<_> = match event {
        Event::Planned { .. } => {
            let playbook = match session.task.as_ref().map(|task| &task.way) {
                Some(Way::Planned { guide: Some(guide), .. }) => Some(shown(&guide.playbook)),
                _ => None,
            };
            return vec![Content::Plan { steps: steps.collect(), playbook }];
        }
        Event::StepsBegun { steps } => steps.clone(),
        Event::StepsEnded { steps } => steps.iter().map(|(number, _)| *number).collect(),
        _ => Vec::new(),
    };
    let of = plan.steps().count();
    steps.filter(|step| numbers.contains(&step.number)).map(|step| Content::PlanStep { of, step }).collect()
}

/// The model's own ids are outside text, and need not differ.
fn call_id(session: &Session, index: usize) -> String {
    format!("{}.{index}", session.conversation.rounds())
}

fn shown(words: &str) -> String {
    text::visible(&words.replace("\r\n", "\n")).into()
}

fn progress(about: Topic, words: &str) -> Content {
    Content::Progress { about, text: shown(words) }
}

fn question(task: &Task) -> Content {
    progress(Topic::Question, &format!("{}: {}", task.by, task.text))
}

fn result(call: Option<String>, label: &str, verdict: Level, step: &Step) -> Content {
    Content::ToolResult(StepResult {
        call,
        label: shown(label),
        command: shown(&step.command),
        verdict,
        succeeded: step.succeeded(),
        exit: shown(&step.exit.to_string()),
        output: shown(&step.excerpt),
        output_key: step.output.clone(),
        millis: step.millis,
    })
}

fn confirm(session: &Session) -> Option<Content> {
    let change = session.pending_approval()?;
    let (plan, each) = (&change.proposal.plan, |lines: &[String]| lines.iter().map(|line| shown(line)).collect());
    // Nothing of a command may be folded away, not even a carriage return.
    let exact = |operation: &dyn ToString| text::visible(&operation.to_string()).into_owned();
    Some(Content::Confirm {
        approval: session.approval_id(change),
        command: exact(&plan.command),
        reason: shown(&change.proposal.reason),
        verify: plan.verify.as_ref().map(|verify| exact(verify)),
        undo: plan.undo.as_ref().map(|undo| exact(undo)),
        preview: each(&plan.preview),
        warnings: each(&plan.warnings),
        pending: true,
    })
}
