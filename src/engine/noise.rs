//! What people do about noise: silence a session's alerts, or start on what a storm holds back.

use std::collections::HashMap;

use futures_util::future::{join_all, try_join_all};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Engine, control::Result};
use crate::{
    alert::{Fingerprint, Target},
    catalog::Role,
    intake::Request,
    period::Period,
    session::{AlertId, Event, Refusal, SessionId, Silence},
    silences::{OWN_SILENCES, OwnSilence},
    store::{
        alerts::ALERTS,
        audit::{About, Action, Record},
        storms::{self, HeldTarget},
    },
    text,
    tools::Lookup,
};

/// So that a second click makes no second silence.
const SAME_SILENCE: Period = Period::minutes(1);

/// Which of the held targets to start on.
pub enum Pick {
    Target(Target),
    /// The target of this alert.
    Alert(AlertId),
    /// The next few of this storm.
    More(AlertId),
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Started {
    pub target: Target,
    /// With neither, it is yet to be routed.
    pub session: Option<SessionId>,
    pub reason: Option<String>,
}

impl Engine {
    /// In Alertmanager, and so for all its receivers. Without one, or if it fails, stanch keeps the silence itself.
    pub async fn silence(&self, id: &SessionId, person: &str, length: Option<Period>) -> Result<Silence> {
        self.require(person, Role::Operator, "silence").await?;
        let (loaded, session) = (self.in_force.get(), self.session_for(id, person).await?);
        if session.asked_by().is_some() {
            return Err(Refusal::NotNow("A task has no alert to silence.".into()).into());
        }
        let length = length.unwrap_or(loaded.catalog.config.silence_for);
        let until = length.after(Timestamp::now());
        if length.0.is_zero() {
            return Err(Refusal::Unknown("Nothing was silenced: a silence needs a length above zero.".into()).into());
        } else if let Some(same) = session
            .silence
            .clone()
            .filter(|earlier| (earlier.until..SAME_SILENCE.after(earlier.until)).contains(&until))
        {
            return Ok(same);
        }
        // Those that have resolved too, since a false alert often flaps.
        let alerts: HashMap<_, _> = session
            .cases
            .iter()
            .filter(|case| !case.is_a_task())
            .map(|case| (&case.opening.alert.fingerprint, &case.opening.alert.labels))
            .collect();
        let comment = format!("Silenced through stanch, in the session {id}.");
        let refused = join_all(alerts.into_iter().map(async |(fingerprint, labels)| {
            match &loaded.alertmanager {
                Some(alertmanager) => alertmanager
                    .silence(labels, person, until, &comment)
                    .await
                    .err()
                    .map(|why| (fingerprint.clone(), Some(why))),
                None => Some((fingerprint.clone(), None)),
            }
        }));
        let (alerts, failures): (Vec<_>, Vec<_>) = refused.await.into_iter().flatten().unzip();
        let own = OwnSilence { by: person.into(), until, session: id.clone() };
        try_join_all(alerts.iter().map(|fingerprint| OWN_SILENCES.put(&*self.store, fingerprint.as_str(), &own)))
            .await?;
        self.inbox.request(Request::LookAgain { alerts, at: until }).await?;
        let shortfall = failures.into_iter().flatten().next().map(|why| loaded.catalog.redactor.redact(&why).into());
        let silence = Silence { by: person.into(), until, shortfall };
        self.sessions.update(id, |_, _| Some(Event::Silenced(silence.clone()))).await?;
        Ok(silence)
    }

    /// Only a silence that stanch keeps itself.
    pub async fn unsilence(&self, id: &SessionId, person: &str) -> Result<()> {
        self.require(person, Role::Operator, "lift a silence").await?;
        self.session_for(id, person).await?;
        let (store, now) = (&*self.store, Timestamp::now());
        let own = OWN_SILENCES.all(store).await?.into_iter().filter(|(_, own)| own.session == *id && now < own.until);
        let alerts: Vec<_> = own.map(|(fingerprint, _)| Fingerprint::from(fingerprint)).collect();
        if alerts.is_empty() {
            let hint = if self.in_force.get().alertmanager.is_some() { " Expire it in Alertmanager." } else { "" };
            return Err(Refusal::Unknown(format!("stanch keeps no silence for {id}.{hint}")).into());
        }
        try_join_all(alerts.iter().map(|fingerprint| OWN_SILENCES.delete(store, fingerprint.as_str()))).await?;
        self.sessions.update(id, |_, _| Some(Event::Unsilenced { by: person.into() })).await?;
        Ok(self.inbox.request(Request::LookAgain { alerts, at: now }).await?)
    }

    pub async fn start_held(&self, person: &str, pick: Pick) -> Result<Vec<Started>> {
        self.require(person, Role::Operator, "start a session").await?;
        self.inbox.routed().await;
        let (store, picked) = (&*self.store, self.pick(pick, person).await?);
        for HeldTarget { target, alerts, .. } in &picked {
            let about = About { target: Some(target.clone()), ..About::default() };
            Record::now(
                Action::Released,
                person,
                about,
                &format!("{} that a storm held", text::count(*alerts, "alert")),
            )
            .write(store)
            .await?;
        }
        self.inbox.request(Request::Release(picked.iter().map(|held| held.target.clone()).collect())).await?;
        self.inbox.routed().await;
        let mut started = Vec::new();
        for HeldTarget { target, first_alert, .. } in picked {
            let record = ALERTS.get(store, first_alert.as_str()).await?.filter(|record| record.storm.is_none());
            let (session, reason) = record.map(|record| (record.session, record.reason)).unwrap_or_default();
            started.push(Started { target, session, reason });
        }
        Ok(started)
    }

    async fn pick(&self, pick: Pick, person: &str) -> Result<Vec<HeldTarget>> {
        let (loaded, mut storms) = (self.in_force.get(), storms::holding(&*self.store).await?);
        for storm in &mut storms {
            storm.held.retain(|held| loaded.catalog.config.sees(person, &held.target));
        }
        let held = || storms.iter().flat_map(|storm| &storm.held);
        let wanted = match pick {
            Pick::More(id) => {
                let storm = storms.iter().find(|overview| overview.storm.id == id);
                let storm = storm.ok_or_else(|| Refusal::Unknown("This storm holds nothing back any more.".into()))?;
                return Ok(storm
                    .held
                    .iter()
                    .take(loaded.catalog.config.limits.storm.targets.get() as usize)
                    .cloned()
                    .collect());
            }
            Pick::Alert(id) => {
                ALERTS.get(&*self.store, id.as_str()).await?.and_then(|record| record.target).unwrap_or(Target::None)
            }
            Pick::Target(named) if held().any(|held| held.target == named) => named,
            Pick::Target(named) => loaded.tools.session_target(&loaded.catalog, named, Lookup::Thorough).await,
        };
        let found = held().find(|held| held.target == wanted).ok_or_else(|| {
            let names: Vec<_> = held().map(|held| held.target.to_string()).collect();
            let wanted = wanted.to_string();
            let near = names.iter().map(String::as_str).find(|name| name.starts_with(&format!("{wanted}.")));
            let hint = near.map(|near| format!(" Did you mean {near}?")).unwrap_or_default();
            Refusal::Unknown(format!("No storm holds an alert of {wanted}.{hint}"))
        })?;
        Ok(vec![found.clone()])
    }
}
