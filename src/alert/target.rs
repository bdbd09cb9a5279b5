//! What an alert is about.

use std::{fmt, net::IpAddr, str::FromStr};

use serde::{Deserialize, Serialize};

use super::Labels;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Target {
    Host(HostName),
}

/// A DNS name in lower case, or an IP address in its usual form. It holds nothing that a shell would act on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostName(String);

impl Target {
    /// Why there is none, otherwise.
    pub fn of(labels: &Labels) -> Result<Self, &'static str> {
        let label = |name: &str| labels.get(name).map(String::as_str);
        let name = label("alertname").unwrap_or_default();
        // These carry the labels of a real rule, but say nothing of the host that they name.
        if ["DatasourceNoData", "DatasourceError", "TestAlert", "Watchdog"].contains(&name) {
            return Err("it is about the monitoring itself, not about a host");
        }
        let job = label("job").unwrap_or_default();
        let from_node_exporter = job.replace('_', "-").contains("node-exporter");
        let about_a_node = name.starts_with("KubeNode") || name.starts_with("KubernetesNode");
        let from_a_cluster = job.contains("kube") || label("pod").or(label("exported_pod")).is_some();
        let candidates: &[&str] = if about_a_node {
            &["node"]
        } else if from_a_cluster && !from_node_exporter {
            // Its `instance` is a pod's or an exporter's address.
            return Err("it is about a Kubernetes object, and stanch works only on hosts");
        } else {
            &["exported_instance", "instance", "host", "hostname", "node"]
        };
        let address = candidates.iter().find_map(|name| label(name)).ok_or("it has no `instance` or `host` label")?;
        HostName::from_address(address)
            .map(Self::Host)
            .ok_or("its `instance` or `host` label is not a host name or address")
    }

    pub fn host(&self) -> &HostName {
        let Self::Host(host) = self;
        host
    }
}

impl HostName {
    /// Takes `name`, `name:port`, an IP address with or without a port, or a URL.
    pub fn from_address(address: &str) -> Option<Self> {
        let address = address.trim();
        let authority =
            address.split_once("://").map_or(address, |(_, rest)| rest.split(['/', '?', '#']).next().unwrap_or(rest));
        let authority = authority.rsplit_once('@').map_or(authority, |(_, host)| host);
        let without_port =
            authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map(|(host, _)| host);
        Self::new(authority).or_else(|| Self::new(without_port?))
    }

    pub fn new(name: &str) -> Option<Self> {
        let bare = name.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(name);
        if let Ok(ip) = bare.parse::<IpAddr>() {
            return Some(Self(ip.to_canonical().to_string()));
        }
        let name = name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase();
        let valid = |part: &str| {
            !part.is_empty()
                && !part.starts_with('-')
                && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
        };
        // A resolver reads `10.1` and `0x7f.1` as addresses, which a name pattern must not let through.
        let numeric = |part: &str| part.starts_with("0x") || part.bytes().all(|b| b.is_ascii_digit());
        (name.len() <= 253 && name.split('.').all(valid) && !name.split('.').all(numeric)).then_some(Self(name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn ip(&self) -> Option<IpAddr> {
        self.0.parse().ok()
    }

    pub fn is_loopback(&self) -> bool {
        self.0 == "localhost" || self.ip().is_some_and(|ip| ip.is_loopback())
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "host/{}", self.host())
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let host = text.strip_prefix("host/").and_then(HostName::new);
        host.map(Self::Host).ok_or_else(|| format!("`{text}` is not a target such as host/web-1.example.com"))
    }
}

impl TryFrom<String> for Target {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alert::labels;

    #[test]
    fn addresses_lose_their_port_and_path() {
        for (address, host) in [
            ("Web-1.Example.com.:9100", "web-1.example.com"),
            ("192.0.2.7:9100", "192.0.2.7"),
            ("[2001:DB8:0::1]:9100", "2001:db8::1"),
            ("2001:db8::1", "2001:db8::1"),
            ("https://me:pw@shop.example.com:8443/health?a=b@c", "shop.example.com"),
        ] {
            assert_eq!(HostName::from_address(address).unwrap().as_str(), host);
        }
    }

    #[test]
    fn odd_names_are_no_hosts() {
        for address in ["", "-oProxyCommand=x", "a b", "a;b", "a..b", "web:http", "10.1", "0x7f.1", "192.0.2.010"] {
            assert_eq!(HostName::from_address(address), None, "{address}");
        }
    }

    #[test]
    fn an_exporter_is_never_the_target() {
        let crash = labels(&[("job", "kube-state-metrics"), ("instance", "192.0.2.1:8080"), ("pod", "cart-0")]);
        assert!(Target::of(&crash).is_err());
        let disk = labels(&[("job", "node-exporter"), ("instance", "192.0.2.1:9100"), ("pod", "node-exporter-x")]);
        assert_eq!(Target::of(&disk).unwrap().to_string(), "host/192.0.2.1");
    }
}
