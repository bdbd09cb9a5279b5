//! Notices that one cause has hit many targets, and says which alerts to hold back.

use std::collections::HashSet;

use jiff::Timestamp;

use super::batch::Batch;
use crate::{
    alert::Target,
    catalog::config::Limits,
    period::Period,
    session::{AlertId, Session, SessionId},
    store::{
        Page, Result, Sessions, Store,
        storms::{Cause, STORMS, Storm, WORKED_ON, Work, held_prefix},
    },
    text,
};

/// After this a storm takes no more alerts, since an edit to so old a digest would go unseen.
const LONGEST: Period = Period::minutes(60);
/// Only the latest so many storms take alerts.
const AT_ONCE: usize = 256;
/// Once a cause has had so many sessions, its next alert on one of their targets reopens that session.
const SEPARATE_SESSIONS: usize = 3;

/// An alert, as far as storms are concerned.
pub struct Arrival {
    pub alert: AlertId,
    pub cause: Cause,
    pub target: Target,
    pub channel: Option<String>,
    /// If it flaps: the storm that held its last firing.
    pub held_before: Option<AlertId>,
    pub at: Timestamp,
}

pub struct Watch<'a> {
    store: &'a dyn Store,
    sessions: &'a Sessions,
    limits: &'a Limits,
    /// Newest first. They are read when first needed.
    current: Option<Vec<Storm>>,
    /// Sessions that are known to have left the queue.
    started: HashSet<SessionId>,
}

impl<'a> Watch<'a> {
    pub fn new(store: &'a dyn Store, sessions: &'a Sessions, limits: &'a Limits) -> Self {
        Self { store, sessions, limits, current: None, started: HashSet::new() }
    }

    pub async fn has_one_for(&mut self, cause: &Cause, at: Timestamp, batch: &Batch<'_>) -> Result<bool> {
        Ok(self.current(at, batch).await?.iter().any(|storm| storm.causes.contains(cause)))
    }

    /// Whether the alert is more of what the target's last session has just dealt with.
    pub async fn goes_on_with(
        &mut self,
        last: &Session,
        Arrival { cause, target, at, .. }: &Arrival,
        batch: &Batch<'_>,
    ) -> Result<bool> {
        if !last.ended_within(self.limits.storm.window, *at) {
            return Ok(false);
        }
        let work = self.work(&cause.key(), self.limits.storm.window, *at).await?;
        let in_a_storm = |storm: &Storm| storm.could_be_behind(cause) && storm.worked_on.contains(target);
        Ok((work.len() >= SEPARATE_SESSIONS && work.iter().any(|work| work.session == last.id))
            || self.current(*at, batch).await?.iter().any(in_a_storm))
    }

    /// For an alert that would open a session: the storm that holds it instead, begun now if need be.
    pub async fn holder(&mut self, arrival: &Arrival, batch: &Batch<'_>) -> Result<Option<AlertId>> {
        let (Arrival { cause, target, at, .. }, window) = (arrival, self.limits.storm.window);
        if let Some(id) = &arrival.held_before
            && !batch.held_under(&held_prefix(id, None), 1).await?.is_empty()
        {
            return Ok(Some(id.clone()));
        }
        let (worked_on, most) = (
            targets_of(
                self.work(&cause.key(), if arrival.held_before.is_some() { self.memory() } else { window }, *at)
                    .await?,
            ),
            self.most(),
        );
        let is_one_too_many = !worked_on.is_empty()
            && !worked_on.contains(target)
            && (worked_on.len() >= most || self.work(&cause.key_of_its_rule(), window, *at).await?.len() >= 2 * most);

        let storms = self.current(*at, batch).await?;
        let own = storms.iter().find(|storm| storm.causes.contains(cause));
        let is_fresh = |storm: &&Storm| *at < window.after(storm.began_at);
        let mut storm = match own.or_else(|| storms.iter().filter(is_fresh).find(|storm| storm.could_be_behind(cause)))
        {
            Some(storm) if is_one_too_many => storm.clone(),
            // Under another name on a target that it holds, it is most likely the same trouble.
            Some(storm)
                if is_fresh(&storm)
                    && (!cause.critical || own.is_some())
                    && holds(storm, Some(target), batch).await? =>
            {
                storm.clone()
            }
            None if is_one_too_many => {
                let name = text::visible(&text::clip(&text::one_line(&cause.alertname), 120)).into_owned();
                tracing::info!(
                    "a storm: {name} is firing on many targets; `stanch storms` lists those that are held back"
                );
                Storm {
                    id: arrival.alert.clone(),
                    began_at: *at,
                    channel: arrival.channel.clone(),
                    causes: Vec::new(),
                    worked_on,
                }
            }
            Some(_) | None => return Ok(None),
        };
        if !storm.causes.contains(cause) {
            storm.causes.push(cause.clone());
            STORMS.put(self.store, storm.id.as_str(), &storm).await?;
            self.current = None;
        }
        Ok(Some(storm.id))
    }

    /// Notes that a session works on this cause. Each target after its first also counts against its rule.
    pub async fn count(&mut self, Arrival { cause, target, at, .. }: &Arrival, session: &SessionId) -> Result<()> {
        let recent = self.work(&cause.key(), self.limits.storm.window, *at).await?;
        if recent.iter().any(|work| work.session == *session) {
            return Ok(());
        }
        let has_spread = !recent.is_empty() && recent.iter().all(|work| work.target != *target);
        for key in [cause.key()].into_iter().chain(has_spread.then(|| cause.key_of_its_rule())) {
            let mut all = self.work(&key, self.memory(), *at).await?;
            all.retain(|work| work.session != *session);
            all.push(Work { since: *at, target: target.clone(), session: session.clone() });
            all.drain(..all.len().saturating_sub(2 * self.most() + SEPARATE_SESSIONS));
            WORKED_ON.put(self.store, &key, &all).await?;
        }
        Ok(())
    }

    fn most(&self) -> usize {
        self.limits.storm.targets.get() as usize
    }

    fn memory(&self) -> Period {
        self.limits.storm.window.max(self.limits.flap)
    }

    /// A session whose alerts resolved in the queue does not count.
    async fn work(&mut self, key: &str, within: Period, at: Timestamp) -> Result<Vec<Work>> {
        let mut counted = Vec::new();
        for work in
            WORKED_ON.get(self.store, key).await?.into_iter().flatten().filter(|work| at < within.after(work.since))
        {
            if !self.started.contains(&work.session) {
                match self.sessions.load(&work.session).await? {
                    Some(session) if session.start.is_some() => _ = self.started.insert(session.id.clone()),
                    Some(session) if session.cases.iter().any(|case| !case.resolved) => {}
                    Some(_) | None => continue,
                }
            }
            counted.push(work);
        }
        Ok(counted)
    }

    async fn current(&mut self, at: Timestamp, batch: &Batch<'_>) -> Result<&[Storm]> {
        if self.current.is_none() {
            let mut current = Vec::new();
            for (_, storm) in STORMS.list(self.store, &Page { after: None, descending: true, limit: AT_ONCE }).await? {
                let lasts = at < LONGEST.after(storm.began_at) && holds(&storm, None, batch).await?;
                current.extend((lasts || at < self.limits.storm.window.after(storm.began_at)).then_some(storm));
            }
            self.current = Some(current);
        }
        Ok(self.current.as_deref().unwrap_or_default())
    }
}

async fn holds(storm: &Storm, target: Option<&Target>, batch: &Batch<'_>) -> Result<bool> {
    Ok(!batch.held_under(&held_prefix(&storm.id, target), 1).await?.is_empty())
}

fn targets_of(work: Vec<Work>) -> Vec<Target> {
    work.into_iter().map(|work| work.target).collect::<indexmap::IndexSet<_>>().into_iter().collect()
}
