//! Gives each alert a session, or the reason why it has none. Every step is safe to repeat.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    alert::{Kind, Target},
    catalog::{Catalog, Settings},
    session::{CaseOpening, Ending, Event, MAX_CASES, Outcome, Session, SessionId},
    store::{Result, Sessions, Store, Table, alerts::AlertRecord, index},
    tools::Tools,
};

/// From a target and its settings to the last session opened for them.
const JOINABLE: Table<SessionId> = Table::new("joinable");
/// How often a session that an outage or a pause defeated is tried again, as its alert is re-sent.
const MAX_RETRIES: u32 = 5;

pub struct Admission {
    pub store: Arc<dyn Store>,
    pub sessions: Arc<Sessions>,
    pub catalog: Arc<Catalog>,
    pub tools: Arc<Tools>,
}

impl Admission {
    /// Fills in the record's target, rule, and session or reason.
    pub async fn admit(&self, record: &mut AlertRecord) -> Result<()> {
        let route = self.catalog.route(&record.alert.labels);
        (record.target, record.rule) = (route.target.clone(), route.rule.map(|rule| rule.name.clone()));
        let placed = match (route.playbook, route.rule.zip(route.target)) {
            (Ok(playbook), Some((rule, named))) => {
                let (id, alert, playbook) = (record.id.clone(), record.alert.clone(), playbook.clone());
                let of_a_pod = matches!(&named, Target::Object(object) if object.kind == Kind::Pod);
                let (target, fault) = (
                    self.tools.session_target(&self.catalog, named).await,
                    of_a_pod.then(|| playbook.fault_in(&alert)),
                );
                let title = self.catalog.site(&target).map(|site| playbook.title(&alert, &site)).unwrap_or_default();
                let case = CaseOpening { id, title, alert, rule: rule.name.clone(), playbook, hold: rule.hold, fault };
                record.target = Some(target.clone());
                self.place(record, Arc::new(case), target, &rule.settings).await?
            }
            (playbook, _) => Err(playbook.err().unwrap_or_default()),
        };
        (record.session, record.reason) = (placed.as_ref().ok().cloned(), placed.err());
        Ok(())
    }

    async fn place(
        &self,
        record: &AlertRecord,
        case: Arc<CaseOpening>,
        target: Target,
        settings: &Settings,
    ) -> Result<Result<SessionId, String>> {
        let store = &*self.store;
        let key = format!("{target} {}", serde_json::json!(settings));
        if let Some(id) = JOINABLE.get(store, &key).await? {
            let has_room = |session: &Session| session.end.is_none() && session.cases.len() < MAX_CASES;
            let join = |session: &Session, _| {
                (has_room(session) && !session.has_alert(&case.id)).then(|| Event::AlertJoined { case: case.clone() })
            };
            self.sessions.update(&id, join).await?;
            match self.sessions.load(&id).await? {
                // An alert that is back after a fix is also in its finished session, and goes on to reopen it.
                Some(session) if session.has_alert(&case.id) && (session.end.is_none() || record.session.is_none()) => {
                    return Ok(Ok(id));
                }
                Some(session) if session.end.is_none() => {
                    return Ok(Err(format!("the session {id} on this target already holds {MAX_CASES} alerts")));
                }
                Some(_) | None => {}
            }
        }
        let most = self.catalog.config.limits.open_sessions.get();
        if index::count_open(store).await? >= most {
            return Ok(Err(format!(
                "{most} sessions are already open (`limits.open_sessions`); it is tried again when it is next sent"
            )));
        }
        if let Some(earlier) = self.session_of(record).await?.filter(|earlier| earlier.settings == *settings) {
            JOINABLE.put(store, &key, &earlier.id).await?;
            self.sessions
                .update(&earlier.id, |session, _| session.end.map(|_| Event::Reopened { case: case.clone() }))
                .await?;
            return Ok(Ok(earlier.id.clone()));
        }
        let id = SessionId::from_seed(&format!("{} {} {key}", record.id.as_str(), record.received_at));
        JOINABLE.put(store, &key, &id).await?;
        self.sessions.open(&id, Event::Opened { target, settings: settings.clone(), case }).await?;
        Ok(Ok(id))
    }

    /// A re-send changes nothing, unless the alert has no session, or its session ended on something that has not lasted.
    pub async fn still_firing(&self, record: &mut AlertRecord, at: Timestamp) -> Result<()> {
        let needs_another_look = |session: &Session| {
            // The session has reopened for another of its alerts.
            let Some(case) = session.cases.iter().position(|case| case.opening.id == record.id) else { return true };
            let long_done =
                session.end.is_some_and(|(_, ended)| at >= self.catalog.config.limits.reopen_after.after(ended));
            let expired_while_held = session
                .current_changes()
                .last()
                .is_some_and(|change| change.was_held && change.ending() == Some(&Ending::Expired));
            let worth_a_retry =
                (session.cases[case].unreachable.is_some() || expired_while_held) && session.reopenings < MAX_RETRIES;
            long_done && (worth_a_retry || matches!(session.outcome_of(case), Outcome::Fixed | Outcome::Cancelled))
        };
        if self.session_of(record).await?.is_none_or(|session| needs_another_look(&session)) {
            self.admit(record).await?;
        }
        Ok(())
    }

    pub async fn resolved(&self, record: &AlertRecord) -> Result<()> {
        let Some(id) = &record.session else { return Ok(()) };
        let firing =
            |session: &Session| session.cases.iter().any(|case| case.opening.id == record.id && !case.resolved);
        self.sessions
            .update(id, |session, _| firing(session).then(|| Event::AlertResolved { alert: record.id.clone() }))
            .await
            .map(drop)
    }

    pub async fn is_in_open_session(&self, record: &AlertRecord) -> Result<bool> {
        Ok(self.session_of(record).await?.is_some_and(|session| session.end.is_none()))
    }

    async fn session_of(&self, record: &AlertRecord) -> Result<Option<Arc<Session>>> {
        match &record.session {
            Some(id) => self.sessions.load(id).await,
            None => Ok(None),
        }
    }
}
