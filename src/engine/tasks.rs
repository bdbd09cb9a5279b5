//! What a person does to one session: start it with a task, ask it more, cancel it, delete it.

use std::sync::Arc;

use indexmap::IndexSet;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Engine,
    auditor::about,
    control::{MAX_WORDS, Result},
    pruner::{erase, may_go},
};
use crate::{
    alert::{Status, Target, is_object_name},
    catalog::{Autonomy, Catalog, Config, Role, Settings},
    session::{Event, MAX_TEAM, Refusal, Session, SessionId, Start, Steer, Task, Way},
    silences::OWN_SILENCES,
    store::{
        alerts::ALERTS,
        audit::{Action, Record},
        index::{self, Summary},
    },
    tools::Lookup,
};

/// What stands for a rule's name in a task's changes.
const NO_RULE: &str = "defaults";

pub struct NewTask {
    pub on: Subject,
    pub text: String,
}

/// A pod counts as its workload, and its steps go to that pod.
pub enum Subject {
    One { target: Target, container: Option<String>, planning: Option<Planning> },
    Team(Vec<Target>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Planning {
    /// The plan waits for a person when it is written, and after each step.
    Stepwise,
    /// It waits only for approvals.
    Unattended,
}

fn not_now(words: impl Into<String>) -> Refusal {
    Refusal::NotNow(words.into())
}

/// It is a task, so a session that has ended is no way around today's defaults.
fn for_a_follow_up(session: &Session, config: &Config) -> Settings {
    let Settings { channel, model, .. } = session.settings.clone();
    Settings { channel, model, ..config.defaults.settings(config) }
}

fn way_of(planning: Option<Planning>, catalog: &Catalog, target: &Target, text: &str) -> Way {
    let planned =
        |planning| Way::Planned { pauses: planning == Planning::Stepwise, guide: catalog.guide_for(target, text) };
    planning.map_or(Way::Direct, planned)
}

impl Engine {
    pub async fn start_task(&self, person: &str, NewTask { on, text }: NewTask) -> Result<Arc<Session>> {
        self.require(person, Role::Operator, "start a task").await?;
        let loaded = self.in_force.get();
        let (catalog, config) = (&loaded.catalog, &loaded.catalog.config);
        let (settings, task) = (config.defaults.settings(config), self.task_of(person, &text)?);
        let (target, task) = match on {
            Subject::One { target, container, planning } => {
                self.require_target(person, &target, "start a task").await?;
                if container.as_ref().is_some_and(|name| !is_object_name(name)) {
                    return Err(
                        Refusal::Unknown("No task was started: that is not the name of a container.".into()).into()
                    );
                }
                let task = Task { container, way: way_of(planning, catalog, &target, &text), ..task.on(&target) };
                (loaded.tools.session_target(catalog, target, Lookup::Thorough).await, task)
            }
            Subject::Team(named) => (Target::None, Task { way: self.team_of(person, named).await?, ..task }),
        };
        self.require_model(&target)?;
        self.require_room().await?;
        let id = SessionId::from_seed(&format!("{} {}", Timestamp::now(), fastrand::u128(..)));
        let case = task.as_case(&target, NO_RULE, config.defaults.hold()).into();
        self.sessions.open(&id, Event::Opened { target, settings, case }).await?;
        self.session_for(&id, person).await
    }

    /// It refuses as [`Self::start_task`] would, and starts nothing.
    pub async fn require_workable(&self, person: &str, target: &Target) -> Result<()> {
        self.require(person, Role::Operator, "start a task").await?;
        self.require_target(person, target, "start a task").await?;
        // A team can do without a target that is kept from the model.
        self.require_model(&Target::None)
    }

    fn require_model(&self, target: &Target) -> Result<()> {
        let loaded = self.in_force.get();
        let settings = loaded.catalog.config.defaults.settings(&loaded.catalog.config);
        Ok(loaded
            .model_for(target, &settings)
            .map(drop)
            .map_err(|why| not_now(format!("A task needs a model, and {why}.")))?)
    }

    async fn team_of(&self, person: &str, named: Vec<Target>) -> Result<Way> {
        let targets: Vec<_> = IndexSet::<_>::from_iter(named).into_iter().collect();
        if !(1..=MAX_TEAM).contains(&targets.len()) || targets.contains(&Target::None) {
            let count = targets.iter().filter(|target| **target != Target::None).count();
            return Err(not_now(format!("A team has 1 to {MAX_TEAM} hosts or pods, and this has {count}.")).into());
        }
        for target in &targets {
            self.require_target(person, target, "start a task").await?;
        }
        Ok(Way::Lead { targets })
    }

    /// An open session hears it at once. One that has ended goes on, with new rounds.
    pub async fn follow_up(
        &self,
        id: &SessionId,
        person: &str,
        text: &str,
        planning: Option<Planning>,
    ) -> Result<Arc<Session>> {
        self.require(person, Role::Operator, "ask a follow-up").await?;
        let (loaded, session) = (self.in_force.get(), self.session_for(id, person).await?);
        let model = loaded.model_for(&session.target, &session.settings);
        let model = model.map_err(|why| not_now(format!("A follow-up needs a model, and {why}.")))?;
        let way = match session.lead() {
            Some(lead) => return Err(not_now(format!("It is a sub-agent. Ask its lead, the session {lead}.")).into()),
            None if session.leads() && planning.is_some() => return Err(not_now("A team's task has no plan.").into()),
            None if session.leads() => Way::Lead { targets: session.team_targets().into() },
            None => way_of(planning, &loaded.catalog, &session.target, text),
        };
        if session.end.is_some() {
            self.require_room().await?;
        }
        let (pod, container) = session.task.clone().map(|earlier| (earlier.pod, earlier.container)).unwrap_or_default();
        let (task, message) =
            (Task { pod, container, way, ..self.task_of(person, text)? }, format!("{:x}", fastrand::u64(..)));
        let ask = |session: &Session, _| match session.end {
            Some(_) => Ok(Event::Continued {
                task: task.clone(),
                start: Start { model: Some(model.into()), ..loaded.start(session) },
                settings: for_a_follow_up(session, &loaded.catalog.config),
            }),
            None if session.cancelled_by.is_some() => Err(not_now("It has been cancelled. Ask once it has ended.")),
            None if session.leads() => Err(not_now("Its team is at work. Ask once it has ended.")),
            None if planning.is_some() => Err(not_now("It is still at work. Ask for a plan once it has ended.")),
            None if session.start.is_some() && !session.has_model() => {
                Err(not_now("No model is at work on it. Ask once it has ended."))
            }
            None if !session.would_hear(&message) => {
                Err(not_now("It has heard all the questions that one session can."))
            }
            None => Ok(Event::Said {
                by: person.into(),
                text: task.text.clone(),
                message: message.clone(),
                confined: task.confined,
            }),
        };
        Ok(self.sessions.try_update(id, ask).await?.unwrap_or(Err(Refusal::NotFound))?)
    }

    /// Answers a plan that waits. This approves none of its changes.
    pub async fn steer(&self, id: &SessionId, person: &str, pause: Option<u32>, steer: Steer) -> Result<Arc<Session>> {
        self.require(person, Role::Operator, "steer a plan").await?;
        self.session_for(id, person).await?;
        let steer = match steer {
            Steer::Advise { text } if text.chars().count() > MAX_WORDS => {
                return Err(not_now(format!("Advice may have {MAX_WORDS} characters.")).into());
            }
            Steer::Advise { text } => Steer::Advise { text: self.task_of(person, &text)?.text },
            other => other,
        };
        let confined = self.catalog().config.is_confined(person);
        let event = |session: &Session, _| session.steer(person, confined, pause, &steer);
        Ok(self.sessions.try_update(id, event).await?.unwrap_or(Err(Refusal::NotFound))?)
    }

    /// A change that has started still runs to its end, with its check and undo.
    pub async fn cancel(&self, id: &SessionId, person: &str) -> Result<Arc<Session>> {
        self.require(person, Role::Operator, "cancel a session").await?;
        self.session_for(id, person).await?;
        let cancel = |session: &Session, _| match (session.end, &session.cancelled_by) {
            (Some(_), _) => Err(not_now("It has already ended.")),
            (None, Some(by)) => Err(not_now(format!("{by} has already cancelled it. It ends once its change has."))),
            (None, None) => Ok(Event::Cancelled { by: person.into() }),
        };
        Ok(self.sessions.try_update(id, cancel).await?.unwrap_or(Err(Refusal::NotFound))?)
    }

    /// Its journal and output go, and what was learned from it. The audit keeps what it changed.
    pub async fn delete(&self, id: &SessionId, person: &str) -> Result<()> {
        self.require(person, Role::Admin, "delete a session").await?;
        let (session, config) = (self.session_for(id, person).await?, &self.catalog().config);
        let is_over = |session: &Session| may_go(session, config, Timestamp::now());
        if session.end.is_none() {
            return Err(not_now("It is still open. Cancel it first.").into());
        } else if !is_over(&session) {
            return Err(
                not_now("A change of it may still be running, or ran unasked within `limits.auto.distrust`.").into()
            );
        }
        self.require_unneeded(&session).await?;
        self.settled().await;
        self.audit_settled().await?;
        let read_through = (*self.audited.borrow()).min(*self.indexed.borrow());
        // The evolver waits meanwhile. What was learned goes first, since nothing could find it afterwards.
        let writer = self.memories.writer().await?;
        writer.unlearn(id).await?;
        if !erase(&*self.store, &self.sessions, &Summary::of(&session), read_through, is_over).await? {
            return Err(not_now("It has just changed. Try again.").into());
        }
        Ok(Record::now(Action::Deleted, person, about(&session, None), "its conversation and output")
            .write(&*self.store)
            .await?)
    }

    /// A silence is lifted through its session. And an alert that has lost its session is worked on afresh.
    async fn require_unneeded(&self, session: &Session) -> Result<()> {
        let (store, now) = (&*self.store, Timestamp::now());
        if OWN_SILENCES.all(store).await?.iter().any(|(_, own)| own.session == session.id && now < own.until) {
            return Err(not_now("Its silence is in force. Lift that first.").into());
        }
        for alert in session.alerts().filter(|_| session.settings.autonomy == Autonomy::Auto) {
            if ALERTS.get(store, alert.as_str()).await?.is_some_and(|record| record.alert.status == Status::Firing) {
                return Err(
                    not_now("Its alert still fires, and without it the rule could run its remedy unasked.").into()
                );
            }
        }
        Ok(())
    }

    fn task_of(&self, person: &str, text: &str) -> Result<Task> {
        let text = self.words(Some(text)).ok_or_else(|| not_now("Say what you want done."))?;
        Ok(Task {
            by: person.into(),
            text,
            confined: self.catalog().config.is_confined(person),
            pod: None,
            container: None,
            way: Way::Direct,
        })
    }

    async fn require_room(&self) -> Result<()> {
        let most = self.catalog().config.limits.open_sessions.get();
        if index::count_open(&*self.store).await? >= most {
            return Err(not_now(format!("{most} sessions are already open (`limits.open_sessions`).")).into());
        }
        Ok(())
    }
}
