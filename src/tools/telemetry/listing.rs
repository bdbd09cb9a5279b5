//! Metrics as lines of text, for the model and for playbooks.

use jiff::Timestamp;

use super::{Found, Grid, Prometheus, Sample, Series, loki};
use crate::{
    alert::Labels,
    catalog::operation::{ListMetrics, QueryMetrics},
    period::Period,
};

const MAX_SERIES: usize = 2000;
/// Samples fetched over a range, and how many of them are shown.
const SAMPLES: u32 = 240;
const SHOWN: usize = 12;
const RECENT: Period = Period::minutes(60);

impl Prometheus {
    pub async fn show(&self, QueryMetrics { query, range }: &QueryMetrics) -> Result<String, String> {
        Ok(lines(match range {
            None => self.query(query).await?,
            Some(range) => self.query_range(query, Grid::up_to_now(*range, SAMPLES)).await?,
        }))
    }

    /// Of the last hour.
    pub async fn list(&self, ListMetrics { selector, label }: &ListMetrics) -> Result<String, String> {
        let start = RECENT.before(Timestamp::now()).as_second().to_string();
        let query: Vec<_> =
            [("start", &*start)].into_iter().chain(selector.as_deref().map(|selector| ("match[]", selector))).collect();
        let values = async |label: &str| {
            self.0.get::<Vec<String>>(&format!("api/v1/label/{}/values", escaped(label)), &query).await
        };
        if let Some(label) = label {
            return Ok(values(label).await?.join("\n"));
        }
        let (labels, names) = tokio::try_join!(self.0.get::<Vec<String>>("api/v1/labels", &query), values("__name__"))?;
        Ok(format!("labels: {}\n{}", labels.join(" "), names.join("\n")))
    }
}

/// Prometheus's own form, in a path, for a name with other characters than letters and digits.
fn escaped(label: &str) -> String {
    if label.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return label.into();
    }
    let escape = |c: char| match c {
        '_' => "__".into(),
        _ if c.is_ascii_alphanumeric() => c.to_string(),
        _ => format!("_{:x}_", u32::from(c)),
    };
    format!("U__{}", label.chars().map(escape).collect::<String>())
}

/// Each series' line ends with its latest value.
pub(super) fn lines(found: Found) -> String {
    let series = match found {
        Found::Scalar((_, value)) | Found::String((_, value)) => return value,
        Found::Streams(streams) => return loki::lines(&streams),
        Found::Vector(series) | Found::Matrix(series) => series,
    };
    let line = |Series { metric, value, values, histogram }: &Series| {
        let figures = match (value, histogram) {
            (Some((_, value)), _) => short(value),
            (None, Some(histogram)) => {
                format!("count={} sum={}", histogram[1]["count"], histogram[1]["sum"]).replace('"', "")
            }
            (None, None) => course(values),
        };
        format!("{} {figures}\n", selector(metric))
    };
    let rest = (series.len() > MAX_SERIES).then(|| format!("[{} more series]", series.len() - MAX_SERIES));
    series.iter().take(MAX_SERIES).map(line).chain(rest).collect()
}

pub(super) fn selector(labels: &Labels) -> String {
    let pairs: Vec<_> = labels
        .iter()
        .filter(|(name, _)| *name != "__name__")
        .map(|(name, value)| format!("{name}={value:?}"))
        .collect();
    format!("{}{{{}}}", labels.get("__name__").map_or("", String::as_str), pairs.join(","))
}

fn course(samples: &[Sample]) -> String {
    let clock = |(at, _): &Sample| {
        Timestamp::from_second(*at as i64).map(|at| at.strftime("%m-%dT%H:%M").to_string()).unwrap_or_default()
    };
    let finite = || {
        samples
            .iter()
            .filter_map(|sample| Some((sample.1.parse::<f64>().ok().filter(|value| value.is_finite())?, sample)))
    };
    let by_value = |one: &(f64, &Sample), other: &(f64, &Sample)| one.0.total_cmp(&other.0);
    let extremes = [("min", finite().min_by(by_value)), ("max", finite().max_by(by_value))];
    let extremes: String = extremes
        .into_iter()
        .filter_map(|(name, found)| {
            found.map(|(_, sample)| format!("{name}={} at {}, ", short(&sample.1), clock(sample)))
        })
        .collect();
    let Some((first, last)) = samples.first().zip(samples.last()) else { return "no samples".into() };
    let shown = SHOWN.min(samples.len());
    let spaced = (0..shown).map(|index| short(&samples[(samples.len() - 1) * index / (shown - 1).max(1)].1));
    format!("{extremes}from {} to {} UTC: {}", clock(first), clock(last), spaced.collect::<Vec<_>>().join(" "))
}

/// Five significant digits are enough, but a whole number stays whole.
fn short(value: &str) -> String {
    match value.parse::<f64>() {
        Ok(number) if number.is_finite() && number.fract() != 0.0 && number.abs() < 1e5 => {
            format!("{number:.4e}").parse::<f64>().map_or_else(|_| value.into(), |rounded| rounded.to_string())
        }
        Ok(number) if number.is_finite() => format!("{number:.0}"),
        _ => value.into(),
    }
}
