//! The keys that a `known_hosts` file gives for one host.

use aws_lc_rs::hmac;
use globset::Glob;
use russh::keys::{
    PublicKey,
    ssh_key::known_hosts::{Entry, HostPatterns, Marker},
};

/// `name` is the host as OpenSSH writes it: `web-1`, or `[web-1]:2222`.
pub fn trusted_keys(file: &str, name: &str) -> Vec<PublicKey> {
    // As in OpenSSH, a line that cannot be read is passed over.
    let lines =
        file.trim_start_matches('\u{feff}').lines().map(crate::text::one_line).filter(|line| !line.starts_with('#'));
    let entries: Vec<Entry> = lines
        .filter_map(|line| line.parse().ok())
        .filter(|entry: &Entry| covers(entry.host_patterns(), name))
        .collect();
    let revoked = |key: &PublicKey| {
        entries
            .iter()
            .any(|entry| entry.marker() == Some(&Marker::Revoked) && entry.public_key().key_data() == key.key_data())
    };
    entries
        .iter()
        .filter(|entry| entry.marker().is_none())
        .map(Entry::public_key)
        .filter(|key| !revoked(key))
        .cloned()
        .collect()
}

fn covers(patterns: &HostPatterns, name: &str) -> bool {
    let matches = |pattern: &str| {
        let pattern = pattern.to_lowercase();
        // Only `*` and `?` are wildcards here.
        let glob = || Glob::new(&globset::escape(&pattern).replace("[*]", "*").replace("[?]", "?"));
        pattern == name
            || (pattern.contains(['*', '?']) && glob().is_ok_and(|glob| glob.compile_matcher().is_match(name)))
    };
    match patterns {
        HostPatterns::HashedName { salt, hash } => {
            hmac::verify(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt), name.as_bytes(), hash).is_ok()
        }
        HostPatterns::Patterns(patterns) => {
            patterns.iter().any(|pattern| matches(pattern))
                && !patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(matches)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAICnoBpPcE0Z7wbDYK+omV86SBumNhU3a8VtrTAetfgvk";

    #[test]
    fn names_wildcards_and_hashes_match() {
        for (hosts, name, trusted) in [
            ("db,Web-1", "web-1", true),
            ("web-1", "[web-1]:2222", false),
            ("[web-*]:2222", "[web-1]:2222", true),
            ("web-*,!web-1", "web-1", false),
            ("|1|IJx/8qKq30Zcqr927VHAJ0PAzOE=|WbKQyQWnTAINAyJuxIGXyrMXc2U=", "web-1", true),
            ("|1|IJx/8qKq30Zcqr927VHAJ0PAzOE=|WbKQyQWnTAINAyJuxIGXyrMXc2U=", "web-2", false),
            ("@cert-authority web-1", "web-1", false),
        ] {
            let file = format!("\u{feff}# keys\r\n\r\nbroken line\r\n{hosts}\t {KEY} a comment\r\n");
            assert_eq!(trusted_keys(&file, name).len(), usize::from(trusted), "{hosts} {name}");
        }
    }

    #[test]
    fn a_revoked_key_is_not_trusted() {
        assert_eq!(trusted_keys(&format!("web-1 {KEY}\n@revoked * {KEY}\n"), "web-1"), []);
    }
}
