//! Asks Alertmanager what is silenced or inhibited, and makes silences.

use std::{collections::HashMap, sync::OnceLock, time::Duration};

use jiff::Timestamp;
use reqwest::{Method, RequestBuilder};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    alert::{Fingerprint, Labels, Matcher},
    catalog::config,
    http,
    policy::REDACTION_MARK,
    text,
};

/// Routing waits on this, and so does a click in chat.
const TIMEOUT: Duration = Duration::from_secs(2);

pub struct Alertmanager {
    config: config::Alertmanager,
    client: OnceLock<Result<reqwest::Client, String>>,
}

/// One that is in force.
pub struct Silence {
    pub id: String,
    pub by: String,
    pub until: Timestamp,
    /// `None` if one of them cannot be read here.
    matchers: Option<Vec<Matcher>>,
}

/// Why Alertmanager keeps an alert from its receivers.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Suppression {
    pub silenced_by: Option<Vec<String>>,
    pub inhibited_by: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireSilence {
    id: String,
    created_by: String,
    ends_at: Timestamp,
    status: Value,
    matchers: Vec<WireMatcher>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireMatcher {
    name: String,
    value: String,
    is_regex: bool,
    is_equal: Option<bool>,
}

#[derive(Deserialize)]
struct WireAlert {
    fingerprint: Fingerprint,
    status: Suppression,
}

impl Silence {
    pub fn covers(&self, labels: &Labels) -> bool {
        self.matchers.as_ref().is_some_and(|matchers| matchers.iter().all(|matcher| matcher.matches(labels)))
    }
}

impl Alertmanager {
    pub fn new(config: config::Alertmanager) -> Self {
        Self { config, client: OnceLock::new() }
    }

    pub async fn silences(&self) -> Result<Vec<Silence>, String> {
        let all: Vec<WireSilence> = send(self.request(Method::GET, "api/v2/silences")?).await?;
        let matcher =
            |wire: WireMatcher| Matcher::new(wire.name, wire.value, wire.is_regex, wire.is_equal == Some(false)).ok();
        let silence = |wire: WireSilence| Silence {
            id: wire.id,
            by: wire.created_by,
            until: wire.ends_at,
            matchers: wire.matchers.into_iter().map(matcher).collect(),
        };
        Ok(all.into_iter().filter(|wire| wire.status["state"] == "active").map(silence).collect())
    }

    /// Of the alerts with this name.
    pub async fn suppressed(&self, alertname: &str) -> Result<HashMap<Fingerprint, Suppression>, String> {
        let quoted = text::escape_quotes(alertname).replace('\n', r"\n");
        let query = [("active", "false"), ("unprocessed", "false"), ("filter", &format!("alertname=\"{quoted}\""))];
        let alerts: Vec<WireAlert> = send(self.request(Method::GET, "api/v2/alerts")?.query(&query)).await?;
        Ok(alerts.into_iter().map(|alert| (alert.fingerprint, alert.status)).collect())
    }

    pub async fn silence(&self, labels: &Labels, by: &str, until: Timestamp, comment: &str) -> Result<(), String> {
        // What redaction took out of a label is not known any more.
        let matcher = |(name, value): (&String, &String)| match value.contains(REDACTION_MARK) {
            true => {
                json!({"name": name, "isRegex": true, "value": value.split(REDACTION_MARK).map(regex::escape).collect::<Vec<_>>().join("(?s:.+)")})
            }
            false => json!({"name": name, "isRegex": false, "value": value}),
        };
        let matchers: Vec<_> = labels.iter().map(matcher).collect();
        // Alertmanager moves a start in the past up to its own present, so the clocks need not agree.
        let starts_at = Timestamp::from_second(1).unwrap_or_default();
        let body =
            json!({"matchers": matchers, "startsAt": starts_at, "endsAt": until, "createdBy": by, "comment": comment});
        send::<Value>(self.request(Method::POST, "api/v2/silences")?.json(&body)).await.map(drop)
    }

    fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, String> {
        let config::Alertmanager { url, token, user, password } = &self.config;
        let client = self.client.get_or_init(|| http::client(url, TIMEOUT)).as_ref().map_err(Clone::clone)?;
        let request = client.request(method, http::join(url, path));
        Ok(match (token, user.as_ref().zip(password.as_ref())) {
            (Some(token), _) => request.bearer_auth(token.expose()),
            (None, Some((user, password))) => request.basic_auth(user, Some(password.expose())),
            (None, None) => request,
        })
    }
}

async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, String> {
    let response = request.send().await.map_err(http::describe)?;
    let (status, body) = (response.status(), http::body(response).await?);
    if !status.is_success() {
        return Err(format!("it answered HTTP {status}: {}", text::first_words(&String::from_utf8_lossy(&body))));
    }
    serde_json::from_slice(&body).map_err(|_| "its answer is not Alertmanager's; check `alertmanager.url`".into())
}
