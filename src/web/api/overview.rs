//! How things stand now, and how they have gone.

use std::{
    num::NonZeroUsize,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::{Json, extract::State};
use lru::LruCache;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Params, control, noise};
use crate::{
    period::Period,
    session::{self, Outcome},
    store::{
        index::{self, Summary},
        overview::{self, Noise, Trends},
        pauses::Pause,
        storms::Overview,
    },
    web::{ApiError, App, Shared, auth::Person},
};

/// Of each kind of session.
const MOST: usize = 25;
/// To learn whose turn it is, a waiting session must be read.
const MOST_READ: usize = 200;
const RECURRING_DAYS: u16 = 7;
const MAX_DAYS: u16 = 366;
/// Trends that took longer than this are kept, and worked out again in the background once they are [`STALE`].
const QUICK: Duration = Duration::from_millis(20);
const STALE: Period = Period::minutes(5);

#[derive(Serialize, JsonSchema)]
pub struct Now {
    /// Changes on which this person may decide, and has not; and their own plans.
    pub for_me: Vec<Summary>,
    /// The other open sessions that wait, for someone else or for a pause to end.
    pub waiting: Vec<Summary>,
    pub running: Vec<Summary>,
    /// With those that are not listed.
    pub open: usize,
    /// Within the last day: a change failed, was undone or has no known result, or nobody decided in time.
    pub needs_a_person: Vec<Summary>,
    /// Within the last day: an alert for which nothing was changed.
    pub diagnosed: Vec<Summary>,
    /// Within the last day.
    pub fixed: Vec<Summary>,
    pub pauses: Vec<Pause>,
    pub storms: Vec<Overview>,
    /// Within the last week. It is empty until that has been worked out.
    pub recurring: Vec<Noise>,
}

pub(in crate::web) async fn now(State(app): Shared, person: Person) -> Answer<Now> {
    use Outcome::{Diagnosed, Expired, Failed, Fixed, NotFixed, Undone, Unverified};
    app.engine.settled().await;
    let (store, config) = (&*app.engine.store, &person.catalog.config);
    let open: Vec<_> = index::open_sessions(store)
        .await?
        .into_iter()
        .filter(|open| open.is_seen(&|target| person.sees(target)))
        .collect();
    let count = open.len();
    // The oldest first, since they are the first to expire.
    let (all_waiting, mut running): (Vec<_>, Vec<_>) =
        open.into_iter().partition(|open| open.state == session::State::Waiting);
    let (mut for_me, mut waiting) = (Vec::new(), Vec::new());
    for summary in all_waiting.into_iter().take(MOST_READ) {
        let is_mine = app.engine.sessions.load(&summary.id).await?.is_some_and(|session| {
            let is_their_plan =
                summary.plan_waits && session.task.as_ref().is_some_and(|task| task.by == person.name());
            is_their_plan || session.awaits(person.name(), config)
        });
        if is_mine { &mut for_me } else { &mut waiting }.push(summary);
        if for_me.len() == MOST {
            break;
        }
    }
    waiting.truncate(MOST);
    running.truncate(MOST);
    let groups: [&[_]; 3] = [&[Unverified, Failed, NotFixed, Undone, Expired], &[Diagnosed], &[Fixed]];
    let [needs_a_person, diagnosed, fixed] =
        overview::lately(store, groups, &|target| person.sees(target), MOST).await?;
    // This page must not wait for it.
    let trends = tokio::time::timeout(QUICK, TrendCache::get(&app, &person, RECURRING_DAYS)).await;
    Ok(Json(Now {
        for_me,
        waiting,
        running,
        open: count,
        needs_a_person,
        diagnosed,
        fixed,
        recurring: trends.ok().transpose()?.map(|trends| trends.recurring).unwrap_or_default(),
        pauses: control::pauses(State(app.clone()), person.clone()).await?.0.items,
        storms: noise::storms(State(app), person).await?.0.items,
    }))
}

#[derive(Deserialize, JsonSchema)]
pub struct Span {
    /// With today. The default is 30.
    #[schemars(range(min = 1, max = 366))]
    pub days: Option<u16>,
}

pub(in crate::web) async fn trends(State(app): Shared, person: Person, Params(span): Params<Span>) -> Answer<Trends> {
    let days = Some(span.days.unwrap_or(30)).filter(|days| (1..=MAX_DAYS).contains(days));
    let days = days.ok_or_else(|| ApiError::bad_request(format!("`days` must be from 1 to {MAX_DAYS}")))?;
    app.engine.settled().await;
    TrendCache::get(&app, &person, days).await.map(Json)
}

/// By the config, the person if they are confined, and the number of days.
type Key = (String, Option<String>, u16);
/// Locked while its trends are worked out, so that this is done once for all who ask meanwhile.
type Slot = Arc<tokio::sync::Mutex<()>>;

pub struct TrendCache(Mutex<LruCache<Key, (Slot, Option<Trends>)>>);

impl Default for TrendCache {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(NonZeroUsize::MIN.saturating_add(63))))
    }
}

impl TrendCache {
    fn entries(&self) -> MutexGuard<'_, LruCache<Key, (Slot, Option<Trends>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn get(app: &Arc<App>, person: &Person, days: u16) -> Result<Trends, ApiError> {
        let key = (person.catalog.digest.clone(), person.is_confined().then(|| person.name().to_owned()), days);
        let is_fresh = |trends: &Trends| jiff::Timestamp::now() < STALE.after(trends.as_of);
        let (slot, kept) = app.trends.entries().get_or_insert(key.clone(), Default::default).clone();
        if let Some(kept) = kept.clone().filter(|kept| is_fresh(kept) || slot.try_lock().is_err()) {
            return Ok(kept);
        }
        let (app, person) = (app.clone(), person.clone());
        let work = tokio::spawn(async move {
            let _turn = slot.lock().await;
            if let Some(kept) = app.trends.entries().get(&key).and_then(|(_, kept)| kept.clone()).filter(is_fresh) {
                return Ok(kept);
            }
            let began = Instant::now();
            let trends = overview::trends(&*app.engine.store, days, &|target| person.sees(target)).await?;
            app.trends.entries().put(key, (slot.clone(), (began.elapsed() > QUICK).then(|| trends.clone())));
            Ok(trends)
        });
        match kept {
            Some(stale) => Ok(stale),
            None => work.await.map_err(ApiError::internal)?,
        }
    }
}
