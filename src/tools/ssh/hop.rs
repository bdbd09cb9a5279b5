//! The way to a host: where to connect, and as whom.

use std::{
    fmt,
    hash::{Hash, Hasher},
    path::PathBuf,
};

use crate::{
    alert::HostName,
    catalog::config::{Credential, Host, Identity, Ssh},
    tools::Purpose,
};

#[derive(PartialEq, Eq, Hash)]
pub struct Route {
    pub jump: Option<Hop>,
    pub end: Hop,
}

/// One SSH connection.
#[derive(Clone, PartialEq)]
pub struct Hop {
    pub role: Role,
    pub address: HostName,
    pub port: u16,
    pub user: String,
    pub credential: Credential,
    pub known_hosts: Vec<PathBuf>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Role {
    Jump,
    Target { name: HostName, behind: Option<HostName> },
}

pub fn user(ssh: &Ssh, purpose: Purpose) -> &str {
    reader(ssh, purpose).map_or(&ssh.user, |reader| &reader.user)
}

fn reader(ssh: &Ssh, purpose: Purpose) -> Option<&Identity> {
    ssh.reads.as_ref().filter(|_| purpose == Purpose::Read)
}

impl Route {
    /// The error says what to do.
    pub fn new(name: &HostName, host: &Host, ssh: &Ssh, purpose: Purpose) -> Result<Self, String> {
        let address = host.address_of(name).ok_or_else(|| {
            format!(
                "{name} makes no host name in the `address` pattern of its entry, so stanch did not connect. \
                 Give it an entry of its own under `hosts`."
            )
        })?;
        let hop = |role, address, port, user: &str, credential: Option<Credential>| {
            let credential = credential.ok_or_else(|| format!("The entry for {name} needs a `key` or an `agent`."))?;
            Ok::<_, String>(Hop {
                role,
                address,
                port,
                user: user.into(),
                credential,
                known_hosts: ssh.known_hosts.clone(),
            })
        };
        let jump = ssh.jump.as_ref().map(|jump| {
            let credential = jump.credential().chosen().or_else(|| ssh.credential().chosen());
            hop(Role::Jump, jump.host.clone(), jump.port.get(), jump.user.as_ref().unwrap_or(&ssh.user), credential)
        });
        let role = Role::Target { name: name.clone(), behind: ssh.jump.as_ref().map(|jump| jump.host.clone()) };
        let credential = reader(ssh, purpose).map_or(ssh.credential(), Identity::credential).chosen();
        Ok(Self { jump: jump.transpose()?, end: hop(role, address, ssh.port.get(), user(ssh, purpose), credential)? })
    }
}

impl Hop {
    pub fn behind(&self) -> Option<&HostName> {
        match &self.role {
            Role::Target { behind, .. } => behind.as_ref(),
            Role::Jump => None,
        }
    }
}

impl Eq for Hop {}

/// By hand, since a secret can be compared but not hashed.
impl Hash for Hop {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.role, &self.address, self.port, &self.user).hash(state);
    }
}

impl fmt::Display for Hop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.role {
            Role::Jump => write!(f, "the jump host {}", self.address),
            Role::Target { name, .. } if *name == self.address => write!(f, "{name}"),
            Role::Target { name, .. } => write!(f, "{name} at {}", self.address),
        }
    }
}
