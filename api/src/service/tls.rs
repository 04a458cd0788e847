//! Serving HTTPS. Handshakes run apart from the accepting, so a slow client holds up no other.

use std::{io, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use axum::serve::Listener;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::{
    net::TcpStream,
    task::JoinSet,
    time::{Instant, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

const HANDSHAKE_WITHIN: Duration = Duration::from_secs(10);
const READ_EVERY: Duration = Duration::from_secs(60);

/// The settings of a service that can serve HTTPS.
#[derive(Clone, clap::Args)]
pub struct Tls {
    /// Serve HTTPS with this certificate chain, in PEM. It is read again every minute
    #[arg(long, env = "OML_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, env = "OML_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl Tls {
    /// Fails if they are set and cannot be used.
    pub fn files(&self) -> anyhow::Result<Option<TlsFiles>> {
        let files =
            self.tls_cert.clone().zip(self.tls_key.clone()).map(|(certificate, key)| TlsFiles { certificate, key });
        files.map(|files| files.read().map(|_| files)).transpose()
    }
}

/// A certificate chain and its private key, in PEM.
#[derive(Clone)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl TlsFiles {
    fn read(&self) -> anyhow::Result<TlsAcceptor> {
        let chain = CertificateDer::pem_file_iter(&self.certificate).and_then(Iterator::collect);
        let chain = chain.with_context(|| format!("cannot read the certificate in {}", self.certificate.display()))?;
        let key = PrivateKeyDer::from_pem_file(&self.key)
            .with_context(|| format!("cannot read the key in {}", self.key.display()))?;
        let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config = builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key);
        let mut config = config.context("the certificate and the key do not go together")?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}

pub struct TlsListener<L> {
    listener: L,
    files: TlsFiles,
    acceptor: TlsAcceptor,
    read_at: Instant,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl<L> TlsListener<L> {
    pub fn new(listener: L, files: TlsFiles) -> anyhow::Result<Self> {
        Ok(Self { listener, acceptor: files.read()?, files, read_at: Instant::now(), handshakes: JoinSet::new() })
    }

    fn greet(&mut self, stream: TcpStream, address: SocketAddr) {
        if self.read_at.elapsed() > READ_EVERY {
            self.read_at = Instant::now();
            match self.files.read() {
                Ok(acceptor) => self.acceptor = acceptor,
                Err(error) => tracing::warn!("keeping the earlier certificate: {error:#}"),
            }
        }
        let acceptor = self.acceptor.clone();
        self.handshakes.spawn(async move {
            Some((timeout(HANDSHAKE_WITHIN, acceptor.accept(stream)).await.ok()?.ok()?, address))
        });
    }
}

impl<L: Listener<Io = TcpStream, Addr = SocketAddr>> Listener for TlsListener<L> {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, address) = Listener::accept(&mut self.listener) => self.greet(stream, address),
                Some(ended) = self.handshakes.join_next() => if let Ok(Some(ready)) = ended {
                    return ready;
                },
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}
