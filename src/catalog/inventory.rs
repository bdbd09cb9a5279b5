//! The hosts and namespaces that stanch may touch.

use std::net::IpAddr;

use globset::{Glob, GlobMatcher};
use ipnet::IpNet;

use super::{
    Catalog, Config, Place, Site,
    config::{Cluster, Host, Reader},
    yaml::Document,
};
use crate::{
    alert::{HostName, Kind, Object, Target},
    text,
};

/// Each pattern, in order, with the index of its entry under `hosts`.
pub struct Inventory(Vec<(Pattern, usize)>);

#[derive(Debug, serde::Deserialize)]
#[serde(try_from = "String")]
pub enum Pattern {
    Name(HostName),
    Glob(GlobMatcher),
    Range(IpNet),
}

impl Inventory {
    pub(super) fn compile(hosts: &[Host], document: &mut Document) -> Self {
        let mut patterns = Vec::new();
        for (index, host) in hosts.iter().enumerate() {
            let at = format!("hosts[{index}]");
            if host.local == host.ssh.is_some() && !document.is_damaged(&at) {
                document.note(
                    &at,
                    "a host is reached in exactly one way",
                    "give it either `ssh: {…}` or `local: true`",
                );
            }
            if host.patterns.is_empty() {
                document.note(&at, "`match` is empty", "list names, globs or CIDR ranges");
            }
            for (number, text) in host.patterns.iter().enumerate() {
                match Pattern::parse(text) {
                    Ok(pattern) => patterns.push((pattern, index)),
                    Err(fix) => document.note(
                        &format!("{at}.match[{number}]"),
                        format!("`{text}` is not a host name, glob or CIDR range"),
                        fix,
                    ),
                }
            }
        }
        Self(patterns)
    }

    pub(super) fn place<'a>(&self, config: &'a Config, target: &'a Target) -> Result<Place<'a>, String> {
        match target {
            Target::None => Ok(Place::Nowhere),
            Target::Host(name) => {
                let entry = self.entry_for(name).and_then(|index| config.hosts.get(index));
                Ok(Place::Host(name, entry.ok_or_else(|| format!("{name} is not under `hosts` in the config"))?))
            }
            Target::Object(object) => match config.cluster(object.cluster.as_deref())? {
                cluster if object.kind == Kind::Node || cluster.namespaces.contains(&object.namespace) => {
                    Ok(Place::Cluster(object, cluster))
                }
                cluster => {
                    Err(format!("the namespace {} is not listed for the cluster {}", object.namespace, cluster.name))
                }
            },
        }
    }

    fn entry_for(&self, host: &HostName) -> Option<usize> {
        self.0.iter().find(|(pattern, _)| pattern.matches(host)).map(|(_, index)| *index)
    }
}

impl Catalog {
    pub fn site<'a>(&'a self, target: &'a Target) -> Result<Site<'a>, String> {
        Ok(Site {
            target,
            place: self.inventory.place(&self.config, target)?,
            config: &self.config,
            policy: &self.policy,
            redactor: &self.redactor,
        })
    }

    /// Whether this is a workload that names no cluster, and whose namespace one of them lists.
    pub fn knows_in_some_cluster(&self, target: &Target) -> bool {
        let Target::Object(object @ Object { cluster: None, .. }) = target else { return false };
        object.kind != Kind::Pod
            && self.config.clusters.iter().any(|cluster| cluster.namespaces.contains(&object.namespace))
    }

    /// Of a target that has left the inventory, nothing more is shown.
    pub fn withholds(&self, target: &Target, from: Reader) -> bool {
        self.site(target).ok().is_none_or(|site| site.withholds(from))
    }
}

impl Config {
    /// With several, one is never chosen by default.
    pub fn cluster(&self, name: Option<&str>) -> Result<&Cluster, String> {
        match (name, self.clusters.as_slice()) {
            (_, []) => Err("it is about Kubernetes, and the config has no `clusters`".into()),
            (None, [only]) => Ok(only),
            (None, _) => Err(format!("there are several clusters, and no `{}` label says which", self.cluster_label)),
            (Some(name), all) => all
                .iter()
                .find(|cluster| cluster.name == name)
                .ok_or_else(|| format!("the cluster {} is not under `clusters`", text::clip(name, 80))),
        }
    }
}

impl TryFrom<String> for Pattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text)
    }
}

impl Pattern {
    pub fn matches(&self, host: &HostName) -> bool {
        match self {
            Self::Name(name) => name == host,
            Self::Glob(glob) => glob.is_match(host.as_str()),
            Self::Range(range) => host.ip().is_some_and(|ip: IpAddr| range.contains(&ip)),
        }
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        const USUAL: &str = "write it like web-1.example.com, web-*.example.com or 192.0.2.0/24, with no port";
        if let Ok(range) = text.parse() {
            Ok(Self::Range(range))
        } else if let Some(name) = HostName::new(text) {
            Ok(Self::Name(name))
        } else if !text.contains(['*', '?', '[', '{']) || text.contains(['/', ':', ' ']) {
            Err(USUAL)
        } else if text.starts_with(|c: char| c.is_ascii_digit()) && !text.contains(char::is_alphabetic) {
            // `192.0.2.*` would also take in `192.0.2.example.org`.
            Err("write a range of addresses in CIDR form, like 192.0.2.0/24")
        } else {
            Glob::new(&text.to_lowercase()).map(|glob| Self::Glob(glob.compile_matcher())).map_err(|_| USUAL)
        }
    }
}
