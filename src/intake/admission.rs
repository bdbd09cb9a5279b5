//! Gives each alert a session, or the reason why it has none. Every step is safe to repeat.

use std::sync::Arc;

use jiff::Timestamp;

use super::{batch::Batch, storm::Watch};
use crate::{
    alert::{Kind, Reason, ReasonKind, Target},
    catalog::Settings,
    loaded::Loaded,
    session::{CaseOpening, Event, MAX_CASES, Session, SessionId},
    silences::Inquiry,
    store::{JOINABLE, Result, Sessions, Store, alerts::AlertRecord, index, joinable_key, storms::Cause},
    tools::Lookup,
};

/// What brings an alert up for admission.
#[derive(Clone, Copy, PartialEq)]
pub enum Call<'a> {
    Usual,
    /// Its last firing was in this session, a short while ago.
    Flap(&'a SessionId),
    /// The maintenance window in which it got its session has closed.
    AfterWindow,
    /// No storm holds it back.
    ByAPerson,
}

pub struct Admission<'a> {
    store: &'a dyn Store,
    sessions: &'a Sessions,
    loaded: &'a Loaded,
    pub inquiry: Inquiry<'a>,
    storms: Watch<'a>,
}

/// An alert that deserves a session, and those that it could share.
struct Applicant {
    case: Arc<CaseOpening>,
    target: Target,
    settings: Settings,
    key: String,
}

impl<'a> Admission<'a> {
    pub fn new(store: &'a dyn Store, sessions: &'a Sessions, loaded: &'a Loaded) -> Self {
        Self {
            store,
            sessions,
            loaded,
            inquiry: Inquiry::new(loaded, store),
            storms: Watch::new(store, &loaded.catalog.config.limits.storm),
        }
    }

    /// Fills in the record's target, rule, and session or reason. Returns the kind of that reason.
    pub async fn admit(
        &mut self,
        record: &mut AlertRecord,
        at: Timestamp,
        call: Call<'_>,
        batch: &Batch<'_>,
    ) -> Result<Option<ReasonKind>> {
        (record.reason, record.storm, record.look_again_at) = (None, None, None);
        Ok(match self.place(record, at, call, batch).await? {
            Ok(session) => {
                record.session = Some(session);
                None
            }
            Err(reason) => Some(record.refuse(reason)),
        })
    }

    async fn place(
        &mut self,
        record: &mut AlertRecord,
        at: Timestamp,
        call: Call<'_>,
        batch: &Batch<'_>,
    ) -> Result<Result<SessionId, Reason>> {
        let catalog = &*self.loaded.catalog;
        let route = catalog.route(&record.alert, at);
        record.target = Some(route.target.clone()).filter(|target| *target != Target::None);
        record.rule = route.rule.map(|rule| rule.name.clone());
        let (playbook, rule) = match (&route.playbook, route.rule) {
            (Ok(playbook), Some(rule)) => (*playbook, rule),
            _ => {
                return Ok(Err(route
                    .playbook
                    .err()
                    .unwrap_or_else(|| ReasonKind::NoPlaybook.because("no rule matches it"))));
            }
        };
        if let Some(reason) = self.inquiry.muted(&record.alert).await? {
            return Ok(Err(reason));
        }
        let cause = Cause {
            rule: rule.name.clone(),
            alertname: record.alert.name().into(),
            critical: record.alert.is_critical(),
        };
        let in_a_storm = call == Call::Usual && self.storms.of(&cause, at, batch).await?.is_some();
        let of_a_pod = matches!(&route.target, Target::Object(object) if object.kind == Kind::Pod);
        let lookup = if in_a_storm { Lookup::Hurried } else { Lookup::Thorough };
        let target = self.loaded.tools.session_target(catalog, route.target.clone(), lookup).await;
        record.target = Some(target.clone()).filter(|target| *target != Target::None);

        let settings = rule.settings_in(route.window);
        // What is only observed gets its real turn when the window closes.
        record.look_again_at = route.window.map(|window| window.until);
        if call == Call::AfterWindow
            && let Some(own) = self.session_of(record).await?.filter(|own| own.settings == settings)
        {
            return Ok(Ok(own.id.clone()));
        }
        let key = joinable_key(&target, &settings, record.alert.name());
        let last = match JOINABLE.get(self.store, &key).await? {
            Some(id) => self.sessions.load(&id).await?,
            None => None,
        };
        let earlier = self.earlier(record, call, &target, &settings, last.as_ref(), at).await?;
        let has_a_place =
            earlier.is_some() || last.as_ref().is_some_and(|last| last.takes_alerts() || last.has_alert(&record.id));
        if !has_a_place
            && call != Call::ByAPerson
            && target != Target::None
            && let Some(storm) = self.storms.holder(&cause, &target, &settings, &record.id, at, batch).await?
        {
            record.storm = Some(storm);
            return Ok(Err(
                ReasonKind::Storm.because(format!("a storm holds it back; `stanch start {target}` works on it"))
            ));
        }

        let alert = record.alert.clone();
        let title = catalog.site(&target).map(|site| playbook.title(&alert, &site)).unwrap_or_default();
        let fault = of_a_pod.then(|| playbook.fault_in(&alert));
        let case = CaseOpening {
            id: record.id.clone(),
            title,
            alert,
            rule: rule.name.clone(),
            playbook: playbook.clone(),
            hold: rule.hold,
            fault,
        };
        let applicant = Applicant { case: Arc::new(case), target, settings, key };
        let placed = match self.join(&applicant, last, record).await? {
            Some(joined) => joined,
            None => self.open(&applicant, earlier, record).await?,
        };
        if placed.is_ok() && call != Call::ByAPerson {
            self.storms.count(&cause, &applicant.target, at).await?;
        }
        Ok(placed)
    }

    /// The finished session that it would reopen.
    async fn earlier(
        &self,
        record: &AlertRecord,
        call: Call<'_>,
        target: &Target,
        settings: &Settings,
        last: Option<&Arc<Session>>,
        at: Timestamp,
    ) -> Result<Option<SessionId>> {
        let flap = self.loaded.catalog.config.limits.flap;
        let by_name =
            last.filter(|last| *target == Target::None && last.end.is_some_and(|(_, ended)| at < flap.after(ended)));
        let id =
            if let Call::Flap(id) = call { Some(id) } else { record.session.as_ref().or(by_name.map(|last| &last.id)) };
        let Some(id) = id else { return Ok(None) };
        let fits = |session: &Arc<Session>| {
            session.end.is_some() && session.target == *target && session.settings == *settings
        };
        Ok(self.sessions.load(id).await?.filter(fits).map(|session| session.id.clone()))
    }

    /// `None` when no session is open to it.
    async fn join(
        &self,
        Applicant { case, .. }: &Applicant,
        last: Option<Arc<Session>>,
        record: &AlertRecord,
    ) -> Result<Option<Result<SessionId, Reason>>> {
        let Some(Session { id, .. }) = last.as_deref() else { return Ok(None) };
        let join = |session: &Session, _| {
            let has_room = session.takes_alerts() && session.cases.len() < MAX_CASES;
            (has_room && !session.has_alert(&case.id)).then(|| Event::AlertJoined { case: case.clone() })
        };
        self.sessions.update(id, join).await?;
        Ok(match self.sessions.load(id).await? {
            // An alert that is back after a fix is also in its finished session, and goes on to reopen it.
            Some(session)
                if session.has_alert(&case.id) && (session.end.is_none() || record.session.as_ref() != Some(id)) =>
            {
                Some(Ok(id.clone()))
            }
            Some(session) if session.takes_alerts() => {
                Some(Err(ReasonKind::Limit
                    .because(format!("the session {id} on this target already holds {MAX_CASES} alerts"))))
            }
            Some(_) | None => None,
        })
    }

    async fn open(
        &self,
        applicant: &Applicant,
        earlier: Option<SessionId>,
        record: &AlertRecord,
    ) -> Result<Result<SessionId, Reason>> {
        let Applicant { case, target, settings, key } = applicant;
        let most = self.loaded.catalog.config.limits.open_sessions.get();
        if index::count_open(self.store).await? >= most {
            return Ok(Err(ReasonKind::Limit.because(format!(
                "{most} sessions are already open (`limits.open_sessions`); it is tried again when it is next sent"
            ))));
        }
        if let Some(id) = earlier {
            JOINABLE.put(self.store, key, &id).await?;
            if self
                .sessions
                .update(&id, |session, _| session.end.map(|_| Event::Reopened { case: case.clone() }))
                .await?
            {
                return Ok(Ok(id));
            }
        }
        let id = SessionId::from_seed(&format!("{} {} {key}", record.id.as_str(), record.last_seen()));
        JOINABLE.put(self.store, key, &id).await?;
        self.sessions
            .open(&id, Event::Opened { target: target.clone(), settings: settings.clone(), case: case.clone() })
            .await?;
        Ok(Ok(id))
    }

    /// A re-send changes nothing, unless the alert has no session, or its session ended on something that has not lasted.
    pub async fn deserves_another_look(&self, record: &AlertRecord, at: Timestamp) -> Result<bool> {
        let patience = self.loaded.catalog.config.limits.reopen_after;
        let unsettled = |session: Arc<Session>| {
            session.unsettled_since(&record.id).is_some_and(|ended| at >= patience.after(ended))
        };
        Ok(record.storm.is_none() && (record.reason.is_some() || self.session_of(record).await?.is_none_or(unsettled)))
    }

    pub async fn resolved(&self, record: &AlertRecord) -> Result<()> {
        let Some(id) = &record.session else { return Ok(()) };
        let firing =
            |session: &Session| session.cases.iter().any(|case| case.opening.id == record.id && !case.resolved);
        let event = || Event::AlertResolved { alert: record.id.clone(), doubt: record.doubt.clone() };
        self.sessions.update(id, |session, _| firing(session).then(event)).await.map(drop)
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
