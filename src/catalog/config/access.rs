//! Who people are, what they may see, and how they reach the daemon.

use std::{collections::HashSet, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    Config,
    check::{check_http, why_unreadable},
};
use crate::{
    alert::{HostName, Kind, Target},
    catalog::{Secret, inventory::Pattern, yaml::Document},
    text,
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Person {
    pub role: Role,
    pub slack: Option<String>,
    /// What the OpenID provider says in the claim `oidc.claim`.
    pub oidc: Option<String>,
    /// Names, globs or CIDR ranges. With this or `namespaces`, the person sees nothing else.
    #[schemars(with = "Option<Vec<String>>")]
    hosts: Option<Vec<Pattern>>,
    /// Each as NAME, in every cluster, or NAME@CLUSTER.
    namespaces: Option<Vec<String>>,
}

/// Each role may do all that the ones before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    Operator,
    Approver,
    Admin,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServerTls {
    /// A PEM file with the certificate, and then its chain.
    pub certificate: PathBuf,
    /// In PEM.
    pub key: Secret,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    pub issuer: Url,
    pub client_id: String,
    pub client_secret: Option<Secret>,
    /// The claim that says who someone is. An `email` counts only if the provider has verified it.
    #[serde(default = "email")]
    pub claim: String,
}

fn email() -> String {
    "email".into()
}

impl Config {
    /// Whether they may see only some targets. Someone who is not listed may see none.
    pub fn is_confined(&self, person: &str) -> bool {
        self.people.get(person).is_none_or(|person| person.hosts.is_some() || person.namespaces.is_some())
    }

    pub fn sees(&self, person: &str, target: &Target) -> bool {
        let mut hosts = self.people.get(person).into_iter().flat_map(|person| person.hosts.iter().flatten());
        match target {
            Target::Host(host) => !self.is_confined(person) || hosts.any(|pattern| pattern.matches(host)),
            Target::Object(object) if object.kind != Kind::Node => {
                let only = self.cluster(None).ok().map(|cluster| cluster.name.as_str());
                self.sees_namespace(person, object.cluster.as_deref().or(only).unwrap_or_default(), &object.namespace)
            }
            // A node's session shows the pods of every namespace.
            Target::Object(_) | Target::None => !self.is_confined(person),
        }
    }

    pub fn sees_namespace(&self, person: &str, cluster: &str, namespace: &str) -> bool {
        let mut own = self.people.get(person).into_iter().flat_map(|person| person.namespaces.iter().flatten());
        !self.is_confined(person)
            || own.any(|own| own == namespace || own.split_once('@') == Some((namespace, cluster)))
    }

    pub fn approvers_on(&self, target: &Target, named: Option<&[String]>) -> Vec<&str> {
        self.approvers(named).into_iter().filter(|name| self.sees(name, target)).collect()
    }

    /// The person whom the OpenID provider's word stands for.
    pub fn person_by_oidc(&self, claim: &str, value: &str) -> Option<&str> {
        let is_same = |own: &str| if claim == "email" { own.eq_ignore_ascii_case(value) } else { own == value };
        self.people
            .iter()
            .find(|(_, person)| person.oidc.as_deref().is_some_and(is_same))
            .map(|(name, _)| name.as_str())
    }
}

pub(super) fn check(config: &Config, document: &mut Document) {
    if let Some((message, fix)) = config.tls.as_ref().and_then(|tls| why_unreadable(&tls.certificate)) {
        document.note("tls.certificate", message, fix);
    }
    config.public_url.iter().for_each(|url| check_http("public_url", url, document));
    if let Some(Oidc { issuer, .. }) = &config.oidc {
        let is_local = issuer.host_str().and_then(HostName::new).is_some_and(|host| host.is_loopback());
        if issuer.scheme() != "https" && !(issuer.scheme() == "http" && is_local) {
            document.note("oidc.issuer", "anyone on the way could sign in as anyone", "start it with https://");
        }
        if config.public_url.is_none() {
            document.note("oidc", "the provider must know where to send people back to", "set `public_url`");
        }
    }
    let in_clusters = config.clusters.iter().flat_map(|cluster| {
        cluster.namespaces.iter().flat_map(|name| [name.clone(), format!("{name}@{}", cluster.name)])
    });
    let (known, mut identities): (Vec<_>, _) = (in_clusters.collect(), HashSet::new());
    for (name, person) in &config.people {
        for own in person.namespaces.iter().flatten().filter(|own| !known.contains(own)) {
            let fix = text::suggest(own, known.iter().map(String::as_str));
            document.note(&format!("people.{name}.namespaces"), format!("no cluster lists the namespace `{own}`"), fix);
        }
        if let Some(identity) = person.oidc.as_ref().filter(|identity| !identities.insert(identity.to_lowercase())) {
            document.note(
                &format!("people.{name}.oidc"),
                format!("two people are {identity}"),
                "list each person once",
            );
        }
    }
}
