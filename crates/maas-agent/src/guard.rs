//! Who may call through the agent, and what.

use std::sync::Arc;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use maas_auth::{StartError, TokenError, TokenSettings, Verifier, bearer_token};
use tracing::warn;

use crate::administration;
use crate::refusal::Refusal;

/// The caller of an admitted request, as maas-server's audit will name it.
pub struct Microservice(pub HeaderValue);

impl Microservice {
    pub fn unknown() -> Self {
        Self(HeaderValue::from_static("any_microservice"))
    }
}

pub struct Guard {
    /// None when tokens are switched off.
    verifier: Option<Arc<Verifier>>,
    allowed_namespaces: Vec<String>,
}

impl Guard {
    pub async fn start(tokens: Option<TokenSettings>, allowed_namespaces: Vec<String>) -> Result<Self, StartError> {
        let verifier = match tokens {
            Some(settings) => Some(Verifier::start(settings).await?),
            None => {
                warn!("KUBERNETES_M2M_ENABLED is false: whoever can reach this agent acts as its namespace");
                None
            }
        };
        Ok(Self { verifier, allowed_namespaces })
    }

    pub async fn admit(&self, path: &str, headers: &HeaderMap) -> Result<Microservice, Refusal> {
        let caller = self.identify(headers).await?;
        administration::check(path)?;
        Ok(caller)
    }

    async fn identify(&self, headers: &HeaderMap) -> Result<Microservice, Refusal> {
        let Some(verifier) = &self.verifier else { return Ok(Microservice::unknown()) };
        let authorization = headers.get(AUTHORIZATION).and_then(|value| str::from_utf8(value.as_bytes()).ok());
        let identity = verifier.verify(authorization.and_then(bearer_token).ok_or(Refusal::NoToken)?).await?;
        if !self.allowed_namespaces.contains(&identity.namespace) {
            return Err(Refusal::ForeignNamespace(identity.namespace.clone()));
        }
        Ok(Microservice(HeaderValue::from_str(&identity.service).map_err(|_| TokenError::Malformed)?))
    }
}
