//! Asks Kubernetes, or an endpoint of the operator's, whose token this is.

use std::path::PathBuf;
use std::time::Duration;

use http::StatusCode;
use http::header::AUTHORIZATION;
use maas_runtime::logging::error_chain;
use maas_runtime::pem::PemFile;
use maas_runtime::settings::{SettingError, Settings};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, ClientBuilder, RequestBuilder};
use serde_json::{Value, json};
use url::Url;

use super::Login;
use crate::error::{Refusal, Result};
use crate::limits::NAME_BYTES;

const METHOD: &str = "AUTH_METHOD";
const KUBERNETES_URL: &str = "AUTH_KUBERNETES_URL";
const KUBERNETES_CA: &str = "AUTH_KUBERNETES_CA_FILE";
const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const TIMEOUT: Duration = Duration::from_secs(5);
const MOST_REPLY_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
enum Method {
    Kubernetes,
    Custom,
}

#[derive(Clone)]
pub(super) enum Remote {
    Kubernetes { client: Client, url: Url, own_token_file: PathBuf },
    Custom { client: Client, url: Url },
}

impl Remote {
    pub fn read(settings: &Settings) -> Result<Option<Self>, SettingError> {
        let methods = [("kubernetes", Some(Method::Kubernetes)), ("custom", Some(Method::Custom))];
        // A redirect would take the caller's token elsewhere.
        let client = || Client::builder().timeout(TIMEOUT).redirect(Policy::none());
        Ok(match settings.choice(METHOD, &methods, None)? {
            None => None,
            Some(Method::Kubernetes) => Some(Self::kubernetes(settings, client().no_proxy())?),
            Some(Method::Custom) => {
                const NAME: &str = "AUTH_CUSTOM_ENDPOINT";
                Some(Self::Custom { url: web_address(NAME, &settings.required(NAME)?)?, client: build(client())? })
            }
        })
    }

    fn kubernetes(settings: &Settings, mut client: ClientBuilder) -> Result<Self, SettingError> {
        let in_cluster = || {
            let host = settings.text("KUBERNETES_SERVICE_HOST")?;
            let host = if host.contains(':') { format!("[{host}]") } else { host };
            Some(format!("https://{host}:{}", settings.text("KUBERNETES_SERVICE_PORT").as_deref().unwrap_or("443")))
        };
        let base = settings.text(KUBERNETES_URL).or_else(in_cluster);
        let base = base.ok_or_else(|| {
            SettingError::new(KUBERNETES_URL, "not set; outside a pod, set it to the API server's URL")
        })?;
        let url = format!("{}/apis/authentication.k8s.io/v1/tokenreviews", base.trim().trim_end_matches('/'));
        let url = web_address(KUBERNETES_URL, &url)?;
        let file = |name, default| settings.text(name).unwrap_or_else(|| format!("{SERVICE_ACCOUNT}/{default}"));
        let with_default = Settings::from_pairs([(KUBERNETES_CA, file(KUBERNETES_CA, "ca.crt"))]);
        if url.scheme() == "https"
            && let Some(authorities) = PemFile::named_by(&with_default, KUBERNETES_CA)?
        {
            let trusted: Result<Vec<_>, _> =
                authorities.certificates()?.iter().map(|der| Certificate::from_der(der)).collect();
            client = client.tls_certs_only(trusted.map_err(|_| authorities.refusal("holds a damaged certificate"))?);
        }
        let own_token_file = file("AUTH_KUBERNETES_TOKEN_FILE", "token").into();
        Ok(Self::Kubernetes { client: build(client)?, url, own_token_file })
    }

    pub async fn uid(&self, login: &Login) -> Result<Option<String>> {
        let uid = match self {
            Self::Kubernetes { client, url, own_token_file } => {
                let Some(token) = login.bearer() else { return Ok(None) };
                // Kubernetes replaces the file before its token expires.
                let own_token = tokio::fs::read_to_string(own_token_file).await;
                let own_token =
                    own_token.map_err(|error| down(format!("AUTH_KUBERNETES_TOKEN_FILE cannot be read: {error}")))?;
                let review =
                    json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}});
                let reply = ask(client.post(url.clone()).bearer_auth(own_token.trim()).json(&review)).await?;
                let reply = reply
                    .ok_or_else(|| down("Kubernetes refuses the bus; bind its account to system:auth-delegator"))?;
                if reply["status"]["authenticated"] != true {
                    return Ok(None);
                }
                reply["status"]["user"]["username"].clone()
            }
            Self::Custom { client, url } => {
                let Some(header) = &login.0 else { return Ok(None) };
                ask(client.get(url.clone()).header(AUTHORIZATION, header))
                    .await?
                    .map_or(Value::Null, |reply| reply["uid"].clone())
            }
        };
        let uid = match uid {
            Value::String(uid) if !uid.is_empty() => uid,
            Value::Number(uid) => uid.to_string(),
            _ => return Ok(None),
        };
        if uid.len() > NAME_BYTES || uid.contains(char::is_control) {
            return Err(Refusal::Unauthorized(format!(
                "your uid is over {NAME_BYTES} bytes, or holds a control character"
            )));
        }
        Ok(Some(uid))
    }
}

/// `None` if the request is turned down.
async fn ask(request: RequestBuilder) -> Result<Option<Value>> {
    let unreachable = |error: reqwest::Error| down(error_chain(&error.without_url()));
    let mut reply = request.send().await.map_err(unreachable)?;
    match reply.status() {
        status if status.is_success() => {}
        StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => {
            return Ok(None);
        }
        status => return Err(down(format!("it answered {status}"))),
    }
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await.map_err(unreachable)? {
        body.extend_from_slice(&chunk);
        if body.len() > MOST_REPLY_BYTES {
            return Err(down("its reply is larger than 1 MiB"));
        }
    }
    serde_json::from_slice(&body).map(Some).map_err(|_| down("its reply is not JSON"))
}

fn down(cause: impl Into<String>) -> Refusal {
    Refusal::Authenticator(cause.into())
}

fn web_address(setting: &str, text: &str) -> Result<Url, SettingError> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| SettingError::new(setting, "is not a URL; begin it with http:// or https://"))
}

fn build(client: ClientBuilder) -> Result<Client, SettingError> {
    client
        .build()
        .map_err(|error| SettingError::new(METHOD, format!("cannot set up its client: {}", error_chain(&error))))
}
