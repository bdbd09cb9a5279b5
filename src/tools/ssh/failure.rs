//! Each way of not getting in, and what the operator can do about it.

use std::{io, path::PathBuf};

use tokio::time::error::Elapsed;

use super::{
    CONNECT_TIMEOUT,
    hop::Hop,
    known_hosts::{Distrust, Flaw, name_on_file},
    validity::Lapse,
};
use crate::{
    alert::HostName,
    catalog::config::{CertificateFault, Credential},
    text,
};

#[derive(Debug)]
pub enum Failure {
    /// With the cause.
    Unreachable(String),
    /// With the advice for the jump host.
    AtJump(String),
    NoForwarding(HostName, u16),
    KnownHostsUnreadable(PathBuf, io::Error),
    Distrusted(Distrust),
    KeyUnusable(russh::keys::Error),
    KeyRefused,
    CertificateUnusable(PathBuf, CertificateFault),
    CertificateLapsed(PathBuf, Lapse),
    CertificateRefused,
    /// With its socket.
    Agent(PathBuf, AgentFault),
    SecondFactor,
    SlowSignIn,
    NoSession,
}

#[derive(Debug)]
pub enum AgentFault {
    Down(russh::keys::Error),
    Silent,
    Empty,
    WillNotSign,
    Lapsed(Lapse),
    Refused { held: usize },
    TooMany { tried: usize, held: usize },
}

impl From<russh::Error> for Failure {
    fn from(error: russh::Error) -> Self {
        match error {
            // russh raises it by itself only for this.
            russh::Error::UnknownKey => Self::Distrusted(Distrust::Certificate(Flaw::ForAUser)),
            error => Self::Unreachable(error.to_string()),
        }
    }
}

impl From<Elapsed> for Failure {
    fn from(_: Elapsed) -> Self {
        Self::Unreachable(format!("no answer in {}s", CONNECT_TIMEOUT.as_secs()))
    }
}

impl Failure {
    pub fn advice(self, hop: &Hop) -> String {
        let (user, port) = (&hop.user, hop.port);
        let not_signed_in = |why: &str| format!("Cannot sign in to {hop} as {user}: {why}");
        match self {
            Self::Unreachable(cause) => match hop.behind() {
                Some(jump) => format!(
                    "Cannot reach {hop} on SSH port {port} from the jump host {jump} ({cause}). Check that the host \
                     is up, and that the jump host can resolve and reach it."
                ),
                None => format!(
                    "Cannot reach {hop} on SSH port {port} ({cause}). Check that the host is up, and that stanch's \
                     machine may reach it."
                ),
            },
            Self::AtJump(advice) => format!("stanch did not get as far as {hop}. {advice}"),
            Self::NoForwarding(address, port) => format!(
                "Forwarding to {address} port {port} is forbidden on {hop}. Allow it for {user} there: see sshd's \
                 AllowTcpForwarding and PermitOpen, and the options of the key or certificate."
            ),
            Self::KnownHostsUnreadable(file, error) => {
                format!("Cannot read {} ({error}). Check `ssh.known_hosts`.", file.display())
            }
            Self::Distrusted(distrust) => distrusted(&distrust, hop),
            Self::KeyUnusable(error) => not_signed_in(&format!("the `key` is not usable ({error}). Replace it.")),
            Self::KeyRefused => {
                not_signed_in("it refused stanch's key. Add its public key to that user's authorized_keys.")
            }
            Self::CertificateUnusable(file, fault) => not_signed_in(&format!(
                "{} {fault}. Put the certificate of stanch's `key` there; if the key is new too, restart stanch.",
                file.display()
            )),
            Self::CertificateLapsed(file, lapse) => not_signed_in(&format!(
                "the certificate {} {lapse}. Renew it in place, and check this machine's clock.",
                file.display()
            )),
            Self::CertificateRefused => not_signed_in(
                "it refused stanch's certificate. Check that the certificate's principals include that user, and \
                 that sshd's TrustedUserCAKeys lists its authority.",
            ),
            Self::Agent(socket, fault) => {
                not_signed_in(&agent_trouble(&fault, &format!("the SSH agent at {}", socket.display())))
            }
            Self::SecondFactor => not_signed_in(
                "it accepted stanch's key, and asks for a second proof. Set `AuthenticationMethods publickey` for \
                 that user in sshd's config.",
            ),
            Self::SlowSignIn => not_signed_in(&format!(
                "it took over {}s. Check the host's load{}.",
                CONNECT_TIMEOUT.as_secs(),
                match hop.credential {
                    Credential::Agent(_) => ", and that the agent signs without asking a person",
                    Credential::Key { .. } => "",
                }
            )),
            Self::NoSession => {
                format!("{hop} lets stanch sign in, but opens no session. Check its load, and sshd's MaxSessions.")
            }
        }
    }
}

fn distrusted(distrust: &Distrust, hop: &Hop) -> String {
    let files: Vec<_> = hop.known_hosts.iter().map(|file| file.to_string_lossy()).collect();
    let (first, files) = (files.first().cloned().unwrap_or_default(), files.join(" or "));
    let (address, port) = (&hop.address, hop.port);
    let name = name_on_file(address, port);
    match distrust {
        Distrust::Unknown => {
            let on_jump = hop.behind().map(|jump| format!("ssh {jump} ")).unwrap_or_default();
            format!(
                "Cannot trust {hop}: there is no key for {name} in {files}. Add it with \
                 `{on_jump}ssh-keyscan -p {port} {address} >> {first}`, and compare the fingerprint."
            )
        }
        Distrust::Changed(key) => format!(
            "The host key of {hop} ({key}) is not the one in {files} for {name}, so stanch did not sign in. If the \
             host was rebuilt, replace its line there; if not, someone may be intercepting the connection."
        ),
        Distrust::Revoked(key) => format!(
            "The host key of {hop} ({key}) is revoked in {files}, so stanch did not sign in. Give the host a new \
             key; if it has one, someone may be posing as it."
        ),
        Distrust::AuthorityRevoked(key) => format!(
            "The authority that certified {hop} ({key}) is revoked in {files}, so stanch did not sign in. Give the \
             host a certificate from another one; if it has one, someone may be posing as it."
        ),
        Distrust::Certificate(flaw) => format!(
            "Cannot trust {hop}: {flaw}. Give it a valid host certificate for {address}, from a `@cert-authority` \
             in {files}."
        ),
    }
}

fn agent_trouble(fault: &AgentFault, agent: &str) -> String {
    match fault {
        AgentFault::Down(error) => {
            format!("{agent} is not working ({error}). Start it, and let stanch's user open its socket.")
        }
        AgentFault::Silent => format!("{agent} does not answer. Restart it."),
        AgentFault::Empty => format!("{agent} holds no keys, or is locked. Add one with `ssh-add`."),
        AgentFault::WillNotSign => format!(
            "{agent} would not sign with a key that the host accepts. Add that key so that it needs no confirmation, \
             and may be used for this host."
        ),
        AgentFault::Lapsed(lapse) => format!(
            "a certificate in {agent} {lapse}, and nothing else there was accepted. Renew it, and add it with `ssh-add`."
        ),
        AgentFault::Refused { held } => format!(
            "it refused the {} in {agent}. Add one to that user's authorized_keys, or have sshd trust a \
             certificate's authority.",
            text::count(*held, "key")
        ),
        AgentFault::TooMany { tried, held } => format!(
            "it hung up after {tried} of the {held} keys in {agent}. Give stanch an agent with fewer keys, or raise \
             sshd's MaxAuthTries."
        ),
    }
}
