//! Lengths of time, written as `30s`, `5m` or `1h 30m`.

use std::{fmt, str::FromStr, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Period(pub Duration);

impl Period {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub const fn minutes(minutes: u64) -> Self {
        Self::seconds(minutes * 60)
    }

    pub const fn days(days: u64) -> Self {
        Self::minutes(days * 24 * 60)
    }

    /// Zero when `end` comes first, as it does after the clock is set back.
    pub fn between(start: Timestamp, end: Timestamp) -> Self {
        Self(end.duration_since(start).try_into().unwrap_or_default())
    }

    pub fn after(self, start: Timestamp) -> Timestamp {
        start.checked_add(self.0).unwrap_or(Timestamp::MAX)
    }

    pub fn before(self, end: Timestamp) -> Timestamp {
        end.checked_sub(self.0).unwrap_or(Timestamp::MIN)
    }

    /// In its largest whole unit, for "5m ago".
    pub fn rounded(self) -> Self {
        let seconds = self.0.as_secs();
        let unit = [86_400, 3600, 60].into_iter().find(|unit| seconds >= *unit).unwrap_or(1);
        Self::seconds(seconds / unit * unit)
    }
}

/// By the wall clock, which can jump; so it is read again every so often.
pub async fn sleep_until(time: Timestamp) {
    while let left = Period::between(Timestamp::now(), time).0
        && !left.is_zero()
    {
        tokio::time::sleep(left.min(Duration::from_secs(30))).await;
    }
}

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match humantime::parse_duration(&text.to_lowercase()) {
            Ok(duration) if duration <= LONGEST => Ok(Self(duration)),
            Ok(_) => Err(format!("`{text}` is longer than a year")),
            Err(_) => Err(format!("`{text}` is not a length of time such as 30s, 5m or 1h")),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // humantime would make 90 days into two of its months, 29 days and some hours.
        match self.0.as_secs() / 86_400 {
            days @ 1.. if *self == Self::days(days) => f.write_str(&crate::text::count(days as usize, "day")),
            _ => humantime::format_duration(self.0).fmt(f),
        }
    }
}

impl Serialize for Period {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

crate::text::written_as_text!(Period, "A length of time, such as 30s, 5m or 1h.");

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A bare number gets the same advice as any other text without a unit.
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
        .map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_are_written_as_days_and_read_back() {
        for (period, written) in
            [(Period::days(90), "90 days"), (Period::days(1), "1 day"), (Period::minutes(90), "1h 30m")]
        {
            assert_eq!((period.to_string().as_str(), written.parse()), (written, Ok(period)));
        }
    }
}
