//! Runs the effects that sessions say are due.
//!
//! Workers run effects, not sessions: one that waits for a person is only a record and a timer.

mod answer;
mod autonomy;
mod budget;
mod change;
mod clearance;
mod dispatch;
mod health;
mod limits;
mod probe;
mod reason;
mod recall;
mod target_lock;
mod team;
mod turns;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

pub use autonomy::{REJECTIONS, note_rejection};
pub use budget::spent_today;
pub use dispatch::Dispatcher;

use self::limits::Pools;
use crate::{
    catalog::{Catalog, Operation, Site},
    intake::Inbox,
    loaded::{InForce, Loaded},
    session::{Effect, Event, Lane, Outcome, Session, SessionId, Step},
    store::{OUTPUTS, Output, Result, Sessions, Store, memories::Memories},
    text,
    tools::{EXCERPT_BYTES, Job, Purpose, Ran, Watch},
};

/// After so many long outputs in one session, less of each is stored.
const KEPT_WHOLE: usize = 16;
const KEPT_LATER_BYTES: usize = 128 << 10;

const RETRY: Duration = Duration::from_secs(1);

/// The workers, under one loading of the config.
#[derive(Clone)]
pub struct Workers {
    pub catalog: Arc<Catalog>,
    loaded: Arc<Loaded>,
    in_force: InForce,
    store: Arc<dyn Store>,
    sessions: Arc<Sessions>,
    memories: Arc<Memories>,
    inbox: Inbox,
    started_at: Timestamp,
    stopping: CancellationToken,
    pools: Arc<Pools>,
}

impl Workers {
    pub fn new(
        in_force: InForce,
        store: Arc<dyn Store>,
        sessions: Arc<Sessions>,
        memories: Arc<Memories>,
        inbox: Inbox,
        stopping: CancellationToken,
    ) -> Self {
        let loaded = in_force.get();
        let (catalog, pools) = (loaded.catalog.clone(), Arc::new(Pools::new(&loaded.catalog.config.limits)));
        Self {
            catalog,
            loaded,
            in_force,
            store,
            sessions,
            memories,
            inbox,
            started_at: Timestamp::now(),
            stopping,
            pools,
        }
    }

    /// Under the config that is in force now.
    pub fn refreshed(&self) -> Self {
        let loaded = self.in_force.get();
        Self { catalog: loaded.catalog.clone(), loaded, ..self.clone() }
    }

    fn is_outdated(&self) -> bool {
        !Arc::ptr_eq(&self.loaded, &self.in_force.get())
    }

    /// Waits for a turn, holding only an id; then runs the effect if the session still needs it.
    async fn run(&self, id: &SessionId, effect: Effect, lane: &Lane) -> Result<()> {
        let pools = &*self.pools;
        let (rate, pool) = match effect {
            Effect::Conclude | Effect::Muster | Effect::Release { .. } => (None, None),
            Effect::Start { .. } => (Some(&pools.new_sessions), None),
            Effect::AskModel { .. } => (Some(&pools.model_requests), Some(&pools.thinkers)),
            Effect::Probe { .. }
            | Effect::Recall { .. }
            | Effect::Chart
            | Effect::AnswerCalls { .. }
            | Effect::Check { .. } => (None, Some(&pools.readers)),
            Effect::Run { .. } | Effect::Undo { .. } => (None, Some(&pools.changers)),
        };
        let turn = async {
            // Its resolution, or a more urgent alert, may be waiting in the inbox.
            if effect == (Effect::Start { critical: false }) {
                self.inbox.routed().await;
            }
            let permit = match pool {
                Some(pool) => Some(pool.take(lane).await),
                None => None,
            };
            if let Some(rate) = rate {
                rate.wait(lane, || async { self.needing(id, effect).await.is_ok_and(|session| session.is_some()) })
                    .await;
            }
            permit
        };
        let Some(_permit) = self.stopping.run_until_cancelled(turn).await else { return Ok(()) };
        let Some(session) = self.needing(id, effect).await? else { return Ok(()) };
        let work = Box::pin(async {
            let workers = self.refreshed();
            workers.loaded.work.track_future(workers.perform(&session, effect)).await
        });
        // A change is never interrupted. Anything else is simply due again after a restart.
        match effect {
            Effect::Run { .. } | Effect::Undo { .. } => work.await,
            _ => self.stopping.run_until_cancelled(work).await.unwrap_or(Ok(())),
        }
    }

    async fn perform(&self, session: &Session, effect: Effect) -> Result<()> {
        match effect {
            Effect::Conclude => self.conclude(session).await,
            Effect::Muster => self.muster(session).await,
            Effect::Start { .. } => {
                self.record(session, effect, Event::Started(self.loaded.start(session))).await.map(drop)
            }
            Effect::Chart => self.chart(session).await,
            Effect::Probe { case } => self.probe(session, case).await,
            Effect::Recall { case } => self.recall(session, case).await,
            Effect::AskModel { .. } => self.ask_model(session, effect).await,
            Effect::AnswerCalls { round } => self.answer_calls(session, round).await,
            Effect::Run { change } => self.run_change(session, change).await,
            Effect::Release { change } => self.release(session, change).await,
            Effect::Check { change } => self.check(session, change).await,
            Effect::Undo { change } => self.undo(session, change).await,
        }
    }

    async fn conclude(&self, session: &Session) -> Result<()> {
        let is_the_end = |event: &Event| matches!(event, Event::Finished { .. });
        let next = session.conclusion(Timestamp::now());
        if let Some(Event::Finished { outcome }) = &next {
            // So that alerts which came together share a session, however quickly the first is dealt with.
            if *outcome != Outcome::Resolved {
                self.inbox.routed().await;
            }
            self.report_to_lead(session).await?;
        }
        let may_end = next.as_ref().is_some_and(is_the_end);
        let conclusion = |latest: &Session, now| latest.conclusion(now).filter(|event| may_end || !is_the_end(event));
        self.sessions.update(&session.id, conclusion).await.map(drop)
    }

    /// A chart is a courtesy, so a failure only leaves it out.
    async fn chart(&self, session: &Session) -> Result<()> {
        let chart = match self.loaded.tools.prometheus.as_ref().zip(session.leading_case()) {
            Some((prometheus, case)) => prometheus.chart(&case.opening.alert, Timestamp::now()).await,
            None => Ok(None),
        };
        let redactor = &self.catalog.redactor;
        let mut chart = chart
            .inspect_err(
                |why| tracing::warn!(session = %session.id, "no chart: {}", text::visible(&redactor.redact(why))),
            )
            .unwrap_or_default();
        chart.iter_mut().for_each(|chart| redactor.redact_in_place(&mut chart.query));
        self.record(session, Effect::Chart, Event::Charted { chart }).await.map(drop)
    }

    async fn needing(&self, id: &SessionId, effect: Effect) -> Result<Option<Arc<Session>>> {
        Ok(self.sessions.load(id).await?.filter(|session| session.needs(effect, Timestamp::now())))
    }

    /// Appends an effect's result, unless the session has moved on; and says which.
    async fn record(&self, session: &Session, effect: Effect, event: Event) -> Result<bool> {
        self.sessions.update(&session.id, |latest, now| latest.needs(effect, now).then(|| event.clone())).await
    }

    async fn execute(&self, site: &Site<'_>, operation: &Operation, purpose: Purpose) -> Ran {
        self.execute_at(site, operation, purpose, Watch::Before).await
    }

    async fn execute_at(&self, site: &Site<'_>, operation: &Operation, purpose: Purpose, watch: Watch) -> Ran {
        let limits = &self.catalog.config.limits;
        let timeout = if purpose == Purpose::Read { limits.read_timeout } else { limits.change_timeout };
        self.loaded.tools.run(site, &Job { operation, purpose, timeout, watch }).await
    }

    /// Makes the journal's record of a command. Output beyond the excerpt is stored apart.
    async fn step(&self, session: &Session, command: &(impl ToString + Sync), ran: &Ran) -> Step {
        let Output { stdout, stderr } = &ran.output;
        let mut output =
            (stdout.len() + stderr.len() > EXCERPT_BYTES).then(|| format!("{}-{:08x}", session.id, fastrand::u32(..)));
        if let Some(key) = &output {
            let most = if session.steps.kept < KEPT_WHOLE { usize::MAX } else { KEPT_LATER_BYTES };
            let kept =
                Output { stdout: text::both_ends(stdout, most).into(), stderr: text::both_ends(stderr, most).into() };
            output = OUTPUTS.put(&*self.store, key, &kept).await.ok().and(output);
        }
        Step { output, ..ran.as_step(&command.to_string(), &self.catalog.redactor) }
    }
}
