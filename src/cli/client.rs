//! Commands that need the store go through the daemon's API, as a named person.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use reqwest::{Method, RequestBuilder, Response, header};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{handshake::client::generate_key, protocol::Role},
};
use url::Url;

use super::{Global, token};
use crate::{
    catalog::Config,
    http,
    period::Period,
    session::{IdPrefix, SessionId},
    store::index::{Filter, Summary},
    text,
    web::{
        self, Signer,
        api::{List, ListQuery, MAX_LIMIT},
    },
};

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Access {
    /// Act as this person [default: the one with your login name, or the only one]
    #[arg(long = "as", global = true, env = "STANCH_PERSON", value_name = "NAME")]
    person: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
    pass: Pass,
}

#[derive(Clone)]
enum Pass {
    Token(String),
    /// A fresh token for each request, since a command can last longer than one.
    Key {
        signer: Arc<Signer>,
        person: String,
    },
}

pub type Socket = WebSocketStream<reqwest::Upgraded>;

#[derive(Debug, thiserror::Error)]
#[error("cannot reach the daemon at {0} ({1}). Is `stanch serve` running?")]
pub struct Unreachable(Url, String);

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Client {
    pub fn is_set_by_the_environment() -> bool {
        variable("STANCH_URL").or_else(|| variable("STANCH_TOKEN")).is_some()
    }

    /// `STANCH_URL` and `STANCH_TOKEN` stand in for the config, on another machine or as another user.
    pub fn connect(global: &Global, access: &Access) -> anyhow::Result<Self> {
        let (url, token) = (variable("STANCH_URL"), variable("STANCH_TOKEN"));
        if let (Some(url), Some(token)) = (&url, &token) {
            return Self::new(url, token.clone());
        }
        let config = Config::read(&global.config_file())?;
        let pass = match token {
            Some(token) if access.person.is_none() => Pass::Token(token),
            _ => {
                let person = choose_person(&config, access)?;
                Pass::Key { signer: token::signer_for(&config, &person)?.into(), person }
            }
        };
        match (url, &config.tls) {
            (None, Some(tls)) => {
                let pinned = reqwest::Client::builder()
                    .no_proxy()
                    .timeout(TIMEOUT)
                    .tls_backend_preconfigured(web::tls::pinned(tls)?);
                Ok(Self { http: pinned.build()?, base: config.local_url().parse()?, pass })
            }
            (url, _) => Self::with_pass(&url.unwrap_or_else(|| config.local_url()), pass),
        }
    }

    pub fn new(url: &str, token: String) -> anyhow::Result<Self> {
        Self::with_pass(url, Pass::Token(token))
    }

    /// As the same person.
    pub fn at(&self, url: &str) -> anyhow::Result<Self> {
        Self::with_pass(url, self.pass.clone())
    }

    fn with_pass(url: &str, pass: Pass) -> anyhow::Result<Self> {
        let base: Url = url.parse().with_context(|| format!("`{url}` is not a URL"))?;
        // HTTP/2 has no upgrade to a WebSocket.
        let http =
            http::builder(&base, TIMEOUT).http1_only().build().map_err(|error| anyhow!(http::describe(error)))?;
        Ok(Self { http, base, pass })
    }

    /// The search goes back from the newest, a few thousand at a time, and ends with the first stretch that has a match.
    pub async fn session(&self, prefix: &IdPrefix) -> anyhow::Result<Summary> {
        if let Some(id) = prefix.whole() {
            return self.get(&format!("api/sessions/{id}"), &()).await;
        }
        let (mut after, filter) = (None, Filter { q: Some(prefix.to_string()), ..Filter::default() });
        let mut fitting = Vec::new();
        loop {
            let page = ListQuery { limit: Some(MAX_LIMIT), after };
            let list: List<Summary> = self.get_filtered("api/sessions", &page, &filter).await?;
            fitting.extend(list.items.into_iter().filter(|summary| prefix.fits(&summary.id)));
            after = list.next;
            if after.is_none() || !fitting.is_empty() {
                break;
            }
        }
        let ids = text::listed(fitting.iter().map(|summary| &summary.id));
        ensure!(fitting.len() < 2, "several sessions' ids start with {prefix}: {ids}");
        fitting.pop().ok_or_else(|| anyhow!("no session's id starts with {prefix}"))
    }

    pub async fn session_id(&self, prefix: &IdPrefix) -> anyhow::Result<SessionId> {
        match prefix.whole() {
            Some(id) => Ok(id),
            None => Ok(self.session(prefix).await?.id),
        }
    }

    pub async fn socket(&self) -> anyhow::Result<Socket> {
        let request = (self.request(Method::GET, "ws/agent-cli")?)
            .header(header::CONNECTION, "upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, generate_key());
        let upgraded = self.accepted(request).await?.upgrade().await.map_err(|error| self.unreachable(error))?;
        Ok(WebSocketStream::from_raw_socket(upgraded, Role::Client, None).await)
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
        self.send(self.request(Method::GET, path)?.query(page).query(filter)).await
    }

    pub async fn text(&self, path: &str, query: &impl Serialize) -> anyhow::Result<String> {
        Ok(self
            .accepted(self.request(Method::GET, path)?.query(query))
            .await?
            .text()
            .await
            .map_err(|error| self.unreachable(error))?)
    }

    pub async fn delete<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        self.send(self.request(Method::DELETE, path)?).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> anyhow::Result<T> {
        self.post_with(path, &(), body).await
    }

    pub async fn post_with<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &impl Serialize,
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.send(self.request(Method::POST, path)?.query(query).json(body)).await
    }

    fn request(&self, method: Method, path: &str) -> anyhow::Result<RequestBuilder> {
        let token = match &self.pass {
            Pass::Token(token) => token.clone(),
            Pass::Key { signer, person } => signer.sign(person, Period::minutes(5))?,
        };
        Ok(self.http.request(method, http::join(&self.base, path)).bearer_auth(token))
    }

    fn unreachable(&self, error: reqwest::Error) -> Unreachable {
        Unreachable(self.base.clone(), http::describe(error))
    }

    async fn accepted(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let response = request.send().await.map_err(|error| self.unreachable(error))?;
        let status = response.status();
        if status.is_success() || status.is_informational() {
            return Ok(response);
        }
        match response.json::<Value>().await.unwrap_or_default()["error"].as_str() {
            Some(why) => bail!("{why}"),
            // A proxy says this for a daemon that is down.
            None if status.is_server_error() => bail!(Unreachable(self.base.clone(), status.to_string())),
            None => bail!("{} answered {status}", self.base),
        }
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let body = self.accepted(request).await?.bytes().await.map_err(|error| self.unreachable(error))?;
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
