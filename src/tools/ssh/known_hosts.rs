//! What `known_hosts` files say of one host, and whether that vouches for the key that it shows.

use aws_lc_rs::hmac;
use jiff::Timestamp;
use regex::Regex;
use russh::{
    Preferred,
    keys::{
        Algorithm, Certificate, HashAlg, PublicKey, PublicKeyOrCertificate,
        ssh_key::{
            Fingerprint,
            known_hosts::{HostPatterns, Marker},
            public::KeyData,
        },
    },
};

use super::validity::{self, Lapse};
use crate::{alert::HostName, catalog::config::SSH_PORT, text};

const RSA_WITH_SHA1: Algorithm = Algorithm::Rsa { hash: None };

pub struct KnownHost {
    address: HostName,
    /// `web-1` on port 22, and `[web-1]:2222` on another.
    name: String,
    keys: Vec<KeyData>,
    /// Listed for the address with no port. They count only where `keys` is empty.
    portless_keys: Vec<KeyData>,
    authorities: Vec<KeyData>,
    revoked: Vec<KeyData>,
}

#[derive(Debug)]
pub enum Distrust {
    Unknown,
    Changed(Fingerprint),
    Revoked(Fingerprint),
    AuthorityRevoked(Fingerprint),
    Certificate(Flaw),
}

/// Why a host's certificate does not vouch for it.
#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("it shows no certificate")]
    Absent,
    #[error("its certificate is signed by an authority that is not listed for it ({0})")]
    UnknownAuthority(Fingerprint),
    #[error("the signature on its certificate is wrong")]
    BadSignature,
    #[error("its certificate is signed with SHA-1")]
    WeakSignature,
    #[error("it shows a user's certificate, not a host's")]
    ForAUser,
    #[error("its certificate {0}")]
    Lapsed(Lapse),
    #[error("its certificate is for other names ({0})")]
    OtherNames(String),
    #[error("its certificate has the critical option {0}")]
    CriticalOption(String),
}

/// The host as `known_hosts` writes it.
pub fn name_on_file(address: &HostName, port: u16) -> String {
    if port == SSH_PORT.get() { address.to_string() } else { format!("[{address}]:{port}") }
}

/// The first name of each line that has a host's own key. The others are the same host again.
pub fn names_on_file(file: &str) -> impl Iterator<Item = &str> {
    let first_names =
        file.lines().filter_map(|line| line.trim_start_matches('\u{feff}').trim().split([' ', '\t', ',']).next());
    let named = first_names.filter(|name| !name.starts_with(['#', '@', '|']));
    named.map(|name| name.strip_prefix('[').and_then(|rest| rest.split_once("]:")).map_or(name, |(host, _)| host))
}

impl KnownHost {
    pub fn new(address: HostName, port: u16) -> Self {
        let name = name_on_file(&address, port);
        Self { address, name, keys: vec![], portless_keys: vec![], authorities: vec![], revoked: vec![] }
    }

    /// As in OpenSSH, a line that cannot be read is passed over.
    pub fn read(&mut self, file: &str) {
        for line in file.lines() {
            self.read_line(line.trim_start_matches('\u{feff}'));
        }
    }

    fn read_line(&mut self, line: &str) -> Option<()> {
        let mut fields = line.split_ascii_whitespace();
        let (marker, patterns) = match fields.next().filter(|first| !first.starts_with('#'))? {
            marker if marker.starts_with('@') => (Some(marker.parse().ok()?), fields.next()?),
            patterns => (None, patterns),
        };
        let patterns = patterns.parse().ok()?;
        let exact = covers(&patterns, &self.name);
        if !exact && !covers(&patterns, self.address.as_str()) {
            return None;
        }
        let written = format!("{} {}", fields.next()?, fields.next()?);
        let key = match Certificate::from_openssh(&written) {
            // To revoke a certificate is to revoke its key.
            Ok(certificate) => (marker == Some(Marker::Revoked)).then(|| certificate.public_key().clone())?,
            Err(_) => PublicKey::from_openssh(&written).ok()?.into(),
        };
        match marker {
            Some(Marker::Revoked) => self.revoked.push(key),
            Some(Marker::CertAuthority) => self.authorities.push(key),
            None if exact => self.keys.push(key),
            None => self.portless_keys.push(key),
        }
        Some(())
    }

    pub fn is_empty(&self) -> bool {
        self.plain_keys().is_empty() && self.authorities.is_empty() && self.revoked.is_empty()
    }

    fn plain_keys(&self) -> &[KeyData] {
        if self.keys.is_empty() { &self.portless_keys } else { &self.keys }
    }

    /// A server has keys of several types and shows one, so ask first for a type that can be trusted.
    pub fn choose_algorithms(&self, preferred: &mut Preferred) {
        let on_file = |offered: &Algorithm| {
            self.plain_keys()
                .iter()
                .filter(|key| !self.revoked.contains(key))
                .any(|key| key.algorithm() == *offered || (key.algorithm().is_rsa() && offered.clone().is_rsa()))
        };
        preferred.key.to_mut().sort_by_key(|offered| !on_file(offered));
        // Without an authority to trust, a certificate can still show that its authority is revoked.
        let telling = |offered: &&Algorithm| {
            **offered != RSA_WITH_SHA1
                && (!self.authorities.is_empty() || (!self.revoked.is_empty() && on_file(offered)))
        };
        preferred.host_key_certificates = preferred.key.iter().filter(telling).cloned().collect();
    }

    /// A certificate that does not hold counts as the plain key inside it.
    pub fn judge(&self, offered: &PublicKeyOrCertificate, now: Timestamp) -> Result<(), Distrust> {
        let key = KeyData::from(offered.public_key());
        if self.revoked.contains(&key) {
            return Err(Distrust::Revoked(key.fingerprint(HashAlg::Sha256)));
        }
        let authority = offered.certificate().map(Certificate::signature_key);
        if let Some(authority) = authority.filter(|authority| self.revoked.contains(authority)) {
            return Err(Distrust::AuthorityRevoked(authority.fingerprint(HashAlg::Sha256)));
        }
        match offered.certificate().ok_or(Flaw::Absent).and_then(|certificate| self.examine(certificate, now)) {
            Ok(()) => Ok(()),
            Err(_) if self.plain_keys().contains(&key) => Ok(()),
            Err(Flaw::Absent | Flaw::UnknownAuthority(_)) if !self.plain_keys().is_empty() => {
                Err(Distrust::Changed(key.fingerprint(HashAlg::Sha256)))
            }
            Err(_) if self.authorities.is_empty() => Err(Distrust::Unknown),
            Err(flaw) => Err(Distrust::Certificate(flaw)),
        }
    }

    fn examine(&self, certificate: &Certificate, now: Timestamp) -> Result<(), Flaw> {
        let (authority, names) = (certificate.signature_key(), certificate.valid_principals());
        let quoted = |words: &str| text::visible(&text::clip(words, 200)).into_owned();
        if !self.authorities.contains(authority) {
            return Err(Flaw::UnknownAuthority(authority.fingerprint(HashAlg::Sha256)));
        }
        if certificate.signature().algorithm() == RSA_WITH_SHA1 {
            return Err(Flaw::WeakSignature);
        }
        certificate.verify_signature().map_err(|_| Flaw::BadSignature)?;
        if !certificate.cert_type().is_host() {
            return Err(Flaw::ForAUser);
        }
        validity::in_force(certificate, now).map_err(Flaw::Lapsed)?;
        // One that lists no names is for any host.
        if !names.is_empty() && !names.iter().any(|name| name == self.address.as_str()) {
            return Err(Flaw::OtherNames(quoted(&names.join(", "))));
        }
        // None is defined for hosts, so each is unknown.
        certificate.critical_options().keys().next().map_or(Ok(()), |option| Err(Flaw::CriticalOption(quoted(option))))
    }
}

fn covers(patterns: &HostPatterns, name: &str) -> bool {
    match patterns {
        HostPatterns::HashedName { salt, hash } => {
            hmac::verify(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt), name.as_bytes(), hash).is_ok()
        }
        HostPatterns::Patterns(patterns) => {
            patterns.iter().any(|pattern| matches(pattern, name))
                && !patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(|not| matches(not, name))
        }
    }
}

/// Only `*` and `?` are wildcards here.
fn matches(pattern: &str, name: &str) -> bool {
    if !pattern.contains(['*', '?']) {
        return pattern.eq_ignore_ascii_case(name);
    }
    let pattern = regex::escape(&pattern.to_ascii_lowercase()).replace(r"\*", ".*").replace(r"\?", ".");
    Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(name))
}

#[cfg(test)]
mod tests {
    use russh::keys::{
        PrivateKey,
        ssh_key::{
            certificate::{Builder, CertType},
            private::Ed25519Keypair,
        },
    };

    use super::*;

    fn key(seed: u8) -> PrivateKey {
        Ed25519Keypair::from_seed(&[seed; 32]).into()
    }

    fn judged(file: &str, port: u16, offered: impl Into<PublicKeyOrCertificate>) -> Result<(), Distrust> {
        let mut known = KnownHost::new(HostName::new("web-1").unwrap(), port);
        known.read(file);
        known.judge(&offered.into(), Timestamp::from_second(150).unwrap())
    }

    #[test]
    fn names_wildcards_and_hashes_match() {
        let key = key(1).public_key().clone();
        for (hosts, port, trusted) in [
            ("db,Web-1", 22, true),
            ("web-1", 2222, true),
            ("[web-1]:2222", 22, false),
            ("[web-*]:2222", 2222, true),
            ("web-[0-9]*", 22, false),
            ("web-*,!web-1", 22, false),
            ("|1|IJx/8qKq30Zcqr927VHAJ0PAzOE=|WbKQyQWnTAINAyJuxIGXyrMXc2U=", 22, true),
            ("|1|JJx/8qKq30Zcqr927VHAJ0PAzOE=|WbKQyQWnTAINAyJuxIGXyrMXc2U=", 22, false),
            ("@cert-authority web-1", 22, false),
        ] {
            let file = format!("\u{feff}# keys\r\n\r\nbroken line\r\n{hosts}\t {} a comment\r\n", key.to_string());
            assert_eq!(judged(&file, port, key.clone()).is_ok(), trusted, "{hosts} {port}");
        }
    }

    /// sshd loads no certificate with a wrong signature, and russh stops a user's before it gets here.
    #[test]
    fn a_certificate_that_was_altered_or_is_a_users_does_not_hold() {
        let signed = |kind| {
            let mut builder = Builder::new([0; 16], key(1).public_key().clone(), 100, 200).unwrap();
            builder.cert_type(kind).unwrap().valid_principal("web-1").unwrap();
            builder.sign(&key(2)).unwrap()
        };
        let file = format!("@cert-authority * {}", key(2).public_key().to_string());
        assert!(judged(&file, 22, signed(CertType::Host)).is_ok());
        assert!(matches!(judged(&file, 22, signed(CertType::User)), Err(Distrust::Certificate(Flaw::ForAUser))));

        let mut bytes = signed(CertType::Host).to_bytes().unwrap();
        let nonce = bytes.windows(16).position(|window| window == [0; 16]).unwrap();
        bytes[nonce] = 1;
        let altered = Certificate::from_bytes(&bytes).unwrap();
        assert!(matches!(judged(&file, 22, altered), Err(Distrust::Certificate(Flaw::BadSignature))));
    }
}
