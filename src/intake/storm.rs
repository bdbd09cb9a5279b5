//! Notices that one cause has hit many targets, and says which alerts to hold back.

use jiff::Timestamp;

use super::batch::Batch;
use crate::{
    alert::Target,
    catalog::{Settings, config::StormLimits},
    period::Period,
    session::AlertId,
    store::{
        Page, Result, Store,
        storms::{Cause, STORMS, Storm, WORKED_ON, held_prefix},
    },
    text,
};

/// After this a storm takes no more alerts, since an edit to so old a digest would go unseen.
const LONGEST: Period = Period::minutes(60);
/// Only the latest so many storms take alerts.
const AT_ONCE: usize = 256;

pub struct Watch<'a> {
    store: &'a dyn Store,
    limits: &'a StormLimits,
    /// Newest first. They are read when first needed.
    current: Option<Vec<Storm>>,
}

impl<'a> Watch<'a> {
    pub fn new(store: &'a dyn Store, limits: &'a StormLimits) -> Self {
        Self { store, limits, current: None }
    }

    /// The storm that this cause is part of now.
    pub async fn of(&mut self, cause: &Cause, at: Timestamp, batch: &Batch<'_>) -> Result<Option<AlertId>> {
        Ok(self
            .current(at, batch)
            .await?
            .iter()
            .find(|storm| storm.causes.contains(cause))
            .map(|storm| storm.id.clone()))
    }

    /// For an alert that would open a session: the storm that holds it instead, begun now if need be.
    pub async fn holder(
        &mut self,
        cause: &Cause,
        target: &Target,
        settings: &Settings,
        alert: &AlertId,
        at: Timestamp,
        batch: &Batch<'_>,
    ) -> Result<Option<AlertId>> {
        let (own, worked_on) = (self.of(cause, at, batch).await?, self.worked_on(cause, at).await?);
        let is_full = worked_on.len() >= self.limits.targets.get() as usize;
        if own.is_some() {
            return Ok(own.filter(|_| is_full));
        }
        let is_one_too_many = is_full && worked_on.iter().all(|(_, known)| known != target);
        let mut storm = match self.just_over(target, cause, at, batch).await? {
            // Under another name, it is most likely the same trouble. A critical one gets the benefit of the doubt.
            Some(storm) if is_one_too_many || !cause.critical => storm,
            _ if !is_one_too_many => return Ok(None),
            _ => {
                let name = text::visible(&text::clip(&text::one_line(&cause.alertname), 120)).into_owned();
                tracing::info!(
                    "a storm: {name} is firing on more than {}; `stanch storms` lists the rest",
                    text::count(worked_on.len(), "target")
                );
                let worked_on = worked_on.into_iter().map(|(_, target)| target).collect();
                Storm {
                    id: alert.clone(),
                    began_at: at,
                    channel: settings.channel.clone(),
                    causes: Vec::new(),
                    worked_on,
                }
            }
        };
        storm.causes.push(cause.clone());
        STORMS.put(self.store, storm.id.as_str(), &storm).await?;
        self.current = None;
        Ok(Some(storm.id))
    }

    /// Notes that a target is worked on for this cause.
    pub async fn count(&self, cause: &Cause, target: &Target, at: Timestamp) -> Result<()> {
        let mut worked_on = self.worked_on(cause, at).await?;
        if worked_on.len() >= self.limits.targets.get() as usize || worked_on.iter().any(|(_, known)| known == target) {
            return Ok(());
        }
        worked_on.push((at, target.clone()));
        WORKED_ON.put(self.store, &cause.key(), &worked_on).await
    }

    async fn worked_on(&self, cause: &Cause, at: Timestamp) -> Result<Vec<(Timestamp, Target)>> {
        let mut worked_on = WORKED_ON.get(self.store, &cause.key()).await?.unwrap_or_default();
        worked_on.retain(|(since, _)| at < self.limits.window.after(*since));
        Ok(worked_on)
    }

    /// A storm of the same rule that has just begun, and already holds an alert of this target.
    async fn just_over(
        &mut self,
        target: &Target,
        cause: &Cause,
        at: Timestamp,
        batch: &Batch<'_>,
    ) -> Result<Option<Storm>> {
        let window = self.limits.window;
        for storm in self.current(at, batch).await? {
            if at < window.after(storm.began_at)
                && storm.causes.first().is_some_and(|first| first.rule == cause.rule)
                && !batch.held_under(&held_prefix(&storm.id, Some(target)), 1).await?.is_empty()
            {
                return Ok(Some(storm.clone()));
            }
        }
        Ok(None)
    }

    async fn current(&mut self, at: Timestamp, batch: &Batch<'_>) -> Result<&[Storm]> {
        if self.current.is_none() {
            let mut current = Vec::new();
            for (_, storm) in STORMS.list(self.store, &Page { after: None, descending: true, limit: AT_ONCE }).await? {
                let lasts = at < LONGEST.after(storm.began_at)
                    && !batch.held_under(&held_prefix(&storm.id, None), 1).await?.is_empty();
                current.extend((lasts || at < self.limits.window.after(storm.began_at)).then_some(storm));
            }
            self.current = Some(current);
        }
        Ok(self.current.as_deref().unwrap_or_default())
    }
}
