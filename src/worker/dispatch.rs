//! Watches the journals and the clock, and starts each due effect once.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    panic::AssertUnwindSafe,
    sync::Arc,
    time::Duration,
};

use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::{sync::mpsc, task::JoinSet};

use super::{RETRY, Workers};
use crate::{
    metrics::Failure,
    period::Period,
    session::{Effect, SessionId},
    store::{Log, Sequence, index},
};

const BATCH: usize = 1024;
/// Timers are in wall-clock time, which can jump; so no sleep is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

pub struct Dispatcher {
    workers: Arc<Workers>,
    position: Sequence,
    sent: mpsc::UnboundedReceiver<Vec<SessionId>>,
    tasks: JoinSet<(SessionId, Effect)>,
    in_flight: HashSet<(SessionId, Effect)>,
    timers: Timers,
}

/// At most one for each session.
#[derive(Default)]
struct Timers {
    by_time: BTreeSet<(Timestamp, SessionId)>,
    by_session: HashMap<SessionId, Timestamp>,
}

impl Timers {
    fn set(&mut self, id: &SessionId, at: Option<Timestamp>) {
        if let Some(old) = self.by_session.remove(id) {
            self.by_time.remove(&(old, id.clone()));
        }
        self.by_session.extend(at.map(|at| (id.clone(), at)));
        self.by_time.extend(at.map(|at| (at, id.clone())));
    }

    fn due(&self, now: Timestamp) -> Vec<SessionId> {
        self.by_time.iter().take_while(|(at, _)| *at <= now).map(|(_, id)| id.clone()).collect()
    }

    fn until_next(&self) -> Duration {
        self.by_time
            .first()
            .map_or(LONGEST_SLEEP, |(at, _)| Period::between(Timestamp::now(), *at).0.min(LONGEST_SLEEP))
    }
}

impl Dispatcher {
    /// It follows the journals from `position`. Sessions that were open by then must be sent to it.
    pub fn new(workers: Workers, position: Sequence) -> (Self, mpsc::UnboundedSender<Vec<SessionId>>) {
        let ((sender, sent), workers) = (mpsc::unbounded_channel(), Arc::new(workers));
        let (tasks, in_flight, timers) = Default::default();
        (Self { workers, position, sent, tasks, in_flight, timers }, sender)
    }

    /// Returns when the daemon is stopping and every running change has finished.
    pub async fn run(mut self) {
        let workers = self.workers.clone();
        let mut head = workers.store.head(Log::Sessions);
        let mut housekeeping = tokio::time::interval(LONGEST_SLEEP);
        let mut in_force = workers.in_force.clone();
        head.mark_changed();
        loop {
            let changed = tokio::select! {
                () = workers.stopping.cancelled() => break,
                Ok(()) = head.changed() => {
                    let changed = self.read_journals().await;
                    if *head.borrow() > self.position {
                        head.mark_changed();
                    }
                    changed
                }
                Some(sent) = self.sent.recv() => sent,
                Some(Ok(finished)) = self.tasks.join_next() => {
                    self.in_flight.remove(&finished);
                    vec![finished.0]
                }
                () = tokio::time::sleep(self.timers.until_next()) => self.timers.due(Timestamp::now()),
                () = in_force.reloaded() => {
                    workers.pools.resize(&in_force.catalog().config.limits);
                    Vec::new()
                }
                _ = housekeeping.tick() => {
                    [&workers.loaded, &in_force.get()].iter().for_each(|loaded| loaded.tools.close_idle());
                    Vec::new()
                }
            };
            for id in changed {
                self.advance(id).await;
            }
        }
        if self.in_flight.iter().any(|(_, effect)| matches!(effect, Effect::Run { .. } | Effect::Undo { .. })) {
            tracing::info!("waiting for a running change to finish");
        }
        self.tasks.join_all().await;
    }

    async fn read_journals(&mut self) -> Vec<SessionId> {
        let Ok(entries) = self.workers.store.read_log(Log::Sessions, self.position, BATCH).await else {
            tokio::time::sleep(RETRY).await;
            return Vec::new();
        };
        self.position = entries.last().map_or(self.position, |entry| entry.sequence);
        index::sessions_in(&entries)
    }

    async fn advance(&mut self, id: SessionId) {
        let now = Timestamp::now();
        let (due, lane) = match self.workers.sessions.load(&id).await {
            Ok(Some(session)) => (session.due(now), session.lane()),
            Ok(None) => return self.timers.set(&id, None),
            Err(error) => {
                tracing::warn!(session = %id, "{error}");
                return self.timers.set(&id, Some(Period(RETRY * 5).after(now)));
            }
        };
        self.timers.set(&id, due.wake_at);
        for effect in due.effects.into_iter().filter(|effect| self.in_flight.insert((id.clone(), *effect))) {
            let (workers, id, lane) = (self.workers.clone(), id.clone(), lane.clone());
            let task = async move {
                let failure = match AssertUnwindSafe(workers.run(&id, effect, &lane)).catch_unwind().await {
                    Ok(Ok(())) => return (id, effect),
                    Ok(Err(error)) => error.to_string(),
                    Err(_) => "it panicked".into(),
                };
                Failure::Effect.count();
                tracing::warn!(session = %id, "{effect:?} did not finish: {failure}");
                workers.stopping.run_until_cancelled(tokio::time::sleep(RETRY)).await;
                (id, effect)
            };
            self.tasks.spawn(task);
        }
    }
}
