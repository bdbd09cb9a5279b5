//! Copies what matters of each journal into the audit.

use std::sync::Arc;

use futures_util::future::try_join_all;

use crate::{
    catalog::Operation,
    session::{Change, Ending, Event, Proposer, Record, Session, Silence, Steer, Teaching},
    store::{
        Follower, Log, Result, Sequence, Sessions, Store,
        audit::{self, About, Action},
    },
    text,
};

const BATCH: usize = 1024;

pub struct Auditor {
    store: Arc<dyn Store>,
    sessions: Arc<Sessions>,
    pub follower: Follower,
}

impl Auditor {
    pub async fn resume(store: Arc<dyn Store>, sessions: Arc<Sessions>) -> Result<Self> {
        Ok(Self { follower: Follower::resume(store.clone(), Log::Sessions, "audit".into()).await?, store, sessions })
    }

    pub async fn step(&self) -> Result<()> {
        let (entries, mut records) = (self.follower.next(BATCH).await?, Vec::new());
        for entry in &entries {
            let Ok(id) = entry.name.parse() else { continue };
            if let Some(session) = self.sessions.load(&id).await? {
                records.extend(audit_of(&session, &entry.decode()?, entry.sequence));
            }
        }
        try_join_all(records.iter().map(|record| record.write(&*self.store))).await?;
        self.follower.advance(&entries).await
    }
}

pub fn about(session: &Session, change: Option<&Change>) -> About {
    About {
        session: Some(session.id.clone()),
        approval: change.map(|change| session.approval_id(change)),
        target: Some(session.target.clone()),
        rule: change.map(|change| change.rule.clone()),
        command: change.map(|change| change.proposal.plan.command.to_string()),
    }
}

/// `session` may be in a later state than `record` left it in.
fn audit_of(session: &Session, Record { at, event }: &Record, sequence: Sequence) -> Option<audit::Record> {
    let record =
        |action, by: &str, about, detail: &str| Some(audit::Record::new(*at, sequence, action, by, about, detail));
    let of = |number: &u32| about(session, session.change(*number));
    let of_undo = |number: &u32| About {
        command: session.change(*number).and_then(|change| change.proposal.plan.undo.as_ref().map(ToString::to_string)),
        ..of(number)
    };
    match event {
        Event::Proposed(proposal) => {
            let part = |name: &str, command: &Option<Operation>| {
                command.as_ref().map(|command| format!(" {name}: `{command}`.")).unwrap_or_default()
            };
            let detail = format!(
                "{}{}{}",
                proposal.reason,
                part("Check", &proposal.plan.verify),
                part("Undo", &proposal.plan.undo)
            );
            let change = session
                .changes
                .iter()
                .find(|change| change.proposed_at == *at && change.proposal.plan == proposal.plan);
            record(
                Action::Proposed,
                match proposal.by {
                    Proposer::Finding => "playbook",
                    Proposer::Model { .. } => "model",
                    Proposer::Memory => "memory",
                },
                about(session, change),
                &detail,
            )
        }
        // The words are the conversation's, and go when it is deleted.
        Event::Opened { case, .. } => {
            let detail = session.lead().map_or("a task".into(), |lead| format!("a part of the team's task {lead}"));
            record(Action::Asked, &case.task.as_ref()?.by, about(session, None), &detail)
        }
        Event::PlanSteered { by, steer, .. } => {
            let detail = match steer {
                Steer::GoOn | Steer::RunAll => "for a plan to go on",
                Steer::Retry { .. } => "for another try at a plan's step",
                Steer::Advise { .. } => "for a plan to be reshaped",
                Steer::SkipRest => "for the rest of a plan to be skipped",
            };
            record(Action::Asked, by, about(session, None), detail)
        }
        Event::Continued { task, .. } => record(Action::Asked, &task.by, about(session, None), "a follow-up"),
        Event::Said { by, .. } => record(Action::Asked, by, about(session, None), "a follow-up"),
        Event::InvestigationAsked { by } => record(Action::Asked, by, about(session, None), "a full investigation"),
        Event::Taught { by, teaching, .. } => {
            let detail = match teaching {
                Teaching::Right => "the diagnosis was right",
                Teaching::Wrong { .. } => "the diagnosis was wrong",
                Teaching::Remember { .. } => "a fact",
            };
            record(Action::Taught, by, about(session, None), detail)
        }
        Event::Cancelled { by } => record(Action::Cancelled, by, about(session, None), ""),
        Event::CallRefused { what, reason, .. } => {
            record(Action::Refused, "model", About { command: Some(what.clone()), ..about(session, None) }, reason)
        }
        Event::Silenced(Silence { by, until, .. }) => {
            record(Action::Silenced, by, about(session, None), &format!("until {}", text::utc(*until)))
        }
        Event::Unsilenced { by } => record(Action::Silenced, by, about(session, None), "lifted"),
        Event::Approved { change, by } => record(Action::Approved, by, of(change), ""),
        Event::AutonomyWithdrawn { change, reason } => {
            record(Action::Refused, "stanch", of(change), &format!("not run unasked: {reason}"))
        }
        Event::ChangeHeld { change, reason } => record(Action::Held, "stanch", of(change), reason),
        Event::ChangeStarted { change, .. } => {
            let approvals = session.change(*change)?.approvals.join(", ");
            let basis = if approvals.is_empty() {
                "unasked, as its rule allows".into()
            } else {
                format!("approved by {approvals}")
            };
            record(Action::Started, "stanch", of(change), &basis)
        }
        Event::ChangeRan { change, step } => record(Action::Ran, "stanch", of(change), &step.exit.to_string()),
        Event::UndoStarted { change, .. } => record(Action::Started, "stanch", of_undo(change), "the undo"),
        Event::UndoRan { change, step } => {
            record(Action::Ran, "stanch", of_undo(change), &format!("the undo: {}", step.exit))
        }
        Event::ChangeEnded { change, ending } => {
            let ended = match ending {
                Ending::Rejected { by, reason } => {
                    record(Action::Rejected, by, of(change), reason.as_deref().unwrap_or_default())
                }
                _ => record(Action::Ended, "stanch", of(change), &ending.to_string()),
            };
            ended.map(|ended| audit::Record { outcome: ending.outcome(), ..ended })
        }
        _ => None,
    }
}
