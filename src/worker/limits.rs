//! Bounds on how much runs at once, and on how fast sessions start and the model is asked.

use std::{
    num::NonZeroU32,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};

use super::turns::{Turn, Turns};
use crate::{catalog::config::Limits, session::Lane};

/// So that a limit which a reload has raised takes hold soon.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// They outlive a reload.
pub struct Pools {
    /// Three, so that a slow model or a long change never delays a probe.
    pub readers: Turns,
    pub changers: Turns,
    pub thinkers: Turns,
    pub new_sessions: Rate,
    pub model_requests: Rate,
}

impl Pools {
    pub fn new(limits: &Limits) -> Self {
        let pool = || Turns::new(limits.workers.get().into());
        Self {
            readers: pool(),
            changers: pool(),
            thinkers: pool(),
            new_sessions: Rate::per_minute(limits.sessions_per_minute),
            model_requests: Rate::per_minute(limits.model_requests_per_minute),
        }
    }

    pub fn resize(&self, limits: &Limits) {
        [&self.readers, &self.changers, &self.thinkers]
            .iter()
            .for_each(|pool| pool.resize(limits.workers.get().into()));
        self.new_sessions.resize(limits.sessions_per_minute);
        self.model_requests.resize(limits.model_requests_per_minute);
    }
}

/// A rate limit with a fair queue.
pub struct Rate {
    queue: Turns,
    bucket: Mutex<(NonZeroU32, DefaultDirectRateLimiter)>,
}

impl Rate {
    fn per_minute(limit: NonZeroU32) -> Self {
        Self { queue: Turns::new(1), bucket: Mutex::new((limit, RateLimiter::direct(Quota::per_minute(limit)))) }
    }

    fn resize(&self, limit: NonZeroU32) {
        let mut bucket = self.bucket();
        if bucket.0 != limit {
            *bucket = (limit, RateLimiter::direct(Quota::per_minute(limit)));
        }
    }

    fn bucket(&self) -> MutexGuard<'_, (NonZeroU32, DefaultDirectRateLimiter)> {
        self.bucket.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Work that is no longer `wanted` when its turn comes costs nothing.
    pub async fn wait<F: Future<Output = bool>>(&self, lane: &Lane, wanted: impl Fn() -> F) {
        let turn = self.queue.take(lane).await;
        while wanted().await
            && let Some(wait) = self.take_or_time_to_wait(&turn)
        {
            tokio::time::sleep(wait.min(LONGEST_WAIT)).await;
            turn.give_way().await;
        }
    }

    fn take_or_time_to_wait(&self, turn: &Turn) -> Option<Duration> {
        if turn.is_outranked() {
            return Some(LONGEST_WAIT / 10);
        }
        let (_, limiter) = &*self.bucket();
        limiter.check().err().map(|not_yet| not_yet.wait_time_from(limiter.clock().now()))
    }
}
