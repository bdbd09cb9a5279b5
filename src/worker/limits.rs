//! Bounds on how fast sessions start, and on what the model may cost.

use std::num::NonZeroU32;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::store::{Result, Store, Table};

/// A rate limit with a fair queue.
pub struct Rate(Mutex<DefaultDirectRateLimiter>);

impl Rate {
    pub fn per_minute(limit: NonZeroU32) -> Self {
        Self(Mutex::new(RateLimiter::direct(Quota::per_minute(limit))))
    }

    /// Work that is no longer `wanted` when its turn comes costs nothing.
    pub async fn wait(&self, wanted: impl Future<Output = bool>) {
        let limiter = self.0.lock().await;
        if wanted.await {
            limiter.until_ready().await;
        }
    }
}

const SPENT: Table<Spent> = Table::new("budget");
const TOKENS: &str = "tokens";

#[derive(Default, Serialize, Deserialize)]
struct Spent {
    /// In UTC, counted from 1970.
    day: i64,
    tokens: u64,
}

fn today() -> i64 {
    Timestamp::now().as_second() / 86_400
}

pub async fn tokens_today(store: &dyn Store) -> Result<u64> {
    Ok(SPENT.get(store, TOKENS).await?.filter(|spent| spent.day == today()).map_or(0, |spent| spent.tokens))
}

pub async fn spend_tokens(store: &dyn Store, tokens: u64) -> Result<()> {
    let day = today();
    SPENT
        .update(store, TOKENS, |spent| {
            *spent = Spent { day, tokens: tokens.saturating_add(if spent.day == day { spent.tokens } else { 0 }) }
        })
        .await
}
