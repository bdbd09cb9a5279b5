//! Log queries.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{Found, Loki, listing};
use crate::{alert::Labels, catalog::operation::QueryLogs, period::Period};

const DEFAULT_LINES: u32 = 500;
/// Loki's own default cap.
const MAX_LINES: u32 = 5000;

#[derive(Deserialize)]
pub(super) struct Stream {
    stream: Labels,
    /// Nanoseconds as text, the line, and perhaps more.
    values: Vec<Vec<Value>>,
}

impl Loki {
    /// The latest lines, oldest first.
    pub async fn show(&self, QueryLogs { query, since, limit }: &QueryLogs) -> Result<String, String> {
        let now = Timestamp::now();
        let [start, end] =
            [since.unwrap_or(Period::minutes(60)).before(now), now].map(|time| time.as_nanosecond().to_string());
        let limit = limit.unwrap_or(DEFAULT_LINES).clamp(1, MAX_LINES);
        let query = [
            ("query", query.as_str()),
            ("start", &start),
            ("end", &end),
            ("limit", &limit.to_string()),
            ("direction", "backward"),
        ];
        let found = self.0.get("loki/api/v1/query_range", &query).await?;
        let is_cut = matches!(&found, Found::Streams(streams) if streams.iter().map(|stream| stream.values.len()).sum::<usize>() >= limit as usize);
        let note = if is_cut { format!("[Only the latest {limit}; there may be more]\n") } else { String::new() };
        Ok(note + &listing::lines(found))
    }
}

/// Loki orders lines only within each stream. A line gets those of its labels that tell the streams apart.
pub(super) fn lines(streams: &[Stream]) -> String {
    let mut lines = Vec::new();
    for Stream { stream, values } in streams {
        let mut own = stream.clone();
        own.retain(|name, value| streams.iter().any(|other| other.stream.get(name) != Some(value)));
        let source = if own.is_empty() { String::new() } else { format!("{} ", listing::selector(&own)) };
        let entry = |entry: &Vec<Value>| {
            let at = Timestamp::from_nanosecond(entry.first()?.as_str()?.parse().ok()?).ok()?;
            Some((at, format!("{} {source}{}\n", at.strftime("%FT%TZ"), entry.get(1)?.as_str()?.trim_end())))
        };
        lines.extend(values.iter().rev().filter_map(entry));
    }
    lines.sort_by_key(|(at, _)| *at);
    lines.into_iter().map(|(_, line)| line).collect()
}
