//! The certificate with which a service speaks HTTPS.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;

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

/// What was last read from the files.
pub(super) struct Certificate {
    files: TlsFiles,
    acceptor: TlsAcceptor,
    read_at: Instant,
}

impl Certificate {
    pub fn read(files: TlsFiles) -> anyhow::Result<Self> {
        Ok(Self { acceptor: files.read()?, files, read_at: Instant::now() })
    }

    pub fn acceptor(&mut self) -> TlsAcceptor {
        if self.read_at.elapsed() > READ_EVERY {
            self.read_at = Instant::now();
            match self.files.read() {
                Ok(acceptor) => self.acceptor = acceptor,
                Err(error) => tracing::warn!("keeping the earlier certificate: {error:#}"),
            }
        }
        self.acceptor.clone()
    }
}
