//! The config file, as written.

use std::{
    net::SocketAddr,
    num::{NonZeroU16, NonZeroU32, NonZeroU64},
    path::PathBuf,
};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Secret, rule::Defaults, yaml::one_or_many};
use crate::period::Period;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: SocketAddr,
    pub public_url: Option<Url>,
    pub data_dir: PathBuf,
    pub webhook: Webhook,
    #[serde(deserialize_with = "one_or_many")]
    pub rules: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub playbooks: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub policy: Vec<String>,
    /// Regular expressions for secrets that the built-in ones miss.
    #[serde(deserialize_with = "one_or_many")]
    pub redact: Vec<String>,
    pub model: Option<Model>,
    pub hosts: Vec<Host>,
    pub store: StoreKind,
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
            data_dir: "data".into(),
            webhook: Webhook::default(),
            rules: Vec::new(),
            playbooks: Vec::new(),
            policy: Vec::new(),
            redact: Vec::new(),
            model: None,
            hosts: Vec::new(),
            store: StoreKind::Sled,
            people: IndexMap::new(),
            channels: IndexMap::new(),
            defaults: Defaults::default(),
            limits: Limits::default(),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Webhook {
    /// Always there in a loaded catalog.
    pub token: Option<Secret>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoreKind {
    Sled,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    #[serde(default)]
    pub api: ModelApi,
    pub url: Url,
    pub name: String,
    pub key: Option<Secret>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModelApi {
    #[default]
    OpenaiChat,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Host {
    #[serde(rename = "match", deserialize_with = "one_or_many")]
    pub patterns: Vec<String>,
    pub ssh: Option<Ssh>,
    #[serde(default)]
    pub local: bool,
    #[serde(default)]
    pub sudo: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ssh {
    pub user: String,
    #[serde(default = "ssh_port")]
    pub port: u16,
    pub key: Secret,
    pub known_hosts: PathBuf,
}

fn ssh_port() -> u16 {
    22
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Person {
    pub role: Role,
    pub slack: Option<String>,
}

/// Each role may do all that the ones before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    Operator,
    Approver,
    Admin,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    pub slack: Slack,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Slack {
    pub channel: String,
    pub bot_token: Secret,
    pub app_token: Secret,
    pub url: Option<Url>,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub workers: NonZeroU16,
    pub rounds: NonZeroU16,
    pub sessions_per_minute: NonZeroU32,
    pub model_requests_per_minute: NonZeroU32,
    pub tokens_per_day: NonZeroU64,
    pub open_sessions: NonZeroU64,
    pub read_timeout: Period,
    pub change_timeout: Period,
    pub model_timeout: Period,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            workers: const { NonZeroU16::new(16).unwrap() },
            rounds: const { NonZeroU16::new(16).unwrap() },
            sessions_per_minute: const { NonZeroU32::new(60).unwrap() },
            model_requests_per_minute: const { NonZeroU32::new(120).unwrap() },
            tokens_per_day: const { NonZeroU64::new(5_000_000).unwrap() },
            open_sessions: const { NonZeroU64::new(20_000).unwrap() },
            read_timeout: Period::seconds(30),
            change_timeout: Period::minutes(5),
            model_timeout: Period::minutes(3),
        }
    }
}

impl Config {
    /// Every secret, with its place in the file.
    pub(super) fn secrets_mut(&mut self) -> Vec<(String, &mut Secret)> {
        let mut secrets = Vec::new();
        secrets.extend(self.webhook.token.as_mut().map(|token| ("webhook.token".into(), token)));
        secrets.extend(self.model.as_mut().and_then(|model| model.key.as_mut()).map(|key| ("model.key".into(), key)));
        for (index, host) in self.hosts.iter_mut().enumerate() {
            secrets.extend(host.ssh.as_mut().map(|ssh| (format!("hosts[{index}].ssh.key"), &mut ssh.key)));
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
        format!("http://{address}")
    }
}
