//! The name of a host, as alerts give it.

use std::{fmt, net::IpAddr};

/// A DNS name in lower case, or an IP address in its usual form. It holds nothing that a shell would act on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostName(String);

impl HostName {
    /// Takes `name`, `name:port`, an IP address with or without a port, or a URL.
    pub fn from_address(address: &str) -> Option<Self> {
        let address = address.trim();
        let authority = address.split_once("://").map_or(address, |(_, rest)| rest).split(['/', '?', '#']).next()?;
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

#[cfg(test)]
mod tests {
    use super::*;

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
}
