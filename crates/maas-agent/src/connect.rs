//! How the agent reaches another service: the URLs that it accepts, and TCP or TLS connections to them.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::uri::{Scheme, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use maas_runtime::pem::{self, PemFile};
use maas_runtime::settings::SettingError;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::sync::watch;
use tower::Service;
use tower::util::Oneshot;
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub type Connector = HttpsConnector<HttpConnector>;

/// An `http` or `https` URL with no credentials in it.
pub fn parse_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    (matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()).then_some(url)
}

/// The value is not quoted, since a URL may hold a password.
pub fn unusable_url(setting: &str, example: &str) -> SettingError {
    SettingError::new(setting, format!("not a usable URL; use one such as {example}, with no password"))
}

/// A connector for the URL in `setting`, which has this scheme. It trusts the system's authorities.
pub fn connector(setting: &str, scheme: &Scheme) -> Result<Connector, SettingError> {
    // Plain HTTP must work on a system that has no certificates.
    let authorities = (*scheme != Scheme::HTTPS).then(RootCertStore::empty);
    trusting(authorities).map_err(|error| {
        let fix = "install the system's CA certificates, or name a PEM file in SSL_CERT_FILE";
        SettingError::new(setting, format!("cannot set up TLS: {error}; {fix}"))
    })
}

/// `None` stands for the system's authorities.
fn trusting(authorities: Option<RootCertStore>) -> Result<Connector, rustls::Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let tls = match authorities {
        Some(authorities) => tls.with_root_certificates(authorities),
        None => tls.with_platform_verifier()?,
    };
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let builder = HttpsConnectorBuilder::new().with_tls_config(tls.with_no_client_auth());
    Ok(builder.https_or_http().enable_http1().wrap_connector(tcp))
}

/// Makes each connection with the authorities that are trusted at that moment.
#[derive(Clone)]
pub struct CurrentConnector(watch::Receiver<Connector>);

impl CurrentConnector {
    pub fn fixed(connector: Connector) -> Self {
        Self(watch::channel(connector).1)
    }

    /// Trusts the certificates in this file alone, and follows it as it changes.
    pub fn trusting(file: PemFile) -> Result<Self, SettingError> {
        let load = |[file]: &[PemFile; 1]| {
            let mut authorities = RootCertStore::empty();
            let added = file.certificates()?.into_iter().try_for_each(|certificate| authorities.add(certificate));
            let connector = added.and_then(|()| trusting(Some(authorities)));
            connector.map_err(|error| file.refusal(format_args!("cannot be used: {error}; write it again")))
        };
        pem::follow([file], "the server's authority", load).map(Self)
    }
}

impl Service<Uri> for CurrentConnector {
    type Response = <Connector as Service<Uri>>::Response;
    type Error = <Connector as Service<Uri>>::Error;
    type Future = Oneshot<Connector, Uri>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, address: Uri) -> Self::Future {
        Oneshot::new(self.0.borrow().clone(), address)
    }
}
