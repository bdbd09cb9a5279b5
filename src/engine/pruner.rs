//! Deletes old finished sessions and resolved alerts. Whatever lists a thing goes last, so a pass can be cut short.

use std::sync::Arc;

use futures_util::future::try_join_all;
use jiff::Timestamp;
use tokio::sync::watch;

use crate::{
    alert::Status,
    catalog::Config,
    loaded::InForce,
    metrics::METRICS,
    period::{self, Period},
    session::{Gate, Session},
    silences::OWN_SILENCES,
    store::{
        Expect, Log, OUTPUTS, Page, Result, SPENT, Sequence, Sessions, Store,
        alerts::{ALERTS, AlertRecord, LATEST},
        index::{DONE, ENDED, Summary},
        memories::{LEARNED, UNSUMMARISED},
        overview::LATELY,
        posted::{DIGESTS, POSTED, THREADS},
        storms::{HELD, STORMS, WORKED_ON, held_prefix},
    },
    text,
    worker::REJECTIONS,
};

const PAGE: usize = 500;
/// By then a storm takes no more alerts, and its digest has had time to say that it is over.
const STORM_AGE: Period = Period::days(1);

pub struct Pruner {
    pub store: Arc<dyn Store>,
    pub sessions: Arc<Sessions>,
    pub in_force: InForce,
    /// How far the audit has read the journals.
    pub audited: watch::Receiver<Sequence>,
}

impl Pruner {
    pub async fn step(&self) -> Result<()> {
        let mut in_force = self.in_force.clone();
        in_force.0.mark_unchanged();
        let config = &in_force.catalog().config;
        let next = config.prune.cron.next_after(Timestamp::now(), &config.prune.zone).unwrap_or(Timestamp::MAX);
        tokio::select! {
            () = period::sleep_until(next) => {}
            () = in_force.reloaded() => return Ok(()),
        }
        let now = Timestamp::now();
        let (sessions, alerts) =
            (self.sessions(config, now).await?, self.alerts(config.prune.alerts.before(now)).await?);
        if sessions + alerts > 0 {
            tracing::info!("pruned {} and {}", text::count(sessions, "session"), text::count(alerts, "alert"));
        }
        self.leftovers(config, now).await
    }

    async fn sessions(&self, config: &Config, now: Timestamp) -> Result<usize> {
        let (cutoff, mut page, mut pruned) =
            (config.prune.sessions.before(now), Page { limit: PAGE, ..Page::default() }, 0);
        let is_over =
            |session: &Session| may_go(session, config, now) && session.end.is_some_and(|(_, ended)| ended < cutoff);
        loop {
            let mut listed = DONE.list(&*self.store, &page).await?;
            listed.retain(|(_, summary)| summary.opened_at < cutoff);
            let Some((last, _)) = listed.last() else { return Ok(pruned) };
            page.after = Some(last.clone());
            let gone = try_join_all(listed.iter().map(|(_, summary)| self.session(summary, is_over))).await?;
            pruned += gone.into_iter().filter(|gone| *gone).count();
        }
    }

    async fn session(&self, summary: &Summary, is_over: impl Fn(&Session) -> bool + Send) -> Result<bool> {
        let audited = *self.audited.borrow();
        let is_gone = erase(&*self.store, &self.sessions, summary, audited, is_over).await?;
        if is_gone {
            METRICS.pruned.count("session");
        }
        Ok(is_gone)
    }

    async fn alerts(&self, cutoff: Timestamp) -> Result<usize> {
        let (mut page, mut pruned) = (Page { limit: PAGE, ..Page::default() }, 0);
        loop {
            let mut listed = ALERTS.list(&*self.store, &page).await?;
            listed.retain(|(_, record)| record.received_at < cutoff);
            let Some((last, _)) = listed.last() else { return Ok(pruned) };
            page.after = Some(last.clone());
            listed.retain(|(_, record)| record.alert.status == Status::Resolved && record.last_seen() < cutoff);
            pruned += try_join_all(listed.iter().map(|(_, record)| self.alert(record))).await?.len();
            tokio::task::yield_now().await;
        }
    }

    /// A resolved alert's record never changes, but the same labels may fire again at any moment.
    async fn alert(&self, record: &AlertRecord) -> Result<()> {
        let store = &*self.store;
        LATEST.delete_if(store, record.alert.fingerprint.as_str(), &record.id).await?;
        METRICS.pruned.count("alert");
        ALERTS.delete(store, record.id.as_str()).await
    }

    async fn leftovers(&self, config: &Config, now: Timestamp) -> Result<()> {
        let (store, window) = (&*self.store, config.limits.storm.window);
        for (id, storm) in STORMS.all(store).await? {
            if now > STORM_AGE.max(window).after(storm.began_at)
                && HELD.under(store, &held_prefix(&storm.id, None), 1).await?.is_empty()
            {
                store.delete_journal(Log::Storms, &id, Expect::Anything).await?;
                DIGESTS.delete(store, &id).await?;
                STORMS.delete(store, &id).await?;
            }
        }
        WORKED_ON
            .delete_where(store, |work| work.iter().all(|work| window.max(config.limits.flap).after(work.since) < now))
            .await?;
        ENDED.delete_where(store, |ended| LATELY.after(ended.at) < now).await?;
        SPENT.delete_where(store, |until| *until < now).await?;
        REJECTIONS.delete_where(store, |(at, _)| config.limits.auto.distrust.after(*at) < now).await?;
        OWN_SILENCES.delete_where(store, |silence| silence.until < now).await
    }
}

/// Whether it has ended, and nothing will look at it again.
pub fn may_go(session: &Session, config: &Config, now: Timestamp) -> bool {
    // The limits on `auto` look up how its earlier changes ended.
    let ran_unasked = session.changes.iter().any(|change| change.proposal.gate == Gate::Auto);
    session.end.is_some_and(|(_, ended)| !ran_unasked || config.limits.auto.distrust.after(ended) < now)
        && !session.changes.iter().any(|change| change.occupies_target(now))
}

/// Deletes a session with all that hangs from it, and says whether it did.
pub async fn erase(
    store: &dyn Store,
    sessions: &Sessions,
    summary: &Summary,
    audited: Sequence,
    is_over: impl Fn(&Session) -> bool + Send,
) -> Result<bool> {
    let id = &summary.id;
    if !sessions.delete(id, audited, is_over).await? {
        return Ok(false);
    }
    for (key, posted) in POSTED.under(store, &format!("{id} "), usize::MAX).await? {
        try_join_all(posted.addresses.iter().map(|address| THREADS.delete(store, address))).await?;
        POSTED.delete(store, &key).await?;
    }
    for (key, _) in OUTPUTS.under(store, &format!("{id}-"), usize::MAX).await? {
        OUTPUTS.delete(store, &key).await?;
    }
    tokio::try_join!(LEARNED.delete(store, id.as_str()), UNSUMMARISED.delete(store, id.as_str()))?;
    DONE.delete(store, &summary.key()).await.map(|()| true)
}
