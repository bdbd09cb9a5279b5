//! Commands that need the store go through the daemon's API, as a named person.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use reqwest::{Method, RequestBuilder};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use url::Url;

use super::{Global, token};
use crate::{catalog::Config, http, period::Period, web};

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Access {
    /// Act as this person [default: the one with your login name, or the only one]
    #[arg(long = "as", env = "STANCH_PERSON", value_name = "NAME")]
    person: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: String,
}

impl Client {
    /// `STANCH_URL` and `STANCH_TOKEN` stand in for the config, on another machine or as another user.
    pub fn connect(global: &Global, access: &Access) -> anyhow::Result<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let (url, token) = (variable("STANCH_URL"), variable("STANCH_TOKEN"));
        if let (Some(url), Some(token)) = (&url, &token) {
            return Self::new(url, token.clone());
        }
        let config = Config::read(&global.config_file())?;
        let token = match token {
            Some(token) if access.person.is_none() => token,
            _ => token::sign(&config, &choose_person(&config, access)?, Period::minutes(5))?,
        };
        match (url, &config.tls) {
            (None, Some(tls)) => {
                let pinned = reqwest::Client::builder()
                    .no_proxy()
                    .timeout(TIMEOUT)
                    .tls_backend_preconfigured(web::tls::pinned(tls)?);
                Ok(Self { http: pinned.build()?, base: config.local_url().parse()?, token })
            }
            (url, _) => Self::new(&url.unwrap_or_else(|| config.local_url()), token),
        }
    }

    pub fn new(url: &str, token: String) -> anyhow::Result<Self> {
        let base: Url = url.parse().with_context(|| format!("`{url}` is not a URL"))?;
        Ok(Self { http: http::client(&base, TIMEOUT).map_err(|why| anyhow!(why))?, base, token })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> anyhow::Result<T> {
        self.get_filtered(path, query, &()).await
    }

    pub async fn get_filtered<T: DeserializeOwned>(
        &self,
        path: &str,
        page: &impl Serialize,
        filter: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.send(self.request(Method::GET, path).query(page).query(filter)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> anyhow::Result<T> {
        self.send(self.request(Method::POST, path).json(body)).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, http::join(&self.base, path)).bearer_auth(&self.token)
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let unreachable = |error| {
            anyhow!("cannot reach the daemon at {} ({}). Is `stanch serve` running?", self.base, http::describe(error))
        };
        let response = request.send().await.map_err(unreachable)?;
        let (status, body) = (response.status(), response.bytes().await.map_err(unreachable)?);
        if !status.is_success() {
            let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
            bail!("{}", answer["error"].as_str().unwrap_or(&format!("{} answered {status}", self.base)));
        }
        serde_json::from_slice(&body).with_context(|| format!("the answer from {} is not stanch's", self.base))
    }
}

fn choose_person(config: &Config, access: &Access) -> anyhow::Result<String> {
    let mut logins = ["SUDO_USER", "USER"].into_iter().filter_map(|name| std::env::var(name).ok());
    let names: Vec<_> = config.people.keys().cloned().collect();
    match (access.person.clone().or_else(|| logins.find(|login| names.contains(login))), names.as_slice()) {
        (Some(name), _) => Ok(name),
        (None, [only]) => Ok(only.clone()),
        (None, []) => bail!("the config lists nobody; add `people: {{NAME: {{role: admin}}}}`, and reload the daemon"),
        (None, _) => bail!("say who you are with --as NAME, one of: {}", names.join(", ")),
    }
}
