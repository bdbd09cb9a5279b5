//! Reads the bodies that alerts arrive in: the notifications of Alertmanager and Grafana, and the list that Prometheus pushes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use super::{Alert, Fingerprint, Labels, Status};
use crate::{period::Period, text};

pub const MAX_BODY_BYTES: usize = 16 << 20;
pub const MAX_ALERT_BYTES: usize = 128 << 10;
pub const MAX_ALERTS: usize = 50_000;
/// How long a pushed alert with no `endsAt` fires: Alertmanager's `resolve_timeout`.
const PUSH_LIFETIME: Period = Period::minutes(5);

#[derive(Debug, Default)]
pub struct Payload {
    pub entries: Vec<Entry>,
    /// How many more alerts the sender left out.
    pub truncated: u64,
}

/// One entry of a body. One that cannot be read is kept with its reason, and does not fail the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Alert(Alert),
    Unreadable { cause: String, stand_in: Alert },
}

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error(
        "the body is not an Alertmanager notification, which is a JSON object with a list of `alerts`, nor a list of alerts: {0}"
    )]
    Shape(String),
    #[error("the list of `alerts` is empty")]
    Empty,
    #[error("the body holds more than {MAX_ALERTS} alerts")]
    TooMany,
    #[error("no alert in the body can be read: {0}")]
    Unreadable(String),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    #[serde(borrow)]
    alerts: Vec<&'a RawValue>,
    status: Option<Value>,
    truncated_alerts: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with `labels`")]
struct WireAlert {
    status: Option<Value>,
    labels: Option<BTreeMap<String, Value>>,
    annotations: Option<Value>,
    starts_at: Option<Value>,
    ends_at: Option<Value>,
    #[serde(rename = "generatorURL")]
    generator_url: Option<String>,
}

/// A pushed alert has no status: it fires if its `endsAt` is later than `now`.
pub fn parse(body: &[u8], now: Timestamp) -> Result<Payload, BodyError> {
    let body = String::from_utf8_lossy(body);
    let body = body.trim_start_matches('\u{feff}');
    let (pushed, body) = match body.trim_start().bytes().next() {
        Some(b'{') => (false, serde_json::from_str(body)),
        Some(b'[') => (true, serde_json::from_str(body).map(|alerts| Body { alerts, ..Body::default() })),
        _ => return Err(BodyError::Shape("it does not start with `{` or `[`".into())),
    };
    let body = body.map_err(|error| BodyError::Shape(error.to_string()))?;
    if body.alerts.len() > MAX_ALERTS {
        return Err(BodyError::TooMany);
    }
    let entries: Vec<_> = (body.alerts.iter().enumerate())
        .map(|(index, raw)| match read_alert(raw.get(), body.status.as_ref(), pushed, now) {
            Ok(alert) => Entry::Alert(alert),
            Err(cause) => {
                Entry::Unreadable { cause: format!("alerts[{index}]: {cause}"), stand_in: stand_in(raw.get()) }
            }
        })
        .collect();
    match entries.first() {
        None if !pushed => Err(BodyError::Empty),
        Some(Entry::Unreadable { cause, .. })
            if entries.iter().all(|entry| matches!(entry, Entry::Unreadable { .. })) =>
        {
            Err(BodyError::Unreadable(cause.clone()))
        }
        _ => Ok(Payload { entries, truncated: body.truncated_alerts.and_then(|count| count.as_u64()).unwrap_or(0) }),
    }
}

impl Payload {
    pub fn of(entries: Vec<Entry>) -> Self {
        Self { entries, truncated: 0 }
    }
}

impl Entry {
    /// For a body whose sender cannot be told that it is wrong. `place` says where it came from.
    pub fn of_unreadable_body(body: &[u8], place: &str, error: &BodyError) -> Self {
        let stand_in = Alert::firing([("alertname".into(), "UnreadableMessage".into())].into());
        let fingerprint = Fingerprint::of(&[(place.into(), String::from_utf8_lossy(body).into())].into());
        let annotations = [("message".into(), String::from_utf8_lossy(body).into())]
            .into_iter()
            .filter(|_| body.len() <= MAX_ALERT_BYTES)
            .collect();
        Self::Unreadable {
            cause: format!("{place}: {error}"),
            stand_in: Alert { fingerprint, annotations, ..stand_in },
        }
    }
}

fn read_alert(json: &str, of_group: Option<&Value>, pushed: bool, now: Timestamp) -> Result<Alert, String> {
    let wire: WireAlert = serde_json::from_str(json).map_err(|error| error.to_string())?;
    let ends_at = time(wire.ends_at);
    let (status, ends_at) = match wire.status.as_ref().or(of_group).and_then(Value::as_str) {
        None if ends_at.is_some_and(|end| end <= now) => (Status::Resolved, ends_at),
        None if pushed => (Status::Firing, ends_at.or(Some(PUSH_LIFETIME.after(now)))),
        // Whatever end a notification gives for a firing alert, it is not sent again in time to move it.
        None => (Status::Firing, None),
        Some(status) if status.eq_ignore_ascii_case("firing") => (Status::Firing, None),
        Some(status) if status.eq_ignore_ascii_case("resolved") => (Status::Resolved, ends_at),
        Some(other) => return Err(format!("its status is `{other}`, not `firing` or `resolved`")),
    };
    let labels = as_text(wire.labels.into_iter().flatten());
    if labels.is_empty() {
        return Err("it has no labels".into());
    }
    // Some languages write an empty map as `[]`.
    let mut annotations =
        if let Some(Value::Object(map)) = wire.annotations { as_text(map.into_iter()) } else { Labels::new() };
    let mut generator_url = wire.generator_url.unwrap_or_default();
    if json.len() > MAX_ALERT_BYTES {
        let limit = text::size(MAX_ALERT_BYTES as u64);
        if labels.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_ALERT_BYTES {
            return Err(format!("its labels are larger than {limit}"));
        }
        // They are dropped whole, since a cut could leave half a secret.
        annotations =
            [("summary".into(), format!("The annotations were left out: the alert is larger than {limit}."))].into();
        generator_url.clear();
    }
    Ok(Alert {
        fingerprint: Fingerprint::of(&labels),
        status,
        labels,
        annotations,
        starts_at: time(wire.starts_at),
        ends_at,
        generator_url,
    })
}

/// What is listed for an entry that cannot be read: whatever names it, and an identity over all of its text.
fn stand_in(json: &str) -> Alert {
    let entry: Value = serde_json::from_str(json).unwrap_or_default();
    let label =
        |name: &str| Some((name.into(), entry["labels"][name].as_str().filter(|value| value.len() < 200)?.into()));
    let alert = Alert::firing(["alertname", "instance"].into_iter().filter_map(label).collect());
    Alert { fingerprint: Fingerprint::of(&[(String::new(), json.into())].into()), ..alert }
}

/// Scripts send numbers and nulls. An empty value is no label, as in Alertmanager.
fn as_text(labels: impl Iterator<Item = (String, Value)>) -> Labels {
    let text = |value| match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    };
    labels.map(|(name, value)| (name, text(value))).filter(|(_, value)| !value.is_empty()).collect()
}

/// Year 1 stands for "none". A time that cannot be read is no reason to lose its alert.
fn time(value: Option<Value>) -> Option<Timestamp> {
    value?.as_str()?.parse().ok().filter(|time| *time > Timestamp::UNIX_EPOCH)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alert::labels;

    #[test]
    fn one_bad_alert_leaves_the_others() {
        let body = r#"{"alerts":[{"labels":{}}, 7, {"status":"Resolved","labels":{"a":1,"b":"","c":null},
            "annotations":[],"endsAt":"0001-01-01T00:00:00Z","startsAt":"2025-03-14T17:00:00+08:00"}]}"#;
        let entries = parse(format!("\u{feff}\r\n{body}").as_bytes(), Timestamp::now()).unwrap().entries;
        assert!(matches!(&entries[0], Entry::Unreadable { cause, .. } if cause == "alerts[0]: it has no labels"));
        assert!(matches!(&entries[1], Entry::Unreadable { cause, .. } if cause.starts_with("alerts[1]: ")));
        let starts_at = Some("2025-03-14T09:00:00Z".parse().unwrap());
        let expected = Alert { status: Status::Resolved, starts_at, ..Alert::firing(labels(&[("a", "1")])) };
        assert_eq!(entries[2], Entry::Alert(expected));
    }

    #[test]
    fn an_alert_with_no_status_of_its_own_is_judged_by_its_group_or_its_end() {
        let now = "2025-03-14T09:00:00Z".parse().unwrap();
        for (body, status, ends_at) in [
            (r#"[{"labels":{"a":"b"}}]"#, Status::Firing, Some("09:05")),
            (r#"[{"labels":{"a":"b"},"endsAt":"2025-03-14T09:04:00Z"}]"#, Status::Firing, Some("09:04")),
            (r#"[{"labels":{"a":"b"},"endsAt":"2025-03-14T09:00:00Z"}]"#, Status::Resolved, Some("09:00")),
            (r#"{"status":"resolved","alerts":[{"labels":{"a":"b"}}]}"#, Status::Resolved, None),
            (
                r#"{"alerts":[{"status":"firing","labels":{"a":"b"},"endsAt":"2025-03-14T08:00:00Z"}]}"#,
                Status::Firing,
                None,
            ),
        ] {
            let entries = parse(body.as_bytes(), now).unwrap().entries;
            let Entry::Alert(alert) = &entries[0] else { unreachable!("{body}") };
            let end = alert.ends_at.map(|end| end.strftime("%H:%M").to_string());
            assert_eq!((alert.status, end.as_deref()), (status, ends_at), "{body}");
        }
    }

    #[test]
    fn a_body_without_alerts_says_why() {
        for (body, cause) in [
            ("", "does not start with"),
            ("[[]]", "alerts[0]"),
            ("{}", "missing field `alerts`"),
            (r#"{"alerts":[]}"#, "is empty"),
            (r#"{"alerts":[{"status":"x"}]}"#, "its status is `x`"),
        ] {
            assert!(parse(body.as_bytes(), Timestamp::now()).unwrap_err().to_string().contains(cause), "{body}");
        }
    }
}
