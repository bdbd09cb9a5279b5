//! Proves to a host who stanch is: with a key, its certificate, or the identities of an agent.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;
use russh::{
    AgentAuthError,
    client::AuthResult,
    keys::{
        Algorithm, Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg,
        agent::{AgentIdentity, client::AgentClient},
        decode_secret_key,
    },
};
use tokio::{net::UnixStream, time::timeout};

use super::{
    ANSWER_TIMEOUT,
    connect::Connection,
    failure::{AgentFault, Failure},
    validity::in_force,
};
use crate::catalog::config::{Credential, certificate_of};

pub enum Signer {
    Key(Arc<PrivateKey>, Option<Box<Certificate>>),
    Agent(PathBuf, Agent),
}

pub struct Agent {
    client: AgentClient<UnixStream>,
    identities: Vec<AgentIdentity>,
}

impl Signer {
    /// Done for each connection, because short-lived certificates are renewed in place.
    pub async fn prepare(credential: &Credential) -> Result<Self, Failure> {
        match credential {
            Credential::Key { key, certificate } => {
                let key = Arc::new(decode_secret_key(key.expose(), None).map_err(Failure::KeyUnusable)?);
                let Some(file) = certificate else { return Ok(Self::Key(key, None)) };
                let certificate = certificate_of(&key, tokio::fs::read_to_string(file).await)
                    .map_err(|fault| Failure::CertificateUnusable(file.clone(), fault))?;
                in_force(&certificate, Timestamp::now())
                    .map_err(|lapse| Failure::CertificateLapsed(file.clone(), lapse))?;
                Ok(Self::Key(key, Some(certificate.into())))
            }
            Credential::Agent(agent) => {
                let socket = agent.socket().unwrap_or_default();
                match timeout(ANSWER_TIMEOUT, Agent::open(&socket)).await.unwrap_or(Err(AgentFault::Silent)) {
                    Ok(agent) => Ok(Self::Agent(socket, agent)),
                    Err(fault) => Err(Failure::Agent(socket, fault)),
                }
            }
        }
    }

    pub async fn sign_in(self, connection: &mut Connection, user: &str) -> Result<(), Failure> {
        match self {
            Self::Key(key, certificate) => {
                let hash = rsa_hash(connection, key.algorithm()).await;
                let key = PrivateKeyWithHashAlg::new(key, hash);
                let (answer, refusal) = match certificate {
                    None => (connection.authenticate_publickey(user, key).await?, Failure::KeyRefused),
                    Some(certificate) => (
                        connection.authenticate_openssh_cert(user, key, *certificate).await?,
                        Failure::CertificateRefused,
                    ),
                };
                match Answer::from(answer) {
                    Answer::Accepted => Ok(()),
                    Answer::WantsMore => Err(Failure::SecondFactor),
                    Answer::Refused | Answer::HungUp => Err(refusal),
                }
            }
            Self::Agent(socket, agent) => agent.sign_in(connection, user, |fault| Failure::Agent(socket, fault)).await,
        }
    }
}

impl Agent {
    async fn open(socket: &Path) -> Result<Self, AgentFault> {
        let mut client = AgentClient::connect_uds(socket).await.map_err(AgentFault::Down)?;
        let mut identities = client.request_identities().await.map_err(AgentFault::Down)?;
        // Each refusal counts towards sshd's MaxAuthTries, so the likeliest go first: certificates.
        identities.sort_by_key(|identity| matches!(identity, AgentIdentity::PublicKey { .. }));
        if identities.is_empty() { Err(AgentFault::Empty) } else { Ok(Self { client, identities }) }
    }

    async fn sign_in(
        mut self,
        connection: &mut Connection,
        user: &str,
        failure: impl FnOnce(AgentFault) -> Failure,
    ) -> Result<(), Failure> {
        if let Some(binding) = connection.agent_session_binding() {
            // Keys added with `ssh-add -h` need it. An agent that does not know it says so, and works on.
            let _ = self.client.bind_session(binding, false).await;
        }
        let (held, mut lapsed, mut unsigned) = (self.identities.len(), None, false);
        for (index, identity) in self.identities.into_iter().enumerate() {
            let hash = rsa_hash(connection, identity.public_key().algorithm()).await;
            let answer = match identity {
                AgentIdentity::PublicKey { key, .. } => {
                    connection.authenticate_publickey_with(user, key, hash, &mut self.client).await
                }
                AgentIdentity::Certificate { certificate, .. } => {
                    if let Err(lapse) = in_force(&certificate, Timestamp::now()) {
                        lapsed = Some(lapse);
                        continue;
                    }
                    connection.authenticate_certificate_with(user, certificate, hash, &mut self.client).await
                }
            };
            match answer.map(Answer::from) {
                Ok(Answer::Accepted) => return Ok(()),
                Ok(Answer::WantsMore) => return Err(Failure::SecondFactor),
                Ok(Answer::HungUp) | Err(AgentAuthError::Send(_)) if index + 1 < held => {
                    return Err(failure(AgentFault::TooMany { tried: index + 1, held }));
                }
                Ok(Answer::Refused | Answer::HungUp) | Err(AgentAuthError::Send(_)) => {}
                Err(AgentAuthError::Key(_)) => unsigned = true,
            }
        }
        Err(failure(match lapsed {
            _ if unsigned => AgentFault::WillNotSign,
            Some(lapse) => AgentFault::Lapsed(lapse),
            None => AgentFault::Refused { held },
        }))
    }
}

enum Answer {
    Accepted,
    Refused,
    WantsMore,
    HungUp,
}

impl From<AuthResult> for Answer {
    fn from(result: AuthResult) -> Self {
        match result {
            AuthResult::Success => Self::Accepted,
            AuthResult::Failure { partial_success: true, .. } => Self::WantsMore,
            // This is how russh reports a connection that closed.
            AuthResult::Failure { remaining_methods, .. } if remaining_methods.is_empty() => Self::HungUp,
            AuthResult::Failure { .. } => Self::Refused,
        }
    }
}

async fn rsa_hash(connection: &Connection, algorithm: Algorithm) -> Option<HashAlg> {
    if algorithm.is_rsa() { connection.best_supported_rsa_hash().await.ok().flatten().flatten() } else { None }
}
