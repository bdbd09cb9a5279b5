//! Prometheus and Loki, which answer in the same envelope.

mod chart;
mod listing;
mod loki;
mod promql;
mod verdict;

use std::{sync::OnceLock, time::Duration};

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use url::Url;

use crate::{
    alert::Labels,
    catalog::{Secret, config},
    http,
    period::Period,
    text,
};

/// A change waits on Prometheus's word. Only reads ask Loki, and each has its own deadline.
const PROMETHEUS_TIMEOUT: Duration = Duration::from_secs(10);
const LOKI_TIMEOUT: Duration = Duration::from_secs(3600);

pub struct Prometheus(Server);
pub struct Loki(Server);

struct Server {
    /// Its key in the config.
    key: &'static str,
    url: Url,
    timeout: Duration,
    token: Option<Secret>,
    headers: IndexMap<String, Secret>,
    client: OnceLock<Result<reqwest::Client, String>>,
}

#[derive(Deserialize)]
struct Envelope<T> {
    data: Option<T>,
    error: Option<String>,
}

/// What a query gives.
#[derive(Deserialize)]
#[serde(tag = "resultType", content = "result", rename_all = "lowercase")]
enum Found {
    Vector(Vec<Series>),
    Matrix(Vec<Series>),
    Scalar(Sample),
    String(Sample),
    Streams(Vec<loki::Stream>),
}

#[derive(Deserialize)]
struct Series {
    metric: Labels,
    value: Option<Sample>,
    #[serde(default)]
    values: Vec<Sample>,
    histogram: Option<Value>,
}

/// Seconds, and the value as text.
type Sample = (f64, String);

impl Prometheus {
    pub fn new(config::Prometheus { url, token, headers, .. }: config::Prometheus) -> Self {
        Self(Server { key: "prometheus", url, timeout: PROMETHEUS_TIMEOUT, token, headers, client: OnceLock::new() })
    }

    async fn query(&self, expression: &str) -> Result<Found, String> {
        self.0.get("api/v1/query", &[("query", expression)]).await
    }

    async fn query_range(&self, expression: &str, grid: Grid) -> Result<Found, String> {
        let [start, end, step] = [grid.from, grid.from + i64::from(grid.steps * grid.step), grid.step.into()]
            .map(|number| number.to_string());
        self.0
            .get("api/v1/query_range", &[("query", expression), ("start", &start), ("end", &end), ("step", &step)])
            .await
    }
}

/// The times of a range's samples, in seconds.
#[derive(Clone, Copy)]
struct Grid {
    from: i64,
    step: u32,
    steps: u32,
}

impl Grid {
    /// The last falls just after now, so that it has the latest value.
    fn up_to_now(span: Period, samples: u32) -> Self {
        let seconds = span.0.as_secs().min(u64::from(u32::MAX / 2)) as u32;
        let step = seconds.div_ceil(samples).max(1);
        let steps = seconds.div_ceil(step);
        Self { from: Timestamp::now().as_second() + 1 - i64::from(steps * step), step, steps }
    }
}

impl Loki {
    pub fn new(config::Loki { url, token, headers }: config::Loki) -> Self {
        Self(Server { key: "loki", url, timeout: LOKI_TIMEOUT, token, headers, client: OnceLock::new() })
    }
}

impl Found {
    fn series(self) -> Vec<Series> {
        if let Self::Vector(series) | Self::Matrix(series) = self { series } else { Vec::new() }
    }
}

impl Server {
    async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T, String> {
        let client =
            self.client.get_or_init(|| http::client(&self.url, self.timeout)).as_ref().map_err(Clone::clone)?;
        let mut request = client.get(http::join(&self.url, path)).query(query);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose());
        }
        let response = request.headers(http::headers(&self.headers)).send().await.map_err(http::describe)?;
        let (status, body) = (response.status(), http::body(response).await?);
        match serde_json::from_slice(&body) {
            Ok(Envelope { data: Some(data), .. }) => Ok(data),
            Ok(Envelope { error: Some(error), .. }) => Err(text::first_words(&error)),
            // Loki says what is wrong with a query in plain text.
            Err(_) if status == 400 => Err(text::first_words(&String::from_utf8_lossy(&body))),
            Ok(_) | Err(_) => Err(format!("it answered HTTP {status} with no data; check `{}.url`", self.key)),
        }
    }
}
