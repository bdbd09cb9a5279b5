//! Gives each alert a session, or the reason why it has none. Every step is safe to repeat.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    batch::Batch,
    storm::{Arrival, Watch},
};
use crate::{
    alert::{Kind, Reason, ReasonKind, Target},
    catalog::{Examination, Playbook, Rule, Settings},
    loaded::Loaded,
    period::Period,
    session::{AlertId, CaseOpening, Event, MAX_CASES, Outcome, Session, SessionId},
    silences::Inquiry,
    store::{JOINABLE, Result, Sessions, Store, alerts::AlertRecord, index, joinable_key, storms::Cause},
    tools::Lookup,
};

/// An alert that met a limit is tried again after this.
const RETRY: Period = Period::minutes(5);

const SOON: Period = Period::seconds(15);

/// What brings an alert up for admission.
#[derive(Clone, Copy, PartialEq)]
pub enum Call {
    Sent,
    /// A silence or a maintenance window that it met is over.
    Timer,
}

pub struct Admission<'a> {
    store: &'a dyn Store,
    sessions: &'a Sessions,
    loaded: &'a Loaded,
    pub inquiry: Inquiry<'a>,
    storms: Watch<'a>,
}

/// An alert that deserves a session.
struct Applicant<'a> {
    record: &'a AlertRecord,
    rule: &'a Rule,
    playbook: &'a Arc<Playbook>,
    of_a_pod: bool,
    settings: Settings,
    /// Of the sessions that it could share.
    key: String,
    arrival: Arrival,
    call: Call,
}

enum Placement {
    Stay(SessionId),
    Join(SessionId),
    Reopen(SessionId),
    Open,
    Hold(AlertId),
}

impl<'a> Admission<'a> {
    pub fn new(store: &'a dyn Store, sessions: &'a Sessions, loaded: &'a Loaded) -> Self {
        let storms = Watch::new(store, sessions, &loaded.catalog.config.limits);
        Self { store, sessions, loaded, inquiry: Inquiry::new(loaded, store), storms }
    }

    /// Fills in the record's target, rule, and session or reason. Returns the kind of that reason.
    pub async fn admit(
        &mut self,
        record: &mut AlertRecord,
        at: Timestamp,
        call: Call,
        batch: &Batch<'_>,
    ) -> Result<Option<ReasonKind>> {
        let catalog = &*self.loaded.catalog;
        let route = catalog.route(&record.alert, at);
        (record.reason, record.storm, record.rule) = (None, None, route.rule.map(|rule| rule.name.clone()));
        record.target = Some(route.target.clone()).filter(|target| *target != Target::None);
        let (rule, playbook) = match route.work {
            Ok(work) => work,
            Err(reason) => return Ok(Some(record.refuse(reason))),
        };
        if let Some(reason) = self.inquiry.muted(&record.alert).await? {
            return Ok(Some(record.refuse(reason)));
        }
        let cause = Cause {
            rule: rule.name.clone(),
            alertname: record.alert.name().into(),
            critical: record.alert.is_critical(),
        };
        let in_a_storm = !record.released && self.storms.has_one_for(&cause, at, batch).await?;
        let of_a_pod = matches!(&route.target, Target::Object(object) if object.kind == Kind::Pod);
        let lookup = if in_a_storm { Lookup::Hurried } else { Lookup::Thorough };
        let target = self.loaded.tools.session_target(catalog, route.target, lookup).await;
        record.target = Some(target.clone()).filter(|target| *target != Target::None);
        // What is only observed gets its real turn when the window closes.
        record.look_again_at = route.window.map(|window| window.until);

        let settings = rule.settings_in(route.window);
        let key = joinable_key(&target, &settings, record.alert.name());
        let held_before = record.forerunner.as_ref().and_then(|forerunner| forerunner.storm.clone());
        let arrival =
            Arrival { alert: record.id.clone(), cause, target, channel: settings.channel.clone(), held_before, at };
        let applicant = Applicant { record, rule, playbook, of_a_pod, settings, key, arrival, call };
        let (storm, placed) = self.place(&applicant, batch).await?;
        record.storm = storm;
        // Its session may yet have to end before it can be reopened.
        if call == Call::Timer
            && self
                .load(placed.as_ref().ok())
                .await?
                .is_some_and(|own| own.end.is_none() && own.outcome_for(&record.id) == Some(Outcome::Cancelled))
        {
            record.look_again_at = Some(SOON.after(at));
        }
        Ok(placed.map(|session| record.session = Some(session)).err().map(|reason| record.refuse(reason)))
    }

    /// With the storm that holds it, if one does.
    async fn place(
        &mut self,
        applicant: &Applicant<'_>,
        batch: &Batch<'_>,
    ) -> Result<(Option<AlertId>, Result<SessionId, Reason>)> {
        loop {
            let placed = match self.choose(applicant, batch).await? {
                Placement::Stay(id) => Some(Ok(id)),
                Placement::Join(id) => self.join(applicant, id).await?,
                Placement::Reopen(id) => self.open(applicant, Some(id)).await?,
                Placement::Open => self.open(applicant, None).await?,
                Placement::Hold(storm) => {
                    let words =
                        format!("a storm holds it back; `stanch start {}` works on it", applicant.arrival.target);
                    return Ok((Some(storm), Err(ReasonKind::Storm.because(words))));
                }
            };
            // The session has ended or been pruned meanwhile.
            let Some(placed) = placed else { continue };
            if let Some(session) = placed.as_ref().ok().filter(|_| !applicant.record.released) {
                self.storms.count(&applicant.arrival, session).await?;
            }
            return Ok((None, placed));
        }
    }

    async fn choose(&mut self, applicant: &Applicant<'_>, batch: &Batch<'_>) -> Result<Placement> {
        let Applicant { record, settings, key, arrival, call, .. } = applicant;
        let fits = |session: &Arc<Session>| session.target == arrival.target && session.settings == *settings;
        let own = self.load(record.session.as_ref()).await?.filter(fits);
        if let Some(own) = own.as_ref().filter(|own| {
            *call == Call::Timer
                && own.unsettled_since(&record.id).is_none_or(|_| own.outcome_for(&record.id) == Some(Outcome::Fixed))
        }) {
            return Ok(Placement::Stay(own.id.clone()));
        }
        let last = self.load(JOINABLE.get(self.store, key).await?.as_ref()).await?;
        match &last {
            // With no session on its record, this is a second pass after a crash.
            Some(last) if last.has_alert(&record.id) && (last.end.is_none() || record.session.is_none()) => {
                return Ok(Placement::Stay(last.id.clone()));
            }
            Some(last) if last.takes_alerts() => return Ok(Placement::Join(last.id.clone())),
            Some(_) | None => {}
        }
        let last_is_its_own = match &last {
            Some(last) if last.knows_alert(&record.id) => true,
            Some(last) if arrival.target == Target::None => {
                last.ended_within(self.loaded.catalog.config.limits.flap, arrival.at)
            }
            Some(last) => self.storms.goes_on_with(last, arrival, batch).await?,
            None => false,
        };
        let of_forerunner =
            self.load(record.forerunner.as_ref().and_then(|forerunner| forerunner.session.as_ref())).await?;
        let earlier = [own, last.filter(|_| last_is_its_own), of_forerunner.filter(fits)];
        Ok(match earlier.into_iter().flatten().find(|session| session.end.is_some()) {
            Some(earlier) => Placement::Reopen(earlier.id.clone()),
            None if record.released || arrival.target == Target::None => Placement::Open,
            None => self.storms.holder(arrival, batch).await?.map_or(Placement::Open, Placement::Hold),
        })
    }

    fn case(&self, Applicant { record, rule, playbook, of_a_pod, arrival, .. }: &Applicant) -> Arc<CaseOpening> {
        let alert = record.alert.clone();
        Arc::new(CaseOpening {
            id: record.id.clone(),
            title: self
                .loaded
                .catalog
                .site(&arrival.target)
                .map(|site| Examination::new(playbook, &alert, &site).title())
                .unwrap_or_default(),
            rule: rule.name.clone(),
            playbook: Arc::clone(playbook),
            hold: rule.hold,
            task: None,
            fault: of_a_pod.then(|| playbook.fault_in(&alert)),
            alert,
        })
    }

    async fn join(&self, applicant: &Applicant<'_>, id: SessionId) -> Result<Option<Result<SessionId, Reason>>> {
        let join = |session: &Session, _| match (session.takes_alerts(), session.has_room_for(&applicant.record.alert))
        {
            (true, true) => Ok(Event::AlertJoined { case: self.case(applicant) }),
            (is_open, _) => Err(is_open),
        };
        Ok(match self.sessions.try_update(&id, join).await? {
            Some(Ok(_)) => Some(Ok(id)),
            Some(Err(true)) => Some(Err(past_a_limit(
                format!("the session {id} on this target already holds {MAX_CASES} alerts"),
                applicant,
            ))),
            Some(Err(false)) | None => None,
        })
    }

    async fn open(
        &self,
        applicant: &Applicant<'_>,
        earlier: Option<SessionId>,
    ) -> Result<Option<Result<SessionId, Reason>>> {
        let Applicant { record, settings, key, arrival, .. } = applicant;
        let most = self.loaded.catalog.config.limits.open_sessions.get();
        if index::count_open(self.store).await? >= most {
            return Ok(Some(Err(past_a_limit(
                format!("{most} sessions are already open (`limits.open_sessions`)"),
                applicant,
            ))));
        }
        let new = || SessionId::from_seed(&format!("{} {} {key}", record.id.as_str(), record.last_seen()));
        let (id, case) = (earlier.clone().unwrap_or_else(new), self.case(applicant));
        JOINABLE.put(self.store, key, &id).await?;
        if earlier.is_none() {
            self.sessions
                .open(&id, Event::Opened { target: arrival.target.clone(), settings: settings.clone(), case })
                .await?;
            return Ok(Some(Ok(id)));
        }
        let reopen = |session: &Session, _| session.end.map(|_| Event::Reopened { case: case.clone() });
        Ok(self.sessions.update(&id, reopen).await?.then_some(Ok(id)))
    }

    /// A re-send changes nothing, unless the alert has no session, or its session ended on something that has not lasted.
    pub async fn deserves_another_look(&self, record: &AlertRecord, at: Timestamp) -> Result<bool> {
        let patience = self.loaded.catalog.config.limits.reopen_after;
        let unsettled = |session: Arc<Session>| {
            session.unsettled_since(&record.id).is_some_and(|ended| at >= patience.after(ended))
        };
        Ok(record.storm.is_none()
            && (record.reason.is_some() || self.load(record.session.as_ref()).await?.is_none_or(unsettled)))
    }

    pub async fn resolved(&self, record: &AlertRecord) -> Result<()> {
        let Some(id) = &record.session else { return Ok(()) };
        let firing =
            |session: &Session| session.cases.iter().any(|case| case.opening.id == record.id && !case.resolved);
        let event = || Event::AlertResolved { alert: record.id.clone(), doubt: record.doubt.clone() };
        self.sessions.update(id, |session, _| firing(session).then(event)).await.map(drop)
    }

    pub async fn is_in_open_session(&self, record: &AlertRecord) -> Result<bool> {
        Ok(self.load(record.session.as_ref()).await?.is_some_and(|session| session.end.is_none()))
    }

    async fn load(&self, id: Option<&SessionId>) -> Result<Option<Arc<Session>>> {
        match id {
            Some(id) => self.sessions.load(id).await,
            None => Ok(None),
        }
    }
}

fn past_a_limit(words: String, applicant: &Applicant) -> Reason {
    Reason {
        until: Some(RETRY.after(applicant.arrival.at)),
        ..ReasonKind::Limit.because(format!("{words}; it is tried again every {RETRY}"))
    }
}
