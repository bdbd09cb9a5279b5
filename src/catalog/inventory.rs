//! The hosts that stanch may touch.

use std::net::IpAddr;

use globset::{Glob, GlobMatcher};
use ipnet::IpNet;

use super::{config::Host, yaml::Document};
use crate::alert::HostName;

/// Each pattern, in order, with the index of its entry under `hosts`.
pub struct Inventory(Vec<(Pattern, usize)>);

enum Pattern {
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

    pub fn entry_for(&self, host: &HostName) -> Option<usize> {
        let matches = |pattern: &Pattern| match pattern {
            Pattern::Name(name) => name == host,
            Pattern::Glob(glob) => glob.is_match(host.as_str()),
            Pattern::Range(range) => host.ip().is_some_and(|ip: IpAddr| range.contains(&ip)),
        };
        self.0.iter().find(|(pattern, _)| matches(pattern)).map(|(_, index)| *index)
    }
}

impl Pattern {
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
