//! A connection that is made on first use, shared, and replaced when it dies.

use std::{sync::Arc, time::Duration};

use russh::{Channel, ChannelOpenFailure, ChannelStream, client::Msg};
use tokio::{
    sync::{Mutex, Semaphore},
    time::{Instant, sleep, timeout},
};

use super::{
    ANSWER_TIMEOUT, CONNECT_TIMEOUT,
    connect::{self, Connection},
    failure::Failure,
    hop::Hop,
};

/// sshd allows 10 on a connection by default.
pub const CHANNELS_PER_HOST: usize = 6;

/// The error says what to do.
type Attempt = Result<Arc<Connection>, String>;

pub struct Link {
    hop: Hop,
    jump: Option<Arc<Link>>,
    /// With when it ended.
    last_attempt: Mutex<Option<(Attempt, Instant)>>,
    pub channels: Semaphore,
}

impl Link {
    pub fn new(hop: Hop, jump: Option<Arc<Self>>) -> Self {
        Self { hop, jump, last_attempt: None.into(), channels: Semaphore::new(CHANNELS_PER_HOST) }
    }

    /// No command has been sent yet, so a connection that died while idle can safely be replaced.
    pub async fn open_session(&self, asked: Instant, patience: Duration) -> Result<Channel<Msg>, String> {
        let mut stale = None;
        loop {
            let connection = match &self.jump {
                Some(jump) => self.connection(asked, stale.as_ref(), jump.tunnel(&self.hop, asked)).await?,
                None => self.connection(asked, stale.as_ref(), connect::dial(&self.hop)).await?,
            };
            match timeout(ANSWER_TIMEOUT, connection.channel_open_session()).await {
                Ok(Ok(channel)) => return Ok(channel),
                // sshd is at its MaxSessions, which counts those that are still closing.
                Ok(Err(russh::Error::ChannelOpenFailure(_))) if asked.elapsed() < patience => {
                    sleep((asked.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_secs(1))).await;
                }
                _ if stale.is_none() => stale = Some(connection),
                _ => return Err(Failure::NoSession.advice(&self.hop)),
            }
        }
    }

    /// A stream from this jump host to the sshd of `target`.
    async fn tunnel(&self, target: &Hop, asked: Instant) -> Result<ChannelStream<Msg>, Failure> {
        let connection = async |stale: Option<Arc<Connection>>| {
            self.connection(asked, stale.as_ref(), connect::dial(&self.hop)).await.map_err(Failure::AtJump)
        };
        let mut jump = connection(None).await?;
        // Silence after asking for a tunnel could be either host's. A ping first tells them apart, so that one
        // dead host does not cost the others their jump connection.
        if !matches!(timeout(ANSWER_TIMEOUT, jump.send_ping()).await, Ok(Ok(()))) || jump.is_closed() {
            jump = connection(Some(jump)).await?;
        }
        let opening = jump.channel_open_direct_tcpip(target.address.as_str(), target.port.into(), "127.0.0.1", 0);
        match timeout(CONNECT_TIMEOUT, opening).await? {
            Ok(channel) => Ok(channel.into_stream()),
            Err(russh::Error::ChannelOpenFailure(ChannelOpenFailure::AdministrativelyProhibited)) => {
                Err(Failure::AtJump(Failure::NoForwarding(target.address.clone(), target.port).advice(&self.hop)))
            }
            Err(russh::Error::ChannelOpenFailure(_)) => Err(Failure::Unreachable("the connection failed".into())),
            Err(error) => Err(Failure::AtJump(Failure::from(error).advice(&self.hop))),
        }
    }

    /// `stream` is awaited only if a new connection is needed.
    async fn connection(
        &self,
        asked: Instant,
        stale: Option<&Arc<Connection>>,
        stream: impl Future<Output = Result<impl connect::Stream, Failure>>,
    ) -> Attempt {
        let mut last_attempt = self.last_attempt.lock().await;
        match &*last_attempt {
            Some((Ok(open), _)) if !open.is_closed() && !stale.is_some_and(|stale| Arc::ptr_eq(stale, open)) => {
                Ok(open.clone())
            }
            // Commands that queued behind a failed attempt share its failure, rather than each waiting out its own.
            Some((Err(advice), ended)) if *ended >= asked => Err(advice.clone()),
            _ => {
                let attempt = Box::pin(connect::over(stream, &self.hop)).await;
                let attempt = attempt.map(Arc::new).map_err(|failure| failure.advice(&self.hop));
                last_attempt.insert((attempt, Instant::now())).0.clone()
            }
        }
    }
}
