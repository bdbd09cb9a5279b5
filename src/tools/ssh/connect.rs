//! Makes one connection: reaches the port, checks the host's key, and signs in.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use russh::{
    client::{self, Handle},
    keys::PublicKeyOrCertificate,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};

use super::{
    CONNECT_TIMEOUT,
    failure::Failure,
    hop::Hop,
    known_hosts::{Distrust, KnownHost},
    sign_in::Signer,
};

const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(15);

pub type Connection = Handle<KnownHost>;

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for S {}

pub async fn dial(hop: &Hop) -> Result<TcpStream, Failure> {
    let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect((hop.address.as_str(), hop.port))).await?;
    let stream = stream.and_then(|stream| stream.set_nodelay(true).map(|()| stream));
    stream.map_err(|error| Failure::Unreachable(error.to_string()))
}

/// What can fail on this machine comes first, so that it costs the host no failed login.
pub async fn over(
    stream: impl Future<Output = Result<impl Stream, Failure>>,
    hop: &Hop,
) -> Result<Connection, Failure> {
    let known = read_known_hosts(hop).await?;
    let signer = Signer::prepare(&hop.credential).await?;

    let mut config = client::Config::default();
    config.keepalive_interval = Some(KEEPALIVE_INTERVAL);
    known.choose_algorithms(&mut config.preferred);
    let stream = stream.await?;
    let mut connection = timeout(CONNECT_TIMEOUT, client::connect_stream(Arc::new(config), stream, known)).await??;
    timeout(CONNECT_TIMEOUT, signer.sign_in(&mut connection, &hop.user)).await.map_err(|_| Failure::SlowSignIn)??;
    Ok(connection)
}

/// Read each time, so that adding or revoking a key needs no restart.
async fn read_known_hosts(hop: &Hop) -> Result<KnownHost, Failure> {
    let mut known = KnownHost::new(hop.address.clone(), hop.port);
    for file in &hop.known_hosts {
        // OpenSSH passes over a missing file, but it may be the one that revokes a key.
        let text = tokio::fs::read(file).await.map_err(|error| Failure::KnownHostsUnreadable(file.clone(), error))?;
        known.read(&String::from_utf8_lossy(&text));
    }
    if known.is_empty() { Err(Failure::Distrusted(Distrust::Unknown)) } else { Ok(known) }
}

impl client::Handler for KnownHost {
    type Error = Failure;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        self.judge(offered, Timestamp::now()).map(|()| true).map_err(Failure::Distrusted)
    }
}
