//! What people do to the engine. Chat and the API both come through here, so each rule is checked and audited once.

use jiff::Timestamp;

use super::{Engine, auditor::about};
use crate::{
    catalog::Role,
    period::Period,
    session::{ApprovalId, Decision, Event, Refusal, Session, SessionId},
    store::{
        StoreError,
        audit::{About, Action, Record},
        index,
        pauses::{PAUSES, Pause, Scope},
    },
    text,
    tools::Lookup,
    worker,
};

pub const MAX_WORDS: usize = 2000;

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub(super) type Result<T> = std::result::Result<T, ControlError>;

impl Engine {
    /// Returns the session as the decision left it.
    pub async fn decide(
        &self,
        approval: &ApprovalId,
        person: &str,
        decision: Decision,
    ) -> Result<std::sync::Arc<Session>> {
        let (decision, verb) = match decision {
            Decision::Approve => (Decision::Approve, "approve"),
            Decision::Reject { reason } => (Decision::Reject { reason: self.words(reason.as_deref()) }, "reject"),
        };
        let config = &self.catalog().config;
        let decide = |session: &Session, now| match session.is_seen_by(person, config) {
            true => session.decide(approval.change, person, &decision, config, now),
            false => Err(Refusal::NotFound),
        };
        match self.sessions.try_update(&approval.session, decide).await?.unwrap_or(Err(Refusal::NotFound)) {
            Ok(session) if decision == Decision::Approve => Ok(session),
            Ok(session) => Ok(worker::note_rejection(&*self.store, &session, approval).await.map(|()| session)?),
            // The answer may go to chat, and a reason can quote the host's output.
            Err(Refusal::Ended(ending)) => {
                Err(self.refuse(person, verb, Some(approval), Refusal::Ended(ending.without_output())).await)
            }
            Err(refusal) => Err(self.refuse(person, verb, Some(approval), refusal).await),
        }
    }

    /// Audits a refused attempt, and gives the error to show.
    pub async fn refuse(
        &self,
        person: &str,
        verb: &str,
        approval: Option<&ApprovalId>,
        refusal: Refusal,
    ) -> ControlError {
        let session = match approval {
            Some(approval) => self.sessions.load(&approval.session).await.ok().flatten(),
            None => None,
        };
        let about = session.zip(approval).map(|(session, approval)| about(&session, session.change(approval.change)));
        let record =
            Record::now(Action::Refused, person, about.unwrap_or_default(), &format!("tried to {verb}: {refusal}"));
        record.write(&*self.store).await.map_or_else(Into::into, |()| refusal.into())
    }

    /// A question or advice from the thread. `message` is its id there, so that a redelivery counts once.
    pub async fn say(&self, id: &SessionId, person: &str, words: &str, message: &str) -> Result<()> {
        if let Some(text) = self.words(Some(words)) {
            self.session_for(id, person).await?;
            // A viewer's words would steer the model. They may talk in the thread, and are told so only if they ask.
            if self.catalog().config.people.get(person).is_none_or(|person| person.role < Role::Operator) {
                return if text.ends_with('?') {
                    self.require(person, Role::Operator, "ask a follow-up").await
                } else {
                    Ok(())
                };
            }
            let confined = self.catalog().config.is_confined(person);
            let said = || Event::Said { by: person.into(), text: text.clone(), message: message.into(), confined };
            let heard = self.sessions.update(id, |session, _| session.would_hear(message).then(said)).await?;
            // People go on talking in a finished thread. Only one who asks is told that nobody is listening.
            if !heard
                && text.ends_with('?')
                && self.sessions.load(id).await?.is_some_and(|session| session.end.is_some())
            {
                return Err(Refusal::Unknown(format!(
                    "This session has ended, so stanch does not answer here. `stanch show {id}` has all of it."
                ))
                .into());
            }
        }
        Ok(())
    }

    async fn as_sessions_name_it(&self, scope: Scope) -> Scope {
        let loaded = self.in_force.get();
        match scope {
            Scope::Target(named) => {
                Scope::Target(loaded.tools.session_target(&loaded.catalog, named, Lookup::Thorough).await)
            }
            Scope::All | Scope::Rule(_) => scope,
        }
    }

    pub async fn pause(
        &self,
        person: &str,
        scope: Scope,
        length: Option<Period>,
        reason: Option<&str>,
    ) -> Result<Pause> {
        self.require(person, Role::Operator, "pause").await?;
        if length.is_some_and(|length| length.0.is_zero()) {
            return Err(Refusal::Unknown("Nothing was paused: a pause needs a length above zero.".into()).into());
        }
        let (scope, catalog) = (self.as_sessions_name_it(scope).await, self.catalog());
        self.require_sight_of(&scope, person, "pause").await?;
        // A slip of the finger must not look like a pause that works.
        match &scope {
            Scope::All => {}
            Scope::Target(target) if catalog.knows_in_some_cluster(target) => {}
            Scope::Target(target) => {
                catalog.site(target).map_err(|why| Refusal::Unknown(format!("Nothing was paused: {why}.")))?;
            }
            Scope::Rule(name) if catalog.rule(name).is_some() => {}
            Scope::Rule(name) => {
                let advice = text::suggest(name, catalog.rules.iter().map(|rule| rule.name.as_str()));
                return Err(Refusal::Unknown(format!(
                    "Nothing was paused: there is no rule `{}`; {advice}",
                    text::clip(name, 80)
                ))
                .into());
            }
        }
        let (store, key, since) = (&*self.store, scope.to_string(), Timestamp::now());
        let pause = Pause {
            scope,
            by: person.into(),
            reason: self.words(reason),
            since,
            until: length.map(|length| length.after(since)),
        };
        // Shortening a pause is resuming early, which not everyone who may pause may do.
        let outlasts =
            |earlier: &Pause| pause.until.is_some_and(|until| earlier.until.is_none_or(|earlier| earlier > until));
        if let Some(longer) = PAUSES.get(store, &key).await?.filter(outlasts) {
            return Ok(longer);
        }
        PAUSES.put(store, &key, &pause).await?;
        Record::now(Action::Paused, person, scope_about(&pause.scope), &pause.to_string()).write(store).await?;
        Ok(pause)
    }

    /// Returns the pause that was lifted.
    pub async fn resume(&self, person: &str, scope: &Scope) -> Result<Pause> {
        self.require(person, Role::Approver, "resume").await?;
        // A pod's owner may not have been known when it was paused.
        let stored_as_given =
            PAUSES.get(&*self.store, &scope.to_string()).await?.is_some_and(|pause| pause.is_in_force());
        let scope = &if stored_as_given { scope.clone() } else { self.as_sessions_name_it(scope.clone()).await };
        self.require_sight_of(scope, person, "resume").await?;
        let (store, key) = (&*self.store, scope.to_string());
        let pause = PAUSES.get(store, &key).await?.filter(Pause::is_in_force);
        let pause = pause.ok_or_else(|| {
            Refusal::Unknown(format!("Changes are not paused {}.", text::clip(&scope.in_words(), 120)))
        })?;
        Record::now(Action::Resumed, person, scope_about(scope), &format!("changes {} go on", scope.in_words()))
            .write(store)
            .await?;
        PAUSES.delete(store, &key).await?;
        if let Scope::Target(target) = scope {
            self.settled().await;
            for open in index::open_sessions(store).await?.iter().filter(|open| open.target == *target) {
                let handed_back = |session: &Session, _| {
                    session.taken_over_by.is_some().then(|| Event::HandedBack { by: person.into() })
                };
                self.sessions.update(&open.id, handed_back).await?;
            }
        }
        Ok(pause)
    }

    /// Pauses a session's target, and says so in its thread.
    pub async fn take_over(&self, id: &SessionId, person: &str) -> Result<()> {
        let session = self.session_for(id, person).await?;
        self.pause(person, Scope::Target(session.target.clone()), None, Some(&format!("took over the session {id}")))
            .await?;
        let is_news = |session: &Session| session.taken_over_by.as_deref() != Some(person);
        Ok(self
            .sessions
            .update(id, |session, _| is_news(session).then(|| Event::TakenOver { by: person.into() }))
            .await
            .map(drop)?)
    }

    pub async fn require(&self, person: &str, role: Role, verb: &'static str) -> Result<()> {
        if self.catalog().config.people.get(person).is_some_and(|person| person.role >= role) {
            return Ok(());
        }
        Err(self.refuse(person, verb, None, Refusal::Role { person: person.into(), verb }).await)
    }

    /// A pause on everything, or on a rule, reaches targets that a confined person does not.
    async fn require_sight_of(&self, scope: &Scope, person: &str, verb: &str) -> Result<()> {
        let config = &self.catalog().config;
        let sees = match scope {
            Scope::Target(target) => config.sees(person, target),
            Scope::All | Scope::Rule(_) => !config.is_confined(person),
        };
        if sees { Ok(()) } else { Err(self.refuse(person, verb, None, Refusal::Confined(person.into())).await) }
    }

    /// One that the person may not see does not exist for them.
    pub async fn session_for(&self, id: &SessionId, person: &str) -> Result<std::sync::Arc<Session>> {
        let session =
            self.sessions.load(id).await?.filter(|session| session.is_seen_by(person, &self.catalog().config));
        Ok(session.ok_or_else(|| Refusal::Unknown(format!("There is no session {id}.")))?)
    }

    /// What a person typed, as it may be stored.
    pub(super) fn words(&self, typed: Option<&str>) -> Option<String> {
        let catalog = self.catalog();
        let words = catalog.redactor.redact(typed?.trim());
        (!words.is_empty()).then(|| text::clip(&words, MAX_WORDS).into())
    }
}

fn scope_about(scope: &Scope) -> About {
    match scope {
        Scope::All => About::default(),
        Scope::Target(target) => About { target: Some(target.clone()), ..About::default() },
        Scope::Rule(name) => About { rule: Some(name.clone()), ..About::default() },
    }
}
