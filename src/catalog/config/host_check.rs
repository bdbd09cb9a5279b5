//! The mistakes in an entry under `hosts`.

use std::{fs, path::PathBuf};

use ipnet::IpNet;
use russh::keys::decode_secret_key;

use super::{Address, Agent, Host, Ssh, WrittenCredential, certificate_of};
use crate::{
    alert::HostName,
    catalog::{Secret, yaml::Document},
};

impl WrittenCredential<'_> {
    /// An agent that is down and a certificate that has expired mend themselves, so neither stops the daemon's start.
    fn check(self, at: &str, document: &mut Document) {
        if self.key.is_some() && self.agent.is_some() {
            document.note(&format!("{at}.agent"), "there is both a `key` and an `agent`", "keep one of them");
        }
        if let Some(agent @ Agent::Env { env }) = self.agent
            && agent.socket().is_none()
        {
            let fix = format!("export {env}, or write the path of the agent's socket");
            document.note(&format!("{at}.agent"), format!("the variable {env} is not set"), fix);
        }
        if self.certificate.is_some() && self.key.is_none() && !document.is_damaged(at) {
            let fix = "put its `key` beside it; an agent gets its certificates from `ssh-add`";
            document.note(&format!("{at}.certificate"), "this certificate has no `key`", fix);
        }
        // A key that could not be fetched is empty, and has been reported.
        let Some(key) = self.key.as_ref().map(Secret::expose).filter(|key| !key.is_empty()) else { return };
        match (decode_secret_key(key, None), self.certificate) {
            (Err(error), _) => document.note(
                &format!("{at}.key"),
                format!("this is not a usable SSH key: {error}"),
                "write `{file: PATH}`, naming a private key with no passphrase, or use an `agent`",
            ),
            (Ok(key), Some(file)) => {
                if let Err(fault) = certificate_of(&key, fs::read_to_string(file)) {
                    let fix = "name the `-cert.pub` file that `ssh-keygen -s` made for this `key`";
                    document.note(&format!("{at}.certificate"), format!("{} {fault}", file.display()), fix);
                }
            }
            (Ok(_), None) => {}
        }
    }
}

pub(super) fn check(hosts: &[Host], document: &mut Document) {
    for (index, host) in hosts.iter().enumerate() {
        check_address(host, &format!("hosts[{index}]"), document);
        if let Some(ssh) = &host.ssh {
            check_credentials(ssh, &format!("hosts[{index}].ssh"), document);
            check_known_hosts(&ssh.known_hosts, &format!("hosts[{index}].ssh.known_hosts"), document);
        }
    }
}

fn check_address(host: &Host, at: &str, document: &mut Document) {
    let Some(address) = &host.address else { return };
    if host.local {
        document.note(&format!("{at}.address"), "a `local` host has no address", "remove `address`, or use `ssh`");
    }
    if matches!(address, Address::AroundName { .. }) {
        let numeric = |text: &str| text.parse::<IpNet>().is_ok() || HostName::new(text).and_then(|n| n.ip()).is_some();
        for (number, text) in host.patterns.iter().enumerate().filter(|(_, text)| numeric(text)) {
            document.note(
                &format!("{at}.match[{number}]"),
                format!("`{text}` is no name, so it cannot stand for `{{name}}` in `address`"),
                "move it to an entry of its own",
            );
        }
    }
}

fn check_credentials(ssh: &Ssh, at: &str, document: &mut Document) {
    let reads = ssh.reads.as_ref().map(|reads| (format!("{at}.reads"), reads.credential()));
    for (at, credential) in [(at.to_owned(), ssh.credential())].into_iter().chain(reads) {
        if credential.chosen().is_none() && !document.is_damaged(&at) {
            let fix = "add `key: {file: PATH}`, or `agent: {env: SSH_AUTH_SOCK}`";
            document.note(&at, "there is nothing to sign in with", fix);
        }
        credential.check(&at, document);
    }
    if let Some(jump) = &ssh.jump {
        jump.credential().check(&format!("{at}.jump"), document);
    }
}

fn check_known_hosts(files: &[PathBuf], at: &str, document: &mut Document) {
    if files.is_empty() {
        document.note(at, "`known_hosts` is empty", "name a file of host keys");
    }
    for (number, file) in files.iter().enumerate() {
        if let Err(error) = fs::read(file) {
            let file = file.display();
            let fix = format!("make it with `ssh-keyscan HOST >> {file}`, and compare the fingerprints");
            document.note(&format!("{at}[{number}]"), format!("cannot read {file}: {error}"), fix);
        }
    }
}
