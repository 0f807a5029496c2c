//! The one way in which scanners ask an HTTP API.

use std::error::Error;
use std::time::Duration;

use maas_domain::Secret;
use reqwest::{Certificate, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

use super::ScanError;

/// Whatever is not the API that we expect could send any amount.
const MAX_REPLY_BYTES: usize = 64 << 20;

#[derive(Clone, Debug)]
pub struct HttpSource {
    pub url: String,
    /// User and password, for Basic authentication.
    pub login: Option<(String, Secret)>,
    /// PEM. It becomes the only trust root.
    pub ca_cert: Option<String>,
    /// Of each request.
    pub timeout: Duration,
}

pub struct Api {
    /// As errors name it, such as `RabbitMQ`.
    product: &'static str,
    base: Url,
    source: HttpSource,
    client: reqwest::Client,
}

impl Api {
    /// It does no I/O.
    pub fn new(product: &'static str, source: &HttpSource) -> Result<Self, ScanError> {
        let invalid = |fault: &str| ScanError::Invalid(format!("the address of {product} {fault}"));
        let base = Url::parse(&source.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.ok_or_else(|| invalid("must be a URL that begins with http:// or https://"))?;
        if !base.username().is_empty() || base.password().is_some() {
            return Err(invalid("must not hold credentials; give the user and the password apart"));
        }
        let unusable = |error| ScanError::Invalid(format!("the CA certificate cannot be used: {}", root_cause(error)));
        let builder =
            reqwest::Client::builder().timeout(source.timeout).redirect(reqwest::redirect::Policy::none()).no_proxy();
        let builder = match &source.ca_cert {
            Some(pem) => builder.tls_certs_only(Certificate::from_pem_bundle(pem.as_bytes()).map_err(unusable)?),
            // The system's roots take time to load, and a minimal image may have none.
            None if base.scheme() == "http" => builder.tls_certs_only([]),
            None => builder,
        };
        Ok(Self { product, base, source: source.clone(), client: builder.build().map_err(unusable)? })
    }

    pub fn base(&self) -> &Url {
        &self.base
    }

    /// `host:port`.
    pub fn host(&self) -> String {
        format!(
            "{}:{}",
            self.base.host_str().unwrap_or_default(),
            self.base.port_or_known_default().unwrap_or_default()
        )
    }

    /// Under the base. Each segment stays one, whatever it holds.
    pub fn url(&self, segments: &[&str]) -> Result<Url, ScanError> {
        if let Some(dots) = segments.iter().find(|segment| ["", ".", ".."].contains(segment)) {
            return Err(ScanError::Invalid(format!("'{dots}' cannot be named in the API of {}", self.product)));
        }
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        Ok(url)
    }

    pub async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T, ScanError> {
        self.send(self.client.get(url)).await
    }

    /// For [`Self::send`].
    pub fn post(&self, url: Url) -> RequestBuilder {
        self.client.post(url)
    }

    /// An error never quotes the reply, which could hold a configuration.
    pub async fn send<T: DeserializeOwned>(&self, mut request: RequestBuilder) -> Result<T, ScanError> {
        let subject = format!("{} at {}", self.product, self.host());
        if let Some((user, password)) = &self.source.login {
            request = request.basic_auth(user, Some(password.expose()));
        }
        let silent = |error: reqwest::Error| match error.is_timeout() {
            true => ScanError::Unreachable(format!("{subject} did not answer within {:?}", self.source.timeout)),
            false => ScanError::Unreachable(format!("{subject} cannot be reached: {}", root_cause(error))),
        };
        let mut reply = request.send().await.map_err(silent)?;
        let (status, path) = (reply.status(), reply.url().path().to_owned());
        match status {
            StatusCode::UNAUTHORIZED => {
                return Err(ScanError::Denied(format!("{subject} refused the login; check the user and the password")));
            }
            StatusCode::FORBIDDEN => {
                return Err(ScanError::Denied(format!("{subject} does not let this user read {path}")));
            }
            StatusCode::NOT_FOUND => {
                return Err(ScanError::NotFound(format!("{subject} has no {path}; check the address and the name")));
            }
            _ if !status.is_success() => {
                return Err(ScanError::Failed(format!("{subject} answered {status} for {path}")));
            }
            _ => {}
        }
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(silent)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(ScanError::Failed(format!(
                    "{subject} sent more than {} MiB for {path}",
                    MAX_REPLY_BYTES >> 20
                )));
            }
        }
        serde_json::from_slice(&body).map_err(|_| {
            ScanError::Failed(format!("{subject} did not answer {path} with the JSON of its API; check the address"))
        })
    }
}

fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let root = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
    root.map_or_else(String::new, ToString::to_string).replace(char::is_control, " ")
}
