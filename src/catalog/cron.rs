//! Cron expressions with their Unix meaning.
//!
//! The `cron` crate puts seconds first, counts weekdays from 1, and wants both day fields to agree. It is given a
//! translation, and wall-clock times with no zone.

use std::{collections::BTreeSet, str::FromStr};

use jiff::{Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::Deserialize;

const WEEKDAYS: [&str; 7] = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];

/// Minute, hour, day of month, month and weekday, as in a crontab: `30 2 * * 1-5`. Or `@hourly`, `@daily` and so on.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Cron {
    /// It is due when any of these is.
    schedules: Vec<cron::Schedule>,
    every_hour: bool,
}

/// A time zone, such as `Europe/Berlin`. The default is `UTC`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Zone(TimeZone);

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let unknown =
            |_| format!("this machine knows no time zone {name}; write one such as Europe/Berlin, or install tzdata");
        TimeZone::get(name.trim()).map(Self).map_err(unknown)
    }
}

impl Cron {
    pub fn hourly() -> Self {
        Self::try_from("@hourly".to_owned()).expect("it is a known word")
    }

    /// A time that the clocks skip comes as much later. One that they repeat comes once, unless the hour is a star.
    pub fn next_after(&self, after: Timestamp, Zone(zone): &Zone) -> Option<Timestamp> {
        // The earliest reading of the wall clock, in case it changes about now.
        let offset = |shift| Some(zone.to_offset(Timestamp::from_second(after.as_second() + shift).ok()?).seconds());
        let least = [-3600, 0, 3600].into_iter().filter_map(offset).min()?;
        let wall = chrono::DateTime::from_timestamp(after.as_second() + i64::from(least), 0)?;
        let in_zone = |wall: chrono::DateTime<chrono::Utc>, second_time: bool| {
            let time =
                zone.to_ambiguous_timestamp(TimeZone::UTC.to_datetime(Timestamp::from_second(wall.timestamp()).ok()?));
            if second_time { time.later() } else { time.compatible() }.ok()
        };
        let next = |schedule: &cron::Schedule, second_time| {
            schedule.after(&wall).map_while(|wall| in_zone(wall, second_time)).find(|time| *time > after)
        };
        let both =
            |schedule| next(schedule, false).into_iter().chain(self.every_hour.then(|| next(schedule, true)).flatten());
        self.schedules.iter().flat_map(both).min()
    }
}

/// In a crontab, a step beyond the field's range leaves its first value.
fn within_range(field: &str, size: u32) -> &str {
    if field.strip_prefix("*/").and_then(|step| step.parse::<u32>().ok()).is_some_and(|step| step >= size) {
        "0"
    } else {
        field
    }
}

impl TryFrom<String> for Cron {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.to_lowercase();
        let fields: Vec<_> = text.split_whitespace().collect();
        let [second, minute, hour, day, month, weekday] = match fields[..] {
            ["@hourly"] => ["0", "0", "*", "*", "*", "*"],
            ["@daily" | "@midnight"] => ["0", "0", "0", "*", "*", "*"],
            ["@weekly"] => ["0", "0", "0", "*", "*", "0"],
            ["@monthly"] => ["0", "0", "0", "1", "*", "*"],
            ["@yearly" | "@annually"] => ["0", "0", "0", "1", "1", "*"],
            [minute, hour, day, month, weekday] => ["0", minute, hour, day, month, weekday],
            [second, minute, hour, day, month, weekday] => [second, minute, hour, day, month, weekday],
            _ => {
                return Err(
                    "write five fields: minute, hour, day of month, month and weekday, like `30 2 * * 1-5`".into()
                );
            }
        };
        let (minute, hour) = (within_range(minute, 60), within_range(hour, 24));
        let named = [
            (second, "second", "0 to 59"),
            (minute, "minute", "0 to 59"),
            (hour, "hour", "0 to 23"),
            (day, "day of the month", "1 to 31"),
            (month, "month", "1 to 12, or JAN to DEC"),
        ];
        for (place, (field, name, range)) in named.into_iter().enumerate() {
            let alone = (0..6).map(|index| if index == place { field } else { "*" }).collect::<Vec<_>>().join(" ");
            cron::Schedule::from_str(&alone)
                .map_err(|_| format!("the {name} is `{field}`, and must be within {range}"))?;
        }
        let weekdays = weekdays(weekday)
            .ok_or_else(|| format!("the weekday is `{weekday}`, and must be within 0 to 7, or SUN to SAT"))?;
        // In Unix, either day field will do when neither starts with a star.
        let either = ![day, weekday].iter().any(|field| field.starts_with(['*', '?']));
        let days = if either { vec![(day, "*"), ("*", &*weekdays)] } else { vec![(day, &*weekdays)] };
        let schedule =
            |(day, weekdays)| cron::Schedule::from_str(&format!("{second} {minute} {hour} {day} {month} {weekdays}"));
        let cron = Self {
            every_hour: hour.starts_with('*'),
            schedules: days.into_iter().map(schedule).collect::<Result<_, _>>().map_err(|error| error.to_string())?,
        };
        cron.next_after(Timestamp::UNIX_EPOCH, &Zone::default())
            .map(|_| cron)
            .ok_or_else(|| "no such day ever comes".into())
    }
}

/// From Unix's field, where 0 and 7 are Sunday, to a list in which Sunday is 1.
fn weekdays(field: &str) -> Option<String> {
    let number = |word: &str| {
        let by_name = || WEEKDAYS.iter().position(|day| *day == word || day[..3] == *word);
        word.parse().ok().filter(|day| *day <= 7).or_else(by_name)
    };
    let mut days = BTreeSet::new();
    for item in field.split(',') {
        let (range, step) = item.split_once('/').map_or((item, None), |(range, step)| (range, Some(step)));
        let (first, last) = match range.split_once('-') {
            _ if ["*", "?"].contains(&range) => (0, 6),
            Some((first, last)) => (number(first)?, number(last)?),
            None => (number(range)?, if step.is_some() { 7 } else { number(range)? }),
        };
        let step = step.map_or(Some(1), |step| step.parse().ok().filter(|step| *step > 0))?;
        days.extend((first..=if last < first { last + 7 } else { last }).step_by(step).map(|day| day % 7 + 1));
    }
    Some(days.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(cron: &str, zone: &str, after: &str, count: usize) -> Vec<String> {
        let (cron, zone) = (Cron::try_from(cron.to_owned()).unwrap(), Zone::try_from(zone.to_owned()).unwrap());
        let times = std::iter::successors(after.parse().ok(), |time| cron.next_after(*time, &zone));
        times.skip(1).take(count).map(|time| time.strftime("%a %d %H:%M").to_string()).collect()
    }

    #[test]
    fn days_mean_what_they_do_in_a_crontab() {
        for (cron, expected) in [
            ("30 2 * * 1-5", ["Mon 04 02:30", "Tue 05 02:30", "Wed 06 02:30"]),
            ("0 0 * * 0", ["Sun 03 00:00", "Sun 10 00:00", "Sun 17 00:00"]),
            ("0 0 * Jan 7", ["Sun 03 00:00", "Sun 10 00:00", "Sun 17 00:00"]),
            ("0 0 * * Fri-Sun", ["Sun 03 00:00", "Fri 08 00:00", "Sat 09 00:00"]),
            ("0 0 5 * MON", ["Mon 04 00:00", "Tue 05 00:00", "Mon 11 00:00"]),
            ("0 0 */2 * 1", ["Mon 11 00:00", "Mon 25 00:00", "Mon 01 00:00"]),
            ("*/20 * * * *", ["Sat 02 12:20", "Sat 02 12:40", "Sat 02 13:00"]),
            ("*/60 */24 * * *", ["Sun 03 00:00", "Mon 04 00:00", "Tue 05 00:00"]),
            ("@weekly", ["Sun 03 00:00", "Sun 10 00:00", "Sun 17 00:00"]),
        ] {
            assert_eq!(times(cron, "UTC", "2027-01-02T12:00Z", 3), expected, "{cron}");
        }
    }

    #[test]
    fn a_daily_time_comes_once_on_the_days_when_the_clocks_change() {
        let berlin = |after| times("30 2 * * *", "Europe/Berlin", after, 2);
        assert_eq!(berlin("2027-03-27T12:00Z"), ["Sun 28 01:30", "Mon 29 00:30"]);
        assert_eq!(berlin("2027-03-28T01:10Z"), ["Sun 28 01:30", "Mon 29 00:30"]);
        assert_eq!(berlin("2027-10-30T12:00Z"), ["Sun 31 00:30", "Mon 01 01:30"]);
        assert_eq!(
            times("0 * * * *", "Europe/Berlin", "2027-10-30T23:30Z", 3),
            ["Sun 31 00:00", "Sun 31 01:00", "Sun 31 02:00"]
        );
    }

    #[test]
    fn a_mistake_names_its_field() {
        for (cron, cause) in [
            ("* * *", "five fields"),
            ("0 24 * * *", "the hour"),
            ("0 0 * * 8", "the weekday"),
            ("0 0 30 2 *", "no such day"),
        ] {
            assert!(Cron::try_from(cron.to_owned()).unwrap_err().contains(cause), "{cron}");
        }
    }
}
