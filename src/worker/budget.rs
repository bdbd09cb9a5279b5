//! What the model may cost, for one session and for one day.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    catalog::config::Limits,
    metrics::METRICS,
    session::Usage,
    store::{Result, Store, Table},
};

const SPENT: Table<Spent> = Table::new("budget");
const KEY: &str = "day";
/// With this much of a budget gone, there may be room for only one more turn.
const NEARLY: f64 = 0.8;

#[derive(Default, Serialize, Deserialize)]
struct Spent {
    /// In UTC, counted from 1970.
    day: i64,
    usage: Usage,
}

pub enum Standing {
    Within,
    Nearly(String),
    Spent(String),
}

fn today() -> i64 {
    Timestamp::now().as_second() / 86_400
}

pub async fn spent_today(store: &dyn Store) -> Result<Usage> {
    Ok(SPENT.get(store, KEY).await?.filter(|spent| spent.day == today()).unwrap_or_default().usage)
}

pub async fn spend(store: &dyn Store, usage: &Usage) -> Result<()> {
    if usage.tokens() == 0 {
        return Ok(());
    }
    METRICS.tokens.inc_by(usage.tokens());
    METRICS.cost.inc_by(usage.cost.unwrap_or(0.0));
    let day = today();
    let add = |spent: &mut Spent| {
        if spent.day != day {
            *spent = Spent { day, usage: Usage::default() };
        }
        spent.usage.add(usage);
    };
    SPENT.update(store, KEY, add).await
}

pub fn standing(limits: &Limits, session: &Usage, day: &Usage) -> Standing {
    let tokens = |usage: &Usage, limit: u64| Some((usage.tokens() as f64, limit as f64));
    let cost = |usage: &Usage, limit: Option<f64>| usage.cost.zip(limit);
    let words = |limit: f64, key: &str, how: &str| format!("its budget of {limit} is {how} (`limits.{key}`)");
    let of_session = [
        (tokens(session, limits.tokens_per_session.get()), "tokens_per_session"),
        (cost(session, limits.cost_per_session), "cost_per_session"),
    ];
    let of_day = [
        (tokens(day, limits.tokens_per_day.get()), "tokens_per_day"),
        (cost(day, limits.cost_per_day), "cost_per_day"),
    ];
    let past = |share: f64, (figures, key): &(Option<(f64, f64)>, &'static str)| {
        figures.filter(|(used, limit)| *used >= share * limit).map(|(_, limit)| (limit, *key))
    };
    if let Some((limit, key)) = of_day.iter().chain(&of_session).find_map(|budget| past(1.0, budget)) {
        Standing::Spent(words(limit, key, "spent"))
    } else if let Some((limit, key)) = of_session.iter().find_map(|budget| past(NEARLY, budget)) {
        Standing::Nearly(words(limit, key, "nearly spent"))
    } else {
        Standing::Within
    }
}
