//! What a person does to one session: start it with a task, ask it more, cancel it, delete it.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    Engine,
    auditor::about,
    control::Result,
    pruner::{erase, may_go},
};
use crate::{
    alert::{Kind, Status, Target, is_object_name},
    catalog::{Autonomy, Config, Role, Settings},
    session::{Event, Refusal, Session, SessionId, Start, Task},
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
    /// A pod counts as its workload, and its steps go to that pod.
    pub target: Target,
    pub container: Option<String>,
    pub text: String,
}

fn not_now(words: impl Into<String>) -> Refusal {
    Refusal::NotNow(words.into())
}

/// It is a task, so a session that has ended is no way around today's defaults.
fn for_a_follow_up(session: &Session, config: &Config) -> Settings {
    let Settings { channel, model, .. } = session.settings.clone();
    Settings { channel, model, ..config.defaults.settings(config) }
}

impl Engine {
    pub async fn start_task(&self, person: &str, NewTask { target, container, text }: NewTask) -> Result<Arc<Session>> {
        self.require(person, Role::Operator, "start a task").await?;
        let loaded = self.in_force.get();
        let (catalog, config) = (&loaded.catalog, &loaded.catalog.config);
        if !config.sees(person, &target) {
            return Err(self.refuse(person, "start a task", None, Refusal::Confined(person.into())).await);
        }
        catalog.site(&target).map_err(|why| Refusal::Unknown(format!("No task was started: {why}.")))?;
        if container.as_ref().is_some_and(|name| !is_object_name(name)) {
            return Err(Refusal::Unknown("No task was started: that is not the name of a container.".into()).into());
        }
        let settings = config.defaults.settings(config);
        loaded.model_for(&target, &settings).map_err(|why| not_now(format!("A task needs a model, and {why}.")))?;
        self.require_room().await?;
        let pod = match &target {
            Target::Object(object) if object.kind == Kind::Pod => Some(object.name.clone()),
            _ => None,
        };
        let task = Task { pod, container, ..self.task_of(person, &text)? };
        let target = loaded.tools.session_target(catalog, target, Lookup::Thorough).await;
        let id = SessionId::from_seed(&format!("{} {}", Timestamp::now(), fastrand::u128(..)));
        let case = task.as_case(&target, NO_RULE, config.defaults.hold()).into();
        self.sessions.open(&id, Event::Opened { target, settings, case }).await?;
        self.session_for(&id, person).await
    }

    /// An open session hears it at once. One that has ended goes on, with new rounds.
    pub async fn follow_up(&self, id: &SessionId, person: &str, text: &str) -> Result<Arc<Session>> {
        self.require(person, Role::Operator, "ask a follow-up").await?;
        let (loaded, session) = (self.in_force.get(), self.session_for(id, person).await?);
        let model = loaded.model_for(&session.target, &session.settings);
        let model = model.map_err(|why| not_now(format!("A follow-up needs a model, and {why}.")))?;
        if session.end.is_some() {
            self.require_room().await?;
        }
        let (pod, container) = session.task.clone().map(|earlier| (earlier.pod, earlier.container)).unwrap_or_default();
        let (task, message) =
            (Task { pod, container, ..self.task_of(person, text)? }, format!("{:x}", fastrand::u64(..)));
        let ask = |session: &Session, _| match session.end {
            Some(_) => Ok(Event::Continued {
                task: task.clone(),
                start: Start { model: Some(model.into()), ..loaded.start(session) },
                settings: for_a_follow_up(session, &loaded.catalog.config),
            }),
            None if session.cancelled_by.is_some() => Err(not_now("It has been cancelled. Ask once it has ended.")),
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

    /// Its journal and output go. The audit keeps what it changed.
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
