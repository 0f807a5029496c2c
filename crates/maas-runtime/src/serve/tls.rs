//! TLS on a program's own port, with a certificate that follows its files.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use prometheus::{IntGauge, Registry};
use rustls::{InconsistentKeys, ServerConfig};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tracing::debug;
use x509_parser::time::ASN1Time;

use crate::pem::{self, PemFile};
use crate::settings::{SettingError, Settings};

const CERTIFICATE: &str = "HTTP_SERVER_TLS_CERT_FILE";
const KEY: &str = "HTTP_SERVER_TLS_KEY_FILE";
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const PLAIN_TEXT_REFUSAL: &[u8] = b"HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\n\
    this port speaks TLS; call it with https://\n";

#[derive(Clone)]
pub struct Tls {
    acceptor: watch::Receiver<TlsAcceptor>,
    expiry: IntGauge,
}

impl Tls {
    /// `None` unless the settings name a certificate and its key. Call it inside the runtime.
    pub fn read(settings: &Settings) -> Result<Option<Self>, SettingError> {
        let lacking = |name, given| SettingError::new(name, format_args!("not set, though {given} is; TLS needs both"));
        let files = match (PemFile::named_by(settings, CERTIFICATE)?, PemFile::named_by(settings, KEY)?) {
            (None, None) => return Ok(None),
            (Some(certificate), Some(key)) => [certificate, key],
            (Some(_), None) => return Err(lacking(KEY, CERTIFICATE)),
            (None, Some(_)) => return Err(lacking(CERTIFICATE, KEY)),
        };
        let help = "When the certificate being served expires, or another in its chain if that is sooner.";
        let expiry = IntGauge::new("maas_tls_certificate_expiry_timestamp_seconds", help).expect("the name is valid");
        let gauge = expiry.clone();
        let acceptor = pem::follow(files, "the TLS certificate", move |[certificate, key]| {
            let (expires, acceptor) = (expiry_of(certificate)?, acceptor(certificate, key)?);
            gauge.set(expires);
            Ok(acceptor)
        })?;
        Ok(Some(Self { acceptor, expiry }))
    }

    pub fn register(&self, registry: &Registry) -> Result<(), prometheus::Error> {
        registry.register(Box::new(self.expiry.clone()))
    }

    /// `None` if the caller does not complete the handshake in time.
    pub(super) async fn accept(self, stream: TcpStream) -> Option<TlsStream<TcpStream>> {
        let outcome = timeout(HANDSHAKE_TIMEOUT, self.handshake(stream)).await.unwrap_or_else(|late| Err(late.into()));
        outcome.inspect_err(|error| debug!(%error, "a TLS handshake failed")).ok()
    }

    async fn handshake(&self, mut stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let mut first = [0];
        stream.peek(&mut first).await?;
        // An HTTP method starts with a letter, and a TLS record never does.
        if first[0].is_ascii_alphabetic() {
            stream.write_all(PLAIN_TEXT_REFUSAL).await?;
            stream.shutdown().await?;
            // Closing with the request unread would reset the connection, and lose the reply.
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
            return Err(io::Error::other("the caller sent plain HTTP"));
        }
        let acceptor = self.acceptor.borrow().clone();
        acceptor.accept(stream).await
    }
}

/// The earliest in the chain. Only the first certificate must still be valid, as a caller may not need the others.
fn expiry_of(file: &PemFile) -> Result<i64, SettingError> {
    let mut earliest = i64::MAX;
    for (place, certificate) in file.certificates()?.iter().enumerate() {
        let (_, certificate) = x509_parser::parse_x509_certificate(certificate)
            .map_err(|_| file.refusal("holds a damaged certificate; write it again"))?;
        let end = certificate.validity().not_after;
        if place == 0 && end < ASN1Time::now() {
            return Err(file.refusal(format_args!("expired on {end}; renew it")));
        }
        earliest = earliest.min(end.timestamp());
    }
    Ok(earliest)
}

fn acceptor(certificate: &PemFile, key: &PemFile) -> Result<TlsAcceptor, SettingError> {
    let (chain, private_key) = (certificate.certificates()?, key.private_key()?);
    let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(chain, private_key));
    config.map(|config| Arc::new(config).into()).map_err(|error| match error {
        rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => key.refusal(format_args!(
            "is not the key of the first certificate in {CERTIFICATE}; give a pair, with any authorities last"
        )),
        rustls::Error::InvalidCertificate(cause) => {
            certificate.refusal(format_args!("cannot be served: {cause}; use an X.509 version 3 certificate"))
        }
        _ => key.refusal("holds an unusable key; use RSA of 2,048 bits or more, ECDSA or Ed25519"),
    })
}
