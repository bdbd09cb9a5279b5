//! Outgoing HTTP, set up one way for models, chats and the command line.

use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use reqwest::{Client, ClientBuilder, Response, header::HeaderMap, redirect};
use url::Url;

use crate::{alert::HostName, catalog::Secret, period::Period, text};

const MAX_ANSWER_BYTES: usize = 16 << 20;

pub fn client(base: &Url, timeout: Duration) -> Result<Client, String> {
    builder(base, timeout).build().map_err(describe)
}

pub fn builder(base: &Url, timeout: Duration) -> ClientBuilder {
    // A redirect could carry a key to a host that the config does not name.
    let mut builder =
        Client::builder().redirect(redirect::Policy::none()).timeout(timeout).connect_timeout(Duration::from_secs(10));
    if base.scheme() == "http" {
        // Loading the system's certificates is slow, and fails where there are none.
        builder = builder.tls_certs_only([]);
    }
    if base.host_str().and_then(HostName::new).is_some_and(|host| host.is_loopback()) {
        builder = builder.no_proxy();
    }
    builder.user_agent(concat!("stanch/", env!("CARGO_PKG_VERSION")))
}

/// `path` below `base`, whether or not `base` ends in a slash. Its query stays.
pub fn join(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

pub async fn body(mut response: Response) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER_BYTES {
            return Err(format!("its answer is larger than {}", text::size(MAX_ANSWER_BYTES as u64)));
        }
    }
    Ok(body)
}

/// In milliseconds, in seconds, or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let seconds =
        |name, per_second: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? / per_second).ok();
    let until_date =
        || Some(Period::between(Timestamp::now(), jiff::fmt::rfc2822::parse(text("retry-after")?).ok()?.timestamp()).0);
    seconds("retry-after-ms", 1000.0).or_else(|| seconds("retry-after", 1.0)).or_else(until_date)
}

/// `check` has refused any that cannot be one.
pub fn headers(configured: &IndexMap<String, Secret>) -> HeaderMap {
    configured.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value.expose().parse().ok()?))).collect()
}

/// The innermost cause, without the URL, which may hold a key.
pub fn describe(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "it did not answer in time".into();
    }
    let error = error.without_url();
    std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}
