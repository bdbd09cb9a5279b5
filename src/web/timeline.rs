//! A journal as numbered frames. The WebSocket, the session's page and the Markdown export all show these.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    catalog::Catalog,
    chat::{self, Card},
    policy::Level,
    session::{ApprovalId, Event, Exit, Gate, Outcome, Proposer, Record, Session, SessionId, Step, Task},
    text,
};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Frame {
    pub session: SessionId,
    /// From 1, with no gap. A frame keeps its number for as long as the daemon is of one version.
    pub seq: u64,
    #[schemars(with = "String")]
    pub at: Timestamp,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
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
    Done {
        outcome: Outcome,
        answer: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Alert,
    Question,
    Finding,
    Answer,
    Decision,
    /// The session's next chart.
    Chart,
    Note,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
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
        let waiting = self.session.as_ref().and_then(Session::pending_approval).map(|change| change.number);
        for frame in &mut frames {
            if let Content::Confirm { approval, pending, .. } = &mut frame.content {
                *pending = waiting == Some(approval.change);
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
        session.apply(record);
        contents.extend(match &record.event {
            Event::Proposed(proposal) if proposal.gate == Gate::Approval => confirm(session),
            Event::AutonomyWithdrawn { .. } => confirm(session),
            Event::Finished { outcome } => {
                let answer = session.conversation.answer.as_deref().map(shown);
                Some(Content::Done { outcome: *outcome, answer: answer.or(Card::of(session, &catalog.config).cause) })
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
        Event::ModelAnswered { turn, .. } if turn.is_an_answer() => vec![progress(Topic::Answer, &turn.text)],
        Event::ModelAnswered { turn, .. } => {
            let thought = (!turn.text.is_empty()).then(|| Content::Thought { text: shown(&turn.text) });
            let calls = turn.calls.iter().enumerate().filter(|(_, call)| call.name != "report").map(|(index, call)| {
                Content::ToolCall {
                    call: format!("{}.{index}", session.conversation.rounds() + 1),
                    tool: shown(&text::clip(&catalog.redactor.redact(&call.name), 80)),
                    arguments: shown(&text::clip(&catalog.redactor.redact(&call.arguments), 4000)),
                }
            });
            thought.into_iter().chain(calls).collect()
        }
        Event::Read { call, .. } => notes(Topic::Note, Level::Allow, of_call(call)),
        Event::Repeated { call, step } => Vec::from_iter(
            session.steps.get(*step).map(|step| result(of_call(call), "Not run again", Level::Allow, step)),
        ),
        Event::CallRefused { call, what, reason } => {
            vec![result(of_call(call), "", Level::Deny, &Step::without_result(what, Exit::Refused(reason.clone())))]
        }
        Event::ChangeRan { .. } => notes(Topic::Note, Level::Ask, proposing_call),
        Event::UndoRan { .. } => notes(Topic::Note, Level::Ask, None),
        Event::Continued { task, .. } => vec![question(task)],
        Event::Said { by, text, .. } => vec![progress(Topic::Question, &format!("{by}: {text}"))],
        Event::Proposed(proposal) if proposal.gate == Gate::Approval => Vec::new(),
        Event::Reported { .. } => notes(Topic::Answer, Level::Allow, None),
        Event::Charted { .. } => notes(Topic::Chart, Level::Allow, None),
        Event::AlertJoined { .. } | Event::Reopened { .. } | Event::AlertResolved { .. } => {
            notes(Topic::Alert, Level::Allow, None)
        }
        Event::Approved { .. } | Event::ChangeEnded { .. } | Event::Cancelled { .. } => {
            notes(Topic::Decision, Level::Allow, None)
        }
        _ => notes(Topic::Note, Level::Allow, None),
    }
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
