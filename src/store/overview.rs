//! Many sessions at a glance: those that lately ended, and trends.

use std::collections::{BTreeMap, HashMap};

use jiff::{Timestamp, civil::Date, tz::Offset};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Page, Result, Store,
    index::{DONE, ENDED, Sees, Summary, time_key},
};
use crate::{alert::Target, period::Period, session::Outcome};

pub const LATELY: Period = Period::days(1);
/// Of one outcome, for someone who may see few of them.
const MAX_ENDINGS: usize = 2000;
const MAX_NOISY: usize = 10;
const STEP: usize = 1000;

/// For each of `groups`, the latest `most` sessions that have one of its outcomes, and ended [`LATELY`].
pub async fn lately<const N: usize>(
    store: &dyn Store,
    groups: [&[Outcome]; N],
    sees: &Sees<'_>,
    most: usize,
) -> Result<[Vec<Summary>; N]> {
    let mut found = groups.map(|_| Vec::new());
    for (group, outcomes) in found.iter_mut().zip(groups) {
        for outcome in outcomes {
            group.append(&mut lately_as(store, *outcome, sees, most).await?);
        }
        group.sort_by_key(|summary| std::cmp::Reverse(summary.ended_at));
        group.truncate(most);
    }
    Ok(found)
}

/// Each outcome has its own stretch of keys, so that routine endings never crowd out a failure.
async fn lately_as(store: &dyn Store, outcome: Outcome, sees: &Sees<'_>, most: usize) -> Result<Vec<Summary>> {
    let first = format!("{} {}", outcome.as_str(), time_key(LATELY.before(Timestamp::now())));
    let (mut found, mut page) =
        (Vec::new(), Page { after: Some(format!("{}!", outcome.as_str())), descending: true, limit: most });
    for _ in 0..MAX_ENDINGS / most.max(1) {
        let listed = ENDED.list(store, &page).await?;
        let Some((last, _)) = listed.last() else { break };
        page.after = Some(last.clone());
        for (key, ended) in &listed {
            if *key < first || found.len() == most {
                return Ok(found);
            }
            // Only its last ending counts, and none once it has reopened or been deleted.
            let summary = DONE.get(store, &ended.key).await?;
            found.extend(summary.filter(|summary| summary.ended_at == Some(ended.at) && summary.is_seen(sees)));
        }
    }
    Ok(found)
}

/// Of finished sessions, by the day in UTC on which they opened.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Trends {
    #[schemars(with = "String")]
    pub as_of: Timestamp,
    pub sessions: u64,
    pub tokens: u64,
    /// By outcome.
    pub outcomes: BTreeMap<&'static str, u64>,
    /// From the opening of an alert's session. One that reopened has no time to its fix.
    pub to_diagnosis: Option<Spread>,
    pub to_fix: Option<Spread>,
    /// The oldest first, and none left out.
    pub days: Vec<Day>,
    pub noisiest: Vec<Noise>,
    /// The same, for one alert on one target that came at least three times.
    pub recurring: Vec<Noise>,
}

/// In seconds.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Spread {
    pub median: f64,
    pub ninetieth_percentile: f64,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Day {
    #[schemars(with = "String")]
    pub date: Date,
    pub sessions: u64,
    pub fixed: u64,
    pub tokens: u64,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Noise {
    pub alert: String,
    pub target: Option<Target>,
    /// Its sessions, and each time that one reopened.
    pub times: u64,
    pub fixed: u64,
    pub tokens: u64,
    #[schemars(with = "String")]
    pub last_at: Timestamp,
}

/// It reads every session of those days.
pub async fn trends(store: &dyn Store, days: u16, sees: &Sees<'_>) -> Result<Trends> {
    let (now, mut tally) = (Timestamp::now(), Tally::default());
    let date_of = |at: Timestamp| Offset::UTC.to_datetime(at).date();
    let dates = (0..days).rev().map(|ago| date_of(Period::days(ago.into()).before(now)));
    let mut by_day: BTreeMap<_, _> = dates.map(|date| (date, Day { date, ..Day::default() })).collect();
    let mut page =
        Page { after: Some(time_key(Period::days(days.into()).before(now))), descending: false, limit: STEP };
    while let listed = DONE.list(store, &page).await?
        && let Some((last, _)) = listed.last()
    {
        page.after = Some(last.clone());
        for (_, summary) in listed.into_iter().filter(|(_, summary)| summary.is_seen(sees)) {
            let Some(day) = by_day.get_mut(&date_of(summary.opened_at)) else { continue };
            (day.sessions, day.fixed, day.tokens) =
                (day.sessions + 1, day.fixed + fixed(&summary), day.tokens + summary.tokens);
            tally.add(summary);
        }
        tokio::task::yield_now().await;
    }
    let days: Vec<_> = by_day.into_values().collect();
    let top = |wanted: fn(&Noise) -> bool| {
        let mut all: Vec<_> = tally.noise.values().filter(|noise| wanted(noise)).collect();
        all.sort_by_key(|noise| std::cmp::Reverse((noise.times, noise.last_at)));
        all.into_iter().take(MAX_NOISY).cloned().collect()
    };
    Ok(Trends {
        as_of: now,
        sessions: days.iter().map(|day| day.sessions).sum(),
        tokens: days.iter().map(|day| day.tokens).sum(),
        noisiest: top(|noise| noise.target.is_none()),
        recurring: top(|noise| noise.target.is_some() && noise.times >= 3),
        outcomes: tally.outcomes,
        to_diagnosis: spread(tally.to_diagnosis),
        to_fix: spread(tally.to_fix),
        days,
    })
}

#[derive(Default)]
struct Tally {
    outcomes: BTreeMap<&'static str, u64>,
    to_diagnosis: Vec<f64>,
    to_fix: Vec<f64>,
    noise: HashMap<(String, Option<Target>), Noise>,
}

impl Tally {
    fn add(&mut self, summary: Summary) {
        summary.outcome.iter().for_each(|outcome| *self.outcomes.entry(outcome.as_str()).or_default() += 1);
        let Some(alert) = &summary.alert else { return };
        let after = |at: Timestamp| Period::between(summary.opened_at, at).0.as_secs_f64();
        self.to_diagnosis.extend(summary.diagnosed_at.map(after));
        self.to_fix.extend(summary.fixed_at.filter(|_| fixed(&summary) == 1 && summary.reopenings == 0).map(after));
        for target in [None, Some(summary.target.clone())] {
            let first = || Noise { alert: alert.clone(), target: target.clone(), ..Noise::default() };
            let noise = self.noise.entry((alert.clone(), target.clone())).or_insert_with(first);
            noise.times += 1 + u64::from(summary.reopenings);
            (noise.fixed, noise.tokens) = (noise.fixed + fixed(&summary), noise.tokens + summary.tokens);
            noise.last_at = noise.last_at.max(summary.ended_at.unwrap_or(summary.opened_at));
        }
    }
}

fn fixed(summary: &Summary) -> u64 {
    (summary.outcome == Some(Outcome::Fixed)).into()
}

fn spread(mut seconds: Vec<f64>) -> Option<Spread> {
    seconds.sort_unstable_by(f64::total_cmp);
    Some(Spread {
        median: *seconds.get(seconds.len() / 2)?,
        ninetieth_percentile: *seconds.get(seconds.len() * 9 / 10)?,
    })
}
