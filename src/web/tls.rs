//! HTTPS, for those without a proxy.

use std::{io, sync::Arc, time::Duration};

use axum::serve::Listener;
use tokio::{sync::watch, task::JoinSet, time::timeout};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        self, ClientConfig, DigitallySignedStruct, ServerConfig, SignatureScheme,
        client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        crypto::{self, WebPkiSupportedAlgorithms},
        pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    },
    server::TlsStream,
};

use crate::catalog::config::ServerTls;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HANDSHAKES: usize = 1024;

#[derive(Debug, thiserror::Error)]
#[error("`{key}` cannot be used: {why}")]
pub struct TlsError {
    key: &'static str,
    why: String,
}

fn blame<E: ToString>(key: &'static str) -> impl Fn(E) -> TlsError {
    move |why| TlsError { key, why: why.to_string() }
}

fn chain(tls: &ServerTls) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let chain: Vec<_> = CertificateDer::pem_file_iter(&tls.certificate)
        .and_then(Iterator::collect)
        .map_err(blame("tls.certificate"))?;
    Some(chain).filter(|chain| !chain.is_empty()).ok_or("it holds no certificate").map_err(blame("tls.certificate"))
}

pub fn acceptor(tls: &ServerTls) -> Result<TlsAcceptor, TlsError> {
    // The parser's own words can quote the key.
    let key = PrivateKeyDer::from_pem_slice(tls.key.expose().as_bytes()).or(Err("it is not a private key in PEM"));
    let builder = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(blame("tls"))?;
    let config = builder.with_no_client_auth().with_single_cert(chain(tls)?, key.map_err(blame("tls.key"))?);
    Ok(Arc::new(config.map_err(blame("tls.key"))?).into())
}

type Connection<L> = (TlsStream<<L as Listener>::Io>, <L as Listener>::Addr);

/// Handshakes run side by side, so that one who stalls holds nobody up.
pub struct TlsListener<L: Listener> {
    plain: L,
    acceptor: watch::Receiver<TlsAcceptor>,
    handshakes: JoinSet<Option<Connection<L>>>,
}

impl<L: Listener> TlsListener<L> {
    pub fn new(plain: L, acceptor: watch::Receiver<TlsAcceptor>) -> Self {
        Self { plain, acceptor, handshakes: JoinSet::new() }
    }
}

impl<L: Listener> Listener for TlsListener<L> {
    type Io = TlsStream<L::Io>;
    type Addr = L::Addr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            tokio::select! {
                (stream, address) = self.plain.accept(), if self.handshakes.len() < MAX_HANDSHAKES => {
                    let handshake = timeout(HANDSHAKE_TIMEOUT, self.acceptor.borrow().accept(stream));
                    self.handshakes.spawn(async { Some((handshake.await.ok()?.ok()?, address)) });
                }
                Some(done) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = done {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        self.plain.local_addr()
    }
}

/// For a command on the daemon's own machine, whose address is not the name in the certificate. It takes that one alone.
pub fn pinned(tls: &ServerTls) -> Result<ClientConfig, TlsError> {
    let provider = crypto::aws_lc_rs::default_provider();
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Arc::new(Pinned { certificate: chain(tls)?.swap_remove(0), algorithms });
    let builder = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    Ok(builder.map_err(blame("tls"))?.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

#[derive(Debug)]
struct Pinned {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        offered: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let other = || {
            rustls::Error::General("its certificate is not `tls.certificate`; after a renewal, send it a SIGHUP".into())
        };
        (*offered == self.certificate).then(ServerCertVerified::assertion).ok_or_else(other)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
