//! Serving HTTPS. Handshakes run apart from the accepting, so a slow client holds up no other.

use std::{io, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use axum::serve::Listener;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{Instant, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

const HANDSHAKE_WITHIN: Duration = Duration::from_secs(10);
const READ_EVERY: Duration = Duration::from_secs(60);

/// A certificate chain and its private key, in PEM.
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

pub struct TlsListener {
    listener: TcpListener,
    files: TlsFiles,
    acceptor: TlsAcceptor,
    read_at: Instant,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl TlsListener {
    pub fn new(listener: TcpListener, files: TlsFiles) -> anyhow::Result<Self> {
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
            stream.set_nodelay(true).ok()?;
            Some((timeout(HANDSHAKE_WITHIN, acceptor.accept(stream)).await.ok()?.ok()?, address))
        });
    }
}

impl Listener for TlsListener {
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
