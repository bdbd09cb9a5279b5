//! The config file, as written.

mod access;
mod check;
mod evidence;
mod host;
mod host_check;
mod intake;
mod limits;
mod memory;
mod model;

use std::{net::SocketAddr, path::PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

pub use access::*;
pub(super) use check::check;
pub use evidence::*;
pub use host::*;
pub use intake::*;
pub use limits::*;
pub use memory::{Embeddings, MemoryConfig};
pub use model::*;

use super::{
    Secret,
    cron::{Cron, Zone},
    rule::Defaults,
    yaml::{OneOrMany, one_or_many},
};
use crate::period::Period;

/// stanch's config. Relative paths start at this file's folder.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["webhook"]))]
pub struct Config {
    /// The address for the webhook, the API and the console.
    pub listen: SocketAddr,
    /// The daemon's address as others reach it.
    pub public_url: Option<Url>,
    /// Serve HTTPS, instead of HTTP.
    pub tls: Option<ServerTls>,
    /// Let people sign in to the console with OpenID Connect.
    pub oidc: Option<Oidc>,
    /// Holds the store, and the key that signs tokens.
    pub data_dir: PathBuf,
    pub webhook: Webhook,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    /// Files or folders.
    pub rules: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    /// Files or folders. One with a built-in's name replaces it.
    pub playbooks: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    /// Files or folders that describe your own programs.
    pub policy: Vec<String>,
    /// Regular expressions for secrets that the built-in ones miss.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub redact: Vec<String>,
    /// Omit it to run on playbooks alone.
    pub model: Option<Model>,
    /// More, by the names that rules and fallbacks use.
    pub models: IndexMap<String, Model>,
    /// The language that the model writes in.
    pub language: String,
    /// The hosts that stanch may touch. The first match wins.
    pub hosts: Vec<Host>,
    /// The clusters and namespaces that stanch may touch.
    pub clusters: Vec<Cluster>,
    /// The alert label that says which cluster.
    pub cluster_label: String,
    /// For metrics, the chart, and whether a fix has cleared its alert.
    pub prometheus: Option<Prometheus>,
    pub loki: Option<Loki>,
    /// MCP servers, by name. Their tools ask, unless listed under `reads`.
    pub mcp: IndexMap<String, McpServer>,
    pub alertmanager: Option<Alertmanager>,
    pub nats: Option<Nats>,
    pub memory: MemoryConfig,
    pub store: StoreKind,
    pub prune: Prune,
    /// How long chat's button silences an alert.
    pub silence_for: Period,
    pub people: IndexMap<String, Person>,
    pub channels: IndexMap<String, Channel>,
    pub defaults: Defaults,
    pub limits: Limits,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8470).into(),
            public_url: None,
            tls: None,
            oidc: None,
            data_dir: "data".into(),
            webhook: Webhook::default(),
            rules: Vec::new(),
            playbooks: Vec::new(),
            policy: Vec::new(),
            redact: Vec::new(),
            model: None,
            models: IndexMap::new(),
            language: "English".into(),
            hosts: Vec::new(),
            clusters: Vec::new(),
            cluster_label: "cluster".into(),
            prometheus: None,
            loki: None,
            mcp: IndexMap::new(),
            alertmanager: None,
            nats: None,
            memory: MemoryConfig::default(),
            store: StoreKind::Sled,
            prune: Prune::default(),
            silence_for: Period::minutes(120),
            people: IndexMap::new(),
            channels: IndexMap::new(),
            defaults: Defaults::default(),
            limits: Limits::default(),
        }
    }
}

/// How long history is kept. The audit is never pruned.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Prune {
    /// When to prune.
    pub cron: Cron,
    pub zone: Zone,
    /// How long a finished session is kept.
    pub sessions: Period,
    /// How long a resolved alert is kept.
    pub alerts: Period,
}

impl Default for Prune {
    fn default() -> Self {
        Self { cron: Cron::hourly(), zone: Zone::default(), sessions: Period::days(90), alerts: Period::days(30) }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StoreKind {
    Sled,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    pub name: String,
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// Sign in as the service account of the pod that stanch runs in.
    #[serde(default)]
    pub in_cluster: bool,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub namespaces: Vec<String>,
    #[serde(default = "yes")]
    pub changes: bool,
    #[serde(default)]
    pub change_nodes: bool,
    #[serde(default = "rollout_time")]
    pub settle: Period,
    /// By namespace, who must not see its output.
    #[serde(default)]
    pub withhold: IndexMap<String, Vec<Reader>>,
}

fn yes() -> bool {
    true
}

fn rollout_time() -> Period {
    Period::minutes(5)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reader {
    Model,
    Chat,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    pub slack: Slack,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Slack {
    pub channel: String,
    pub bot_token: Secret,
    pub app_token: Secret,
    pub url: Option<Url>,
}

impl Config {
    /// Every secret, with its place in the file.
    pub(super) fn secrets_mut(&mut self) -> Vec<(String, &mut Secret)> {
        let mut secrets = Vec::new();
        secrets.extend(self.webhook.token.as_mut().map(|token| ("webhook.token".into(), token)));
        secrets.extend(self.tls.as_mut().map(|tls| ("tls.key".into(), &mut tls.key)));
        secrets.extend(
            self.oidc.as_mut().and_then(|oidc| Some(("oidc.client_secret".into(), oidc.client_secret.as_mut()?))),
        );
        let named = self.models.iter_mut().map(|(name, model)| (name.as_str(), model));
        let models = self.model.iter_mut().map(|model| (DEFAULT_MODEL, model)).chain(named);
        let mut services: Vec<_> =
            models.map(|(name, model)| (place_of_model(name), ("key", &mut model.key), &mut model.headers)).collect();
        services.extend(
            self.prometheus.as_mut().map(|own| ("prometheus".into(), ("token", &mut own.token), &mut own.headers)),
        );
        services.extend(self.loki.as_mut().map(|own| ("loki".into(), ("token", &mut own.token), &mut own.headers)));
        services.extend(
            self.memory
                .embeddings
                .as_mut()
                .map(|own| ("memory.embeddings".into(), ("key", &mut own.key), &mut own.headers)),
        );
        for (name, server) in &mut self.mcp {
            secrets
                .extend(server.env.iter_mut().map(|(variable, value)| (format!("mcp.{name}.env.{variable}"), value)));
            services.push((format!("mcp.{name}"), ("token", &mut server.token), &mut server.headers));
        }
        for (at, (key, secret), headers) in services {
            secrets.extend(secret.as_mut().map(|secret| (format!("{at}.{key}"), secret)));
            secrets.extend(headers.iter_mut().map(|(name, value)| (format!("{at}.headers.{name}"), value)));
        }
        let alertmanager = self
            .alertmanager
            .iter_mut()
            .flat_map(|own| [("alertmanager.token", &mut own.token), ("alertmanager.password", &mut own.password)]);
        let optional = alertmanager.chain(self.nats.iter_mut().flat_map(Nats::secrets_mut));
        secrets.extend(optional.filter_map(|(at, secret)| Some((at.into(), secret.as_mut()?))));
        for (index, host) in self.hosts.iter_mut().enumerate() {
            secrets.extend(host.secrets_mut().into_iter().map(|(at, secret)| (format!("hosts[{index}].{at}"), secret)));
        }
        for (name, Channel { slack }) in &mut self.channels {
            secrets.push((format!("channels.{name}.slack.bot_token"), &mut slack.bot_token));
            secrets.push((format!("channels.{name}.slack.app_token"), &mut slack.app_token));
        }
        secrets
    }

    /// Those of `named`, or of everyone, whose role may approve.
    pub fn approvers(&self, named: Option<&[String]>) -> Vec<&str> {
        let may = |(name, person): &(&String, &Person)| {
            person.role >= Role::Approver && named.is_none_or(|named| named.contains(name))
        };
        self.people.iter().filter(may).map(|(name, _)| name.as_str()).collect()
    }

    /// Where a client on this machine finds the daemon.
    pub fn local_url(&self) -> String {
        let mut address = self.listen;
        match address {
            SocketAddr::V4(v4) if v4.ip().is_unspecified() => address.set_ip(std::net::Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(v6) if v6.ip().is_unspecified() => address.set_ip(std::net::Ipv6Addr::LOCALHOST.into()),
            SocketAddr::V4(_) | SocketAddr::V6(_) => {}
        }
        format!("{}://{address}", if self.tls.is_some() { "https" } else { "http" })
    }

    /// Where people find a page of the console.
    pub fn console_url(&self, page: &str) -> String {
        let base = self.public_url.as_ref().map_or_else(|| self.local_url(), ToString::to_string);
        format!("{}/{page}", base.trim_end_matches('/'))
    }
}
