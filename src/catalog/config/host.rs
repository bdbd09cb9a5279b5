//! An entry under `hosts`: which hosts it covers, and how stanch signs in there.

use std::{
    fs,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::Deserialize;

use super::Reader;
use crate::catalog::{
    Secret,
    yaml::{Document, OneOrMany, one_or_many},
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Host {
    #[serde(rename = "match", deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub patterns: Vec<String>,
    pub ssh: Option<Ssh>,
    #[serde(default)]
    pub local: bool,
    #[serde(default)]
    pub sudo: bool,
    /// Who must not see this host's output.
    #[serde(default)]
    pub withhold: Vec<Reader>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ssh {
    pub user: String,
    #[serde(default = "ssh_port")]
    pub port: u16,
    pub key: Secret,
    pub known_hosts: PathBuf,
    /// An unprivileged account for reads, so that the host enforces the line too.
    pub reads: Option<Identity>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    pub user: String,
    pub key: Secret,
}

fn ssh_port() -> u16 {
    22
}

impl Host {
    /// Each with its place in the entry.
    pub(super) fn secrets_mut(&mut self) -> Vec<(&'static str, &mut Secret)> {
        let Some(ssh) = &mut self.ssh else { return Vec::new() };
        let reader = ssh.reads.as_mut().map(|reads| ("ssh.reads.key", &mut reads.key));
        [("ssh.key", &mut ssh.key)].into_iter().chain(reader).collect()
    }

    /// Makes its relative paths start at `folder`.
    pub(in crate::catalog) fn anchor(&mut self, folder: &Path) {
        if let Some(ssh) = &mut self.ssh {
            ssh.known_hosts = folder.join(&ssh.known_hosts);
        }
    }
}

pub(super) fn check(hosts: &[Host], document: &mut Document) {
    for (index, ssh) in hosts.iter().enumerate().filter_map(|(index, host)| Some((index, host.ssh.as_ref()?))) {
        for (name, key) in
            [("key", &ssh.key)].into_iter().chain(ssh.reads.as_ref().map(|reads| ("reads.key", &reads.key)))
        {
            if let (false, Err(error)) = (key.expose().is_empty(), russh::keys::decode_secret_key(key.expose(), None)) {
                let fix = "write `{file: PATH}`, naming a private key with no passphrase";
                document.note(
                    &format!("hosts[{index}].ssh.{name}"),
                    format!("this is not a usable SSH key: {error}"),
                    fix,
                );
            }
        }
        if let Err(error) = fs::File::open(&ssh.known_hosts) {
            let fix = format!(
                "make it with `ssh-keyscan HOST >> {}`, and compare the fingerprints",
                ssh.known_hosts.display()
            );
            document.note(
                &format!("hosts[{index}].ssh.known_hosts"),
                format!("cannot read {}: {error}", ssh.known_hosts.display()),
                fix,
            );
        }
    }
}
