//! What the model may cost, for one session and for one day.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    catalog::config::Limits,
    metrics::METRICS,
    session::{Session, Usage},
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

/// Of one session's budget, by whichever limit is nearer.
pub fn share_left(limits: &Limits, spent: &Usage) -> f64 {
    let of_cost = spent.cost.zip(limits.cost_per_session).map_or(0.0, |(cost, limit)| cost / limit);
    (1.0 - of_cost.max(spent.tokens() as f64 / limits.tokens_per_session.get() as f64)).max(0.0)
}

pub fn standing(limits: &Limits, session: &Session, day: &Usage) -> Standing {
    let (is_to_merge, share, session) = (session.is_to_merge(), session.share_of_budget(), &session.spent());
    let tokens = |usage: &Usage, limit: u64| Some((usage.tokens() as f64, limit as f64));
    let cost = |usage: &Usage, limit: Option<f64>| usage.cost.zip(limit);
    let of_session = [
        (tokens(session, limits.tokens_per_session.get()), "tokens_per_session"),
        (cost(session, limits.cost_per_session), "cost_per_session"),
    ];
    let of_day = [
        (tokens(day, limits.tokens_per_day.get()), "tokens_per_day"),
        (cost(day, limits.cost_per_day), "cost_per_day"),
    ];
    let past = |budgets: &[(Option<(f64, f64)>, &str)], share: f64, mark: f64| {
        let is_past = |(used, limit): &(f64, f64)| *used >= mark * share * limit;
        let ((_, limit), key) = budgets.iter().find_map(|(figures, key)| Some((figures.filter(is_past)?, key)))?;
        let (whose, how) = (
            if share < 1.0 { "its share of the team's" } else { "its" },
            if mark < 1.0 { "nearly spent" } else { "spent" },
        );
        Some(format!("{whose} budget of {limit} is {how} (`limits.{key}`)"))
    };
    // Sub-agents can each pass their share by a request, which must not cost the lead its merge.
    match past(&of_day, 1.0, 1.0).or_else(|| past(&of_session, share, 1.0).filter(|_| !is_to_merge)) {
        Some(reason) => Standing::Spent(reason),
        None => past(&of_session, share, NEARLY).map_or(Standing::Within, Standing::Nearly),
    }
}
