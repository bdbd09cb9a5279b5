//! Runs commands over SSH, on one checked and reused connection per host and account.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use russh::{
    Channel, ChannelMsg, Sig,
    client::{self, Handle, Msg},
    keys::{Algorithm, HashAlg, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate, decode_secret_key},
};
use tokio::{
    net::TcpStream,
    sync::Semaphore,
    time::{Instant, sleep, timeout, timeout_at},
};

use super::{GRACE, Job, OUTPUT_LAG, Purpose, capture::Capture, known_hosts};
use crate::{
    alert::HostName,
    catalog::{Secret, config::Ssh},
    session::Exit,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const OPEN_TIMEOUT: Duration = Duration::from_secs(5);
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
/// sshd allows 10 on a connection by default.
const CHANNELS_PER_HOST: usize = 6;

#[derive(Default)]
pub struct Connections(Mutex<HashMap<Account, (Arc<Link>, Instant)>>);

type Account = (HostName, String);
type Connection = Arc<Handle<HostKeyCheck>>;

struct Link {
    /// The last attempt to connect, and when it ended.
    connection: tokio::sync::Mutex<Option<(Result<Connection, String>, Instant)>>,
    channels: Semaphore,
}

/// How to sign in for one purpose.
pub struct Login<'a> {
    pub user: &'a str,
    key: &'a Secret,
    port: u16,
    known_hosts: &'a Path,
}

impl<'a> Login<'a> {
    pub fn new(ssh: &'a Ssh, purpose: Purpose) -> Self {
        let reader = ssh.reads.as_ref().filter(|_| purpose == Purpose::Read);
        let (user, key) = reader.map_or((&ssh.user, &ssh.key), |reader| (&reader.user, &reader.key));
        Self { user, key, port: ssh.port, known_hosts: &ssh.known_hosts }
    }
}

impl Connections {
    pub async fn run(
        &self,
        host: &HostName,
        ssh: &Ssh,
        script: &str,
        job: &Job<'_>,
        captures: [&mut Capture<'_>; 2],
    ) -> Exit {
        let ssh = &Login::new(ssh, job.purpose);
        let (link, asked) = (self.link(host, ssh.user), Instant::now());
        let Ok(_permit) = timeout(job.timeout.0, link.channels.acquire()).await else {
            return Exit::Unreachable(format!(
                "{host} is still busy with {CHANNELS_PER_HOST} earlier commands after {}.",
                job.timeout
            ));
        };
        let mut channel = match link.open_channel(host, ssh, asked, job.timeout.0).await {
            Ok(channel) => channel,
            Err(advice) => return Exit::Unreachable(advice),
        };
        // The account's own shell need not be sh; this much it reads the same way.
        let wrapped = format!("exec sh -c '{}'", script.replace('\'', r"'\''"));
        let exit = execute(&mut channel, wrapped, job, captures).await;
        let _ = timeout(GRACE + OPEN_TIMEOUT, async {
            if matches!(exit, Exit::TimedOut(_)) {
                if job.purpose == Purpose::Change {
                    channel.signal(Sig::TERM).await?;
                    let _ = timeout(GRACE, async { while channel.wait().await.is_some() {} }).await;
                }
                channel.signal(Sig::KILL).await?;
            }
            channel.close().await
        })
        .await;
        exit
    }

    fn link(&self, host: &HostName, user: &str) -> Arc<Link> {
        let mut links = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || {
            (Arc::new(Link { connection: None.into(), channels: Semaphore::new(CHANNELS_PER_HOST) }), Instant::now())
        };
        let (link, last_used) = links.entry((host.clone(), user.into())).or_insert_with(new);
        *last_used = Instant::now();
        link.clone()
    }

    pub fn close_idle(&self) {
        let mut links = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        links.retain(|_, (link, last_used)| Arc::strong_count(link) > 1 || last_used.elapsed() < IDLE_TIMEOUT);
    }
}

async fn execute(
    channel: &mut Channel<Msg>,
    command: String,
    job: &Job<'_>,
    [stdout, stderr]: [&mut Capture<'_>; 2],
) -> Exit {
    let deadline = Instant::now() + job.timeout.0;
    let lost = || Exit::Lost("the SSH connection was lost".into());
    if channel.exec(true, command).await.is_err() || channel.eof().await.is_err() {
        return lost();
    }
    let (mut exit, mut output_ended) = (None, false);
    while !(exit.is_some() && output_ended) {
        let until = if exit.is_some() { deadline.min(Instant::now() + OUTPUT_LAG) } else { deadline };
        // A flood of output never leaves the timer a turn.
        let message = timeout_at(until, channel.wait()).await.ok().filter(|_| Instant::now() < deadline);
        match message {
            None => return exit.unwrap_or(Exit::TimedOut(job.timeout)),
            Some(None | Some(ChannelMsg::Close)) => break,
            Some(Some(ChannelMsg::Data { data })) => stdout.push(&data),
            Some(Some(ChannelMsg::ExtendedData { data, .. })) => stderr.push(&data),
            Some(Some(ChannelMsg::Eof)) => output_ended = true,
            Some(Some(ChannelMsg::ExitStatus { exit_status })) => exit = Some(Exit::Status(exit_status.cast_signed())),
            Some(Some(ChannelMsg::ExitSignal { signal_name, .. })) => {
                exit = Some(Exit::Signal(format!("{signal_name:?}")))
            }
            Some(Some(ChannelMsg::Failure)) => {
                return Exit::Unreachable("sshd would not run a command for this account.".into());
            }
            Some(Some(_)) => {}
        }
    }
    exit.unwrap_or_else(lost)
}

impl Link {
    /// No command has been sent yet, so a connection that died while idle can safely be replaced.
    async fn open_channel(
        &self,
        host: &HostName,
        ssh: &Login<'_>,
        asked: Instant,
        patience: Duration,
    ) -> Result<Channel<Msg>, String> {
        let mut stale = None;
        loop {
            let handle = self.handle(host, ssh, asked, stale.as_ref()).await?;
            match timeout(OPEN_TIMEOUT, handle.channel_open_session()).await {
                Ok(Ok(channel)) => return Ok(channel),
                // sshd is at its MaxSessions, which counts those that are still closing.
                Ok(Err(russh::Error::ChannelOpenFailure(_))) if asked.elapsed() < patience => {
                    sleep((asked.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_secs(1))).await;
                }
                _ if stale.is_none() => stale = Some(handle),
                _ => {
                    return Err(format!(
                        "{host} lets stanch sign in, but opens no session. Check its load, and sshd's MaxSessions."
                    ));
                }
            }
        }
    }

    async fn handle(
        &self,
        host: &HostName,
        ssh: &Login<'_>,
        asked: Instant,
        stale: Option<&Connection>,
    ) -> Result<Connection, String> {
        let mut connection = self.connection.lock().await;
        match &*connection {
            Some((Ok(handle), _)) if !handle.is_closed() && !stale.is_some_and(|stale| Arc::ptr_eq(stale, handle)) => {
                Ok(handle.clone())
            }
            // Commands that queued behind a failed attempt share its failure, rather than each waiting out its own.
            Some((Err(advice), ended)) if *ended >= asked => Err(advice.clone()),
            _ => {
                let attempt = timeout(CONNECT_TIMEOUT, connect(host, ssh)).await;
                let attempt = attempt.unwrap_or_else(|_| {
                    Err(unreachable(host, ssh, &format!("no answer in {}s", CONNECT_TIMEOUT.as_secs())))
                });
                connection.insert((attempt.map(Arc::new), Instant::now())).0.clone()
            }
        }
    }
}

fn unreachable(host: &HostName, ssh: &Login<'_>, cause: &str) -> String {
    format!(
        "Cannot reach {host} on SSH port {} ({cause}). Check that the host is up, and that stanch's machine may reach it.",
        ssh.port
    )
}

/// The error says what to do.
async fn connect(host: &HostName, ssh: &Login<'_>) -> Result<Handle<HostKeyCheck>, String> {
    let (file, port) = (ssh.known_hosts.display(), ssh.port);
    // Read each time, so that adding a host's key needs no restart.
    let text = tokio::fs::read(ssh.known_hosts)
        .await
        .map_err(|error| format!("Cannot read {file} ({error}). Check `ssh.known_hosts`."))?;
    let name = if port == 22 { host.to_string() } else { format!("[{host}]:{port}") };
    let trusted = known_hosts::trusted_keys(&String::from_utf8_lossy(&text), &name);
    if trusted.is_empty() {
        return Err(format!(
            "{file} has no key for {name}. Add it with `ssh-keyscan -p {port} {host} >> {file}`, and compare the fingerprint."
        ));
    }
    // A server has keys of several types; ask first for one that is on file.
    let on_file = |offered: &Algorithm| {
        trusted.iter().any(|key| key.algorithm() == *offered || (key.algorithm().is_rsa() && offered.clone().is_rsa()))
    };
    let mut config = client::Config::default();
    config.preferred.key.to_mut().sort_by_key(|offered| !on_file(offered));
    config.keepalive_interval = Some(Duration::from_secs(15));

    let stream =
        TcpStream::connect((host.as_str(), port)).await.and_then(|stream| stream.set_nodelay(true).map(|()| stream));
    let stream = stream.map_err(|error| unreachable(host, ssh, &error.to_string()))?;
    let explain = |error| match error {
        ConnectError::Ssh(error) => unreachable(host, ssh, &error.to_string()),
        ConnectError::WrongKey(fingerprint) => format!(
            "The host key of {name} ({fingerprint}) is not the one in {file}, so stanch did not sign in. If the host was \
             rebuilt, replace its line there; if not, someone may be intercepting the connection."
        ),
    };
    let mut handle = client::connect_stream(Arc::new(config), stream, HostKeyCheck(trusted)).await.map_err(explain)?;

    let key =
        decode_secret_key(ssh.key.expose(), None).map_err(|error| format!("`ssh.key` is not usable: {error}."))?;
    let hash =
        if key.algorithm().is_rsa() { handle.best_supported_rsa_hash().await.ok().flatten().flatten() } else { None };
    let signed_in = handle.authenticate_publickey(ssh.user, PrivateKeyWithHashAlg::new(Arc::new(key), hash)).await;
    if signed_in.map_err(|error| explain(error.into()))?.success() {
        Ok(handle)
    } else {
        Err(format!(
            "{host} refused stanch's key for the user {}. Add its public key to that user's authorized_keys.",
            ssh.user
        ))
    }
}

struct HostKeyCheck(Vec<PublicKey>);

#[derive(Debug, thiserror::Error)]
enum ConnectError {
    #[error(transparent)]
    Ssh(#[from] russh::Error),
    #[error("the host's key is {0}")]
    WrongKey(String),
}

impl client::Handler for HostKeyCheck {
    type Error = ConnectError;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, ConnectError> {
        let offered = offered.public_key();
        let known = self.0.iter().any(|key| key.key_data() == offered.key_data());
        if known { Ok(true) } else { Err(ConnectError::WrongKey(offered.fingerprint(HashAlg::Sha256).to_string())) }
    }
}
