//! Fetches the course of an alert's own metric. The expression is that of Prometheus's rule, never the sender's.

use jiff::Timestamp;

use super::{Grid, Prometheus, Series, promql, verdict::Rule};
use crate::{alert::Alert, period::Period, session::Chart};

const SAMPLES: u32 = 180;
const MAX_SERIES: usize = 4;
const LEAD: Period = Period::minutes(45);
const LONGEST: Period = Period::days(1);

impl Prometheus {
    /// `None` when it has no such rule, or nothing to draw.
    pub async fn chart(&self, alert: &Alert, received_at: Timestamp) -> Result<Option<Chart>, String> {
        let Some(rule) = self.rules_of(alert).await?.into_iter().next() else { return Ok(None) };
        let ((query, threshold), now) = (promql::without_comparison(&rule.query), Timestamp::now());
        let fired_at = alert.starts_at.unwrap_or(received_at).min(now);
        let span = Period::between(LEAD.before(fired_at), now).min(LONGEST);
        let mut grid = Grid::up_to_now(span, SAMPLES);
        let mut series = self.course(query, alert, &rule, grid).await?;
        // A young series gets the whole width.
        let first = series.iter().filter_map(|values| values.iter().position(Option::is_some)).min();
        if let Some(first) = first.filter(|first| *first > SAMPLES as usize / 2) {
            let age = (grid.steps + 1).saturating_sub(first as u32) * grid.step;
            grid = Grid::up_to_now(Period::seconds(age.into()), SAMPLES);
            series = self.course(query, alert, &rule, grid).await?;
        }
        let (from, step) = (Timestamp::from_second(grid.from).unwrap_or(now), grid.step);
        Ok((!series.is_empty()).then(|| Chart { query: query.into(), threshold, fired_at, from, step, series }))
    }

    async fn course(
        &self,
        query: &str,
        alert: &Alert,
        rule: &Rule,
        grid: Grid,
    ) -> Result<Vec<Vec<Option<f64>>>, String> {
        let on_the_grid = |series: Series| {
            let mut values = vec![None; grid.steps as usize + 1];
            for (at, value) in series.values {
                let place = values.get_mut(((at - grid.from as f64) / f64::from(grid.step)).round() as usize);
                place.into_iter().for_each(|place| *place = value.parse().ok().filter(|value: &f64| value.is_finite()));
            }
            values
        };
        let found = self.query_range(query, grid).await?.series();
        let ours = found.into_iter().filter(|series| rule.could_raise(alert, series));
        Ok(ours.map(on_the_grid).filter(|values| values.iter().any(Option::is_some)).take(MAX_SERIES).collect())
    }
}
