//! How the agent reaches another service: the URLs that it accepts, and TCP or TLS connections to them.

use std::sync::Arc;
use std::time::Duration;

use http::uri::Scheme;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use maas_runtime::settings::SettingError;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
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

/// A connector for the URL in `setting`, which has this scheme.
pub fn connector(setting: &str, scheme: &Scheme) -> Result<Connector, SettingError> {
    let tls = tls(scheme).map_err(|error| {
        let fix = "install the system's CA certificates, or name a PEM file in SSL_CERT_FILE";
        SettingError::new(setting, format!("cannot set up TLS: {error}; {fix}"))
    })?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    Ok(HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().wrap_connector(tcp))
}

fn tls(scheme: &Scheme) -> Result<ClientConfig, rustls::Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    // Plain HTTP must work on a system that has no certificates.
    let tls = if *scheme == Scheme::HTTPS {
        tls.with_platform_verifier()?
    } else {
        tls.with_root_certificates(RootCertStore::empty())
    };
    Ok(tls.with_no_client_auth())
}
