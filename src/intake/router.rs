//! Reads the inbox in order, works out which deliveries are news, and expires alerts that have gone quiet.
//!
//! After a crash the last batch is routed again. Ids come from places in the inbox, and an alert's record is written
//! before the pointer to it, so the second pass arrives where the first did.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tokio::sync::watch;

use super::{
    Delivery, Request,
    admission::{Admission, Call},
    batch::Batch,
    timers,
};
use crate::{
    alert::{Alert, ReasonKind, Status, Target, payload::Entry},
    loaded::{InForce, Loaded},
    metrics::METRICS,
    period::{self, Period},
    session::AlertId,
    store::{
        self, Follower, Log, Result, Sequence, Sessions, Store,
        alerts::AlertRecord,
        storms::{self, STORMS},
    },
    text::{self, LogLimit},
};

const BATCH: usize = 512;
/// Two replicas of Prometheus see one firing start at slightly different times.
const REPLICA_SKEW: Period = Period::minutes(5);
/// How far a second Alertmanager, or a redelivery, may lag behind the resolution. It is less than
/// `group_interval`, after which the same start means that Prometheus is back, and the alert with it.
const ECHO: Period = Period::minutes(4);
/// Prometheus drops what it cannot push, so after a start it gets this long to push again.
const RESEND_GRACE: Period = Period::minutes(5);
/// How long routing does not ask Alertmanager again, after it has failed to answer.
const RESPITE: Duration = Duration::from_secs(15);

const INQUIRY_BUDGET: Duration = Duration::from_secs(1);

static LOGGED_REASONS: LogLimit = LogLimit::per_minute(30);

pub struct Router {
    store: Arc<dyn Store>,
    sessions: Arc<Sessions>,
    in_force: InForce,
    follower: Follower,
    started_at: Timestamp,
    alertmanager_failed: Mutex<Option<Instant>>,
}

/// The work on one batch, under one config.
struct Pass<'a> {
    store: &'a dyn Store,
    admission: Admission<'a>,
    batch: Batch<'a>,
    loaded: &'a Loaded,
}

impl Router {
    pub async fn resume(store: Arc<dyn Store>, sessions: Arc<Sessions>, in_force: InForce) -> Result<Self> {
        let follower = Follower::resume(store.clone(), Log::Inbox, "router".into()).await?;
        Ok(Self {
            store,
            sessions,
            in_force,
            follower,
            started_at: Timestamp::now(),
            alertmanager_failed: Mutex::default(),
        })
    }

    pub fn position(&self) -> watch::Receiver<Sequence> {
        self.follower.position()
    }

    /// Time passes only as far as the inbox has been read, since a re-send may be waiting in it.
    pub async fn step(&self) -> Result<()> {
        let next_timer = timers::next(&*self.store).await?.unwrap_or(Timestamp::MAX);
        let entries = tokio::select! {
            biased;
            entries = self.follower.next(BATCH) => entries?,
            () = period::sleep_until(next_timer) => Vec::new(),
        };
        let time = if entries.is_empty() { Timestamp::now() } else { self.route(&entries).await? };
        if next_timer <= time { self.wake(time).await } else { Ok(()) }
    }

    /// Returns the time of the last.
    async fn route(&self, entries: &[store::Entry]) -> Result<Timestamp> {
        let (mut arrivals, mut requests, mut time) = (Vec::new(), Vec::new(), Timestamp::MIN);
        for entry in entries {
            let Delivery { at, entries, request } = entry.decode()?;
            arrivals.extend(
                entries.into_iter().enumerate().map(|(index, item)| (AlertId::new(entry.sequence, index), at, item)),
            );
            requests.extend(request);
            time = at;
        }
        let loaded = self.in_force.get();
        let mut pass = self.pass(&loaded);
        // Severity is part of an alert's identity, so each alert's own deliveries stay in order.
        let critical: Vec<_> = arrivals
            .extract_if(.., |(_, _, item)| matches!(item, Entry::Alert(alert) if alert.is_critical()))
            .collect();
        for (delivery, at, item) in critical.into_iter().chain(arrivals) {
            pass.take(delivery, at, item).await?;
            tokio::task::consume_budget().await;
        }
        for request in &requests {
            pass.serve(request, time).await?;
        }
        self.finish(pass).await?;
        self.follower.advance(entries).await?;
        self.store.trim(Log::Inbox, entries.last().map_or(0, |entry| entry.sequence)).await.map(|()| time)
    }

    async fn wake(&self, time: Timestamp) -> Result<()> {
        let (due, loaded) = (timers::Due::by(&*self.store, time).await?, self.in_force.get());
        let mut pass = self.pass(&loaded);
        for id in &due.alerts {
            pass.wake(id, time, self.started_at).await?;
            tokio::task::consume_budget().await;
        }
        self.finish(pass).await?;
        due.clear(&*self.store).await
    }

    fn pass<'a>(&'a self, loaded: &'a Loaded) -> Pass<'a> {
        let (store, failed) = (&*self.store, *self.alertmanager_failed.lock().unwrap_or_else(PoisonError::into_inner));
        let mut admission = Admission::new(store, &self.sessions, loaded);
        admission.inquiry.budget = INQUIRY_BUDGET;
        admission.inquiry.asks_alertmanager = failed.is_none_or(|at| at.elapsed() > RESPITE);
        Pass { store, admission, batch: Batch::new(store), loaded }
    }

    async fn finish(&self, pass: Pass<'_>) -> Result<()> {
        if pass.admission.inquiry.failure.is_some() {
            *self.alertmanager_failed.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
        }
        pass.batch.write().await
    }
}

impl Pass<'_> {
    async fn take(&mut self, delivery: AlertId, at: Timestamp, entry: Entry) -> Result<()> {
        let (alert, unreadable) = match entry {
            Entry::Alert(alert) => (alert, None),
            Entry::Unreadable { cause, stand_in } => (stand_in, Some(cause)),
        };
        let Some(known) = self.batch.latest(&alert.fingerprint).await? else {
            return self.add(delivery, at, alert, unreadable, None).await;
        };
        if *known.resolved_by.as_ref().unwrap_or(&known.id) >= delivery {
            return Ok(());
        }
        match (known.alert.status, alert.status) {
            (Status::Resolved, Status::Resolved)
                if alert.starts_at.zip(known.alert.ends_at).is_none_or(|(began, ended)| began <= ended) =>
            {
                Ok(())
            }
            (Status::Firing, Status::Resolved) if is_of_an_earlier_firing(&alert, &known) => Ok(()),
            (Status::Firing, Status::Resolved) => {
                let ended = AlertRecord {
                    alert: Alert { ends_at: alert.ends_at, ..known.alert.clone() },
                    resolved_by: Some(delivery),
                    ..known.clone()
                };
                self.resolve(&known, ended, at, alert.doubt()).await
            }
            (Status::Resolved, Status::Firing) if is_an_echo(&alert, &known, at) => Ok(()),
            (Status::Resolved, _) => self.add(delivery, at, alert, unreadable, Some(&known)).await,
            (Status::Firing, Status::Firing) if unreadable.is_some() => {
                METRICS.routed.count(ReasonKind::Unreadable.as_str());
                Ok(())
            }
            (Status::Firing, Status::Firing) if self.fires_anew(&known, &alert).await? => {
                // As happens under a silence.
                let ended = AlertRecord { resolved_by: Some(delivery.clone()), ..known.clone() };
                self.resolve(&known, ended, at, Some("it fired anew, and its end was never reported".into())).await?;
                self.add(delivery, at, alert, None, Some(&known)).await
            }
            (Status::Firing, Status::Firing) => {
                let mut record =
                    AlertRecord { last_seen_at: Some(at), expires_at: Some(self.expiry(&alert, at)), ..known.clone() };
                (record.alert.ends_at, record.alert.annotations) = (alert.ends_at, alert.annotations);
                if self.admission.deserves_another_look(&record, at).await? {
                    self.admission.admit(&mut record, at, Call::Sent, &self.batch).await?;
                }
                self.batch.update(Some(&known), record);
                Ok(())
            }
        }
    }

    /// `before` is the last firing of the same labels.
    async fn add(
        &mut self,
        id: AlertId,
        at: Timestamp,
        alert: Alert,
        unreadable: Option<String>,
        before: Option<&AlertRecord>,
    ) -> Result<()> {
        let expires_at = (alert.status == Status::Firing).then(|| self.expiry(&alert, at));
        let mut record = AlertRecord { expires_at, ..AlertRecord::new(id, alert, at) };
        let flap = self.loaded.catalog.config.limits.flap;
        record.forerunner = before.filter(|before| at < flap.after(before.last_seen())).map(AlertRecord::as_forerunner);
        let refusal = match (unreadable, record.alert.status) {
            (Some(cause), _) => {
                Some(record.refuse(ReasonKind::Unreadable.because(format!("it cannot be read: {cause}"))))
            }
            (None, Status::Resolved) => {
                let when = record
                    .alert
                    .ends_at
                    .map(|end| format!(", at {} by its sender's clock", text::utc(end)))
                    .unwrap_or_default();
                Some(record.refuse(
                    ReasonKind::AlreadyResolved.because(format!("it had resolved before stanch heard of it{when}")),
                ))
            }
            (None, Status::Firing) => self.admission.admit(&mut record, at, Call::Sent, &self.batch).await?,
        };
        METRICS.routed.count(refusal.map_or("session", ReasonKind::as_str));
        if let Some(reason) =
            record.reason.as_ref().filter(|_| refusal != Some(ReasonKind::Storm) && LOGGED_REASONS.allows())
        {
            let line = format!("the alert {} opens no session: {reason}", record.alert.name());
            tracing::info!("{}", text::clip(&text::visible(&text::one_line(&line)), 500));
        }
        self.batch.add(record);
        Ok(())
    }

    /// A sender can make it sooner, and never later.
    fn expiry(&self, alert: &Alert, at: Timestamp) -> Timestamp {
        let latest = self.loaded.catalog.config.limits.alert_expiry.after(at);
        alert.ends_at.map_or(latest, |end| end.min(latest))
    }

    /// Whether this is a later firing, although the end of the known one was never reported.
    async fn fires_anew(&self, known: &AlertRecord, alert: &Alert) -> Result<bool> {
        let later =
            alert.starts_at.zip(known.alert.starts_at).is_some_and(|(now, before)| now > REPLICA_SKEW.after(before));
        // While pushes keep an alert alive, it cannot have ended unseen.
        Ok(later && known.alert.ends_at.is_none() && !self.admission.is_in_open_session(known).await?)
    }

    async fn resolve(
        &mut self,
        known: &AlertRecord,
        mut record: AlertRecord,
        at: Timestamp,
        doubt: Option<String>,
    ) -> Result<()> {
        (record.alert.status, record.last_seen_at, record.doubt) = (Status::Resolved, Some(at), doubt);
        (record.expires_at, record.look_again_at) = (None, None);
        self.admission.resolved(&record).await?;
        self.batch.update(Some(known), record);
        Ok(())
    }

    async fn wake(&mut self, id: &AlertId, time: Timestamp, started_at: Timestamp) -> Result<()> {
        let Some(known @ AlertRecord { expires_at: Some(expires_at), .. }) = self.batch.record(id).await? else {
            return Ok(());
        };
        let lifetime = Period::between(known.last_seen(), expires_at);
        let expires_at = expires_at.max(lifetime.min(RESEND_GRACE).after(started_at));
        let mut record = known.clone();
        if expires_at <= time {
            METRICS.expired.inc();
            let doubt = format!("it was last sent at {}, and no resolution came", text::utc(known.last_seen()));
            return self.resolve(&known, record, time, Some(doubt)).await;
        } else if record.look_again_at.is_some_and(|at| at <= time) {
            self.admission.admit(&mut record, time, Call::Timer, &self.batch).await?;
        }
        self.batch.timers().set(record.look_again_at.map_or(expires_at, |at| at.min(expires_at)), id);
        if record != known {
            self.batch.update(Some(&known), record);
        }
        Ok(())
    }

    async fn serve(&mut self, request: &Request, time: Timestamp) -> Result<()> {
        match request {
            Request::Release(targets) => {
                for target in targets {
                    self.release(target, time).await?;
                }
            }
            Request::LookAgain { alerts, at } => {
                for fingerprint in alerts {
                    if let Some(known) =
                        self.batch.latest(fingerprint).await?.filter(|known| known.expires_at.is_some())
                    {
                        self.batch.update(Some(&known), AlertRecord { look_again_at: Some(*at), ..known.clone() });
                    }
                }
            }
        }
        Ok(())
    }

    async fn release(&mut self, target: &Target, at: Timestamp) -> Result<()> {
        for (_, storm) in STORMS.all(self.store).await? {
            for key in self.batch.held_under(&storms::held_prefix(&storm.id, Some(target)), usize::MAX).await? {
                let known = self.batch.record(&storms::alert_in(&key)).await?;
                let Some(known) = known.filter(|known| known.held_key().as_ref() == Some(&key)) else {
                    self.batch.forget_held(key, &storm.id);
                    continue;
                };
                let mut record = AlertRecord { released: true, ..known.clone() };
                self.admission.admit(&mut record, at, Call::Sent, &self.batch).await?;
                self.batch.update(Some(&known), record);
            }
        }
        Ok(())
    }
}

fn is_of_an_earlier_firing(resolved: &Alert, known: &AlertRecord) -> bool {
    let earlier_end = known.forerunner.as_ref().and_then(|forerunner| forerunner.ended_at);
    // One replica of Prometheus repeats its resolution for 15 minutes, while the other may still push the alert.
    let repeated = known.alert.ends_at.is_some() && earlier_end.is_some() && resolved.ends_at == earlier_end;
    repeated || resolved.ends_at.zip(known.alert.starts_at).is_some_and(|(ended, began)| ended < began)
}

/// A late copy of a firing whose resolution has just come. A push is none, since its end is still to come.
fn is_an_echo(firing: &Alert, known: &AlertRecord, at: Timestamp) -> bool {
    known.doubt.is_none()
        && firing.ends_at.is_none()
        && firing.starts_at.is_some()
        && firing.starts_at == known.alert.starts_at
        && at < ECHO.after(known.last_seen())
}
