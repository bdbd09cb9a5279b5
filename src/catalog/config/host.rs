//! An entry under `hosts`: which hosts it covers, where they answer, and how stanch signs in there.

use std::{
    num::NonZeroU16,
    path::{Path, PathBuf},
};

use russh::keys::{Certificate, PrivateKey};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::Reader;
use crate::{
    alert::HostName,
    catalog::{
        Secret,
        yaml::{OneOrMany, one_or_many},
    },
};

pub const SSH_PORT: NonZeroU16 = NonZeroU16::new(22).expect("22 is not 0");

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Host {
    /// Names, globs or CIDR ranges, as alerts name the hosts.
    #[serde(rename = "match", deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub patterns: Vec<String>,
    /// Where SSH connects instead of the alert's name: an address, a name, or a pattern like "{name}.example.com".
    #[schemars(with = "Option<String>")]
    pub address: Option<Address>,
    /// How to sign in.
    pub ssh: Option<Ssh>,
    /// Run commands on stanch's own machine, without SSH.
    #[serde(default)]
    pub local: bool,
    /// Run changes through `sudo -n`.
    #[serde(default)]
    pub sudo: bool,
    /// Who must not see this host's output.
    #[serde(default)]
    pub withhold: Vec<Reader>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum Address {
    Fixed(HostName),
    AroundName { before: String, after: String },
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ssh {
    /// The account on the host.
    pub user: String,
    /// Where the host's sshd listens.
    #[serde(default = "ssh_port")]
    pub port: NonZeroU16,
    /// A private key with no passphrase. Give this or `agent`.
    pub key: Option<Secret>,
    /// The file with the OpenSSH certificate of `key`. It is read at each new connection.
    pub certificate: Option<PathBuf>,
    /// The socket of an SSH agent: a path, or `{env: SSH_AUTH_SOCK}`. Give this or `key`.
    pub agent: Option<Agent>,
    /// One or more files of host keys and certificate authorities, in OpenSSH's format.
    #[serde(deserialize_with = "paths")]
    #[schemars(with = "OneOrMany")]
    pub known_hosts: Vec<PathBuf>,
    /// An unprivileged account for reads, so that the host enforces the line too.
    pub reads: Option<Identity>,
    /// A host to connect through, as with OpenSSH's ProxyJump.
    pub jump: Option<Jump>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    /// The account on the host.
    pub user: String,
    /// A private key with no passphrase. Give this or `agent`.
    pub key: Option<Secret>,
    /// The file with the OpenSSH certificate of `key`. It is read at each new connection.
    pub certificate: Option<PathBuf>,
    /// The socket of an SSH agent: a path, or `{env: SSH_AUTH_SOCK}`. Give this or `key`.
    pub agent: Option<Agent>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Jump {
    /// Its name or address. Its host key must be in `ssh.known_hosts` too.
    #[serde(deserialize_with = "host_name")]
    #[schemars(with = "String")]
    pub host: HostName,
    /// Where its sshd listens.
    #[serde(default = "ssh_port")]
    pub port: NonZeroU16,
    /// The account there, if it is not `ssh.user`.
    pub user: Option<String>,
    /// A private key with no passphrase. With neither this nor `agent`, the identity of `ssh` is used.
    pub key: Option<Secret>,
    /// The file with the OpenSSH certificate of `key`. It is read at each new connection.
    pub certificate: Option<PathBuf>,
    /// The socket of an SSH agent: a path, or `{env: SSH_AUTH_SOCK}`.
    pub agent: Option<Agent>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "write the path of the agent's socket, or `{env: SSH_AUTH_SOCK}`")]
pub enum Agent {
    Socket(PathBuf),
    Env {
        /// The variable that holds the socket's path.
        env: String,
    },
}

/// What proves to a host who stanch is.
#[derive(Clone, Debug, PartialEq)]
pub enum Credential {
    Key { key: Secret, certificate: Option<PathBuf> },
    Agent(Agent),
}

/// The keys that `ssh`, `ssh.reads` and `ssh.jump` have in common. serde cannot flatten them and still name a typo.
#[derive(Clone, Copy)]
pub struct WrittenCredential<'a> {
    pub(super) key: &'a Option<Secret>,
    pub(super) certificate: &'a Option<PathBuf>,
    pub(super) agent: &'a Option<Agent>,
}

fn ssh_port() -> NonZeroU16 {
    SSH_PORT
}

fn paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    Ok(one_or_many::<_, Vec<String>>(deserializer)?.into_iter().map(PathBuf::from).collect())
}

fn host_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HostName, D::Error> {
    HostName::new(&String::deserialize(deserializer)?)
        .ok_or_else(|| de::Error::custom("write one name or address; `user` and `port` are keys of their own"))
}

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const USUAL: &str = r#"write it like 192.0.2.7 or "{name}.internal.example.com"; the port goes in `ssh.port`"#;
        let Some((before, after)) = text.split_once("{name}") else {
            return HostName::new(&text).map(Self::Fixed).ok_or(USUAL);
        };
        HostName::new(&format!("{before}name{after}")).ok_or(USUAL)?;
        // With `{name}example.com`, the alert would choose the domain.
        if after.is_empty() || (after.starts_with(['.', '-']) && after.contains('.')) {
            Ok(Self::AroundName { before: before.into(), after: after.into() })
        } else {
            Err(r#"follow `{name}` with a domain, as in "{name}.example.com" or "{name}-admin.example.com""#)
        }
    }
}

impl Address {
    /// A pattern takes a name and gives a name: an IP address in one would spell a host that nobody listed.
    fn of(&self, name: &HostName) -> Option<HostName> {
        match self {
            Self::Fixed(address) => Some(address.clone()),
            Self::AroundName { .. } if name.ip().is_some() => None,
            Self::AroundName { before, after } => HostName::new(&format!("{before}{name}{after}")),
        }
    }
}

impl Agent {
    /// `None` if its variable is not set.
    pub fn socket(&self) -> Option<PathBuf> {
        match self {
            Self::Socket(path) => Some(path.clone()),
            Self::Env { env } => std::env::var_os(env).filter(|path| !path.is_empty()).map(PathBuf::from),
        }
    }
}

impl Ssh {
    pub fn credential(&self) -> WrittenCredential<'_> {
        WrittenCredential { key: &self.key, certificate: &self.certificate, agent: &self.agent }
    }
}

impl Identity {
    pub fn credential(&self) -> WrittenCredential<'_> {
        WrittenCredential { key: &self.key, certificate: &self.certificate, agent: &self.agent }
    }
}

impl Jump {
    pub fn credential(&self) -> WrittenCredential<'_> {
        WrittenCredential { key: &self.key, certificate: &self.certificate, agent: &self.agent }
    }
}

impl Host {
    /// Where to connect for the host that an alert calls `name`. `None` if the name does not fit the pattern.
    pub fn address_of(&self, name: &HostName) -> Option<HostName> {
        self.address.as_ref().map_or_else(|| Some(name.clone()), |address| address.of(name))
    }

    /// Each with its place in the entry.
    pub(super) fn secrets_mut(&mut self) -> Vec<(&'static str, &mut Secret)> {
        let Some(ssh) = &mut self.ssh else { return Vec::new() };
        let keys = [
            ("ssh.key", ssh.key.as_mut()),
            ("ssh.reads.key", ssh.reads.as_mut().and_then(|reads| reads.key.as_mut())),
            ("ssh.jump.key", ssh.jump.as_mut().and_then(|jump| jump.key.as_mut())),
        ];
        keys.into_iter().filter_map(|(at, key)| Some((at, key?))).collect()
    }

    /// Makes its relative paths start at `folder`.
    pub(in crate::catalog) fn anchor(&mut self, folder: &Path) {
        let Some(ssh) = &mut self.ssh else { return };
        let reads = ssh.reads.as_mut().map(|reads| (&mut reads.certificate, &mut reads.agent));
        let jump = ssh.jump.as_mut().map(|jump| (&mut jump.certificate, &mut jump.agent));
        let mut paths: Vec<_> = ssh.known_hosts.iter_mut().collect();
        for (certificate, agent) in [(&mut ssh.certificate, &mut ssh.agent)].into_iter().chain(reads).chain(jump) {
            paths.extend(certificate);
            if let Some(Agent::Socket(socket)) = agent {
                paths.push(socket);
            }
        }
        paths.into_iter().for_each(|path| *path = folder.join(&*path));
    }
}

/// Why a file is not the user certificate of a key.
#[derive(Debug, thiserror::Error)]
pub enum CertificateFault {
    #[error("cannot be read: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error("is not an OpenSSH certificate")]
    Malformed,
    #[error("is a host's certificate, not a user's")]
    ForAHost,
    #[error("is for another key")]
    ForAnotherKey,
}

/// `read` is the outcome of reading the certificate's file.
pub fn certificate_of(key: &PrivateKey, read: std::io::Result<String>) -> Result<Certificate, CertificateFault> {
    let certificate = Certificate::from_openssh(read?.trim_start_matches('\u{feff}').trim())
        .map_err(|_| CertificateFault::Malformed)?;
    if certificate.cert_type().is_host() {
        Err(CertificateFault::ForAHost)
    } else if certificate.public_key() != key.public_key().key_data() {
        Err(CertificateFault::ForAnotherKey)
    } else {
        Ok(certificate)
    }
}

impl WrittenCredential<'_> {
    /// `None` if it has neither a key nor an agent.
    pub fn chosen(self) -> Option<Credential> {
        let key = self.key.clone().map(|key| Credential::Key { key, certificate: self.certificate.clone() });
        key.or_else(|| self.agent.clone().map(Credential::Agent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mapped(address: &str, name: &str) -> Option<String> {
        let address = Address::try_from(address.to_owned()).unwrap();
        address.of(&HostName::new(name).unwrap()).map(|address| address.to_string())
    }

    #[test]
    fn a_name_is_mapped_and_an_ip_address_fits_no_pattern() {
        assert_eq!(mapped("[2001:DB8::7]", "192.0.2.1").unwrap(), "2001:db8::7");
        assert_eq!(mapped("{name}.Example.com", "web-1").unwrap(), "web-1.example.com");
        assert_eq!(mapped("a-{name}-b.example.com", "web-1").unwrap(), "a-web-1-b.example.com");
        for name in ["192.0.2.1", "2001:db8::1", "::ffff:192.0.2.1", &"a".repeat(250)] {
            assert_eq!(mapped("{name}.example.com", name), None, "{name}");
        }
        assert_eq!(mapped("1{name}", "92.0.2.1"), None);
        assert_eq!(mapped("0{name}.1", "x7f"), None);
    }

    #[test]
    fn a_pattern_cannot_leave_the_domain_or_a_number_to_the_alert() {
        for address in
            ["{name}example.com", "{name}-admin", "2001:db8::{name}", "{name}.{name}", "{host}.a", "a:22", ""]
        {
            assert!(Address::try_from(address.to_owned()).is_err(), "{address}");
        }
    }
}
