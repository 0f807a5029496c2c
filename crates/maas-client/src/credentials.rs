use std::fmt;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;

use reqwest::RequestBuilder;

use crate::{BoxError, Error, Result, Secret};

/// Gives the bearer token. It is asked before each attempt, so a source that is costly keeps its own cache.
///
/// A [`Secret`] is a source of one fixed token.
pub trait TokenSource: Send + Sync + 'static {
    /// The token to send now.
    fn token(&self) -> impl Future<Output = Result<Secret, BoxError>> + Send;
}

impl TokenSource for Secret {
    async fn token(&self) -> Result<Secret, BoxError> {
        Ok(self.clone())
    }
}

/// A file that is read for each attempt, so that a token which Kubernetes rotates is always the current one.
#[derive(Clone, Debug)]
pub struct TokenFile(PathBuf);

impl TokenFile {
    /// The file need not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }
}

impl TokenSource for TokenFile {
    async fn token(&self) -> Result<Secret, BoxError> {
        let text = tokio::fs::read_to_string(&self.0).await;
        Ok(text.map_err(|error| format!("cannot read {}: {error}", self.0.display()))?.into())
    }
}

type PendingToken = Pin<Box<dyn Future<Output = Result<Secret, BoxError>> + Send>>;

/// Who is calling.
#[derive(Clone)]
pub struct Credentials(Scheme);

#[derive(Clone)]
enum Scheme {
    Basic(String, Secret),
    Bearer(Arc<dyn Fn() -> PendingToken + Send + Sync>),
}

impl Credentials {
    /// An account of the server. The agent takes none.
    pub fn basic(username: impl Into<String>, password: impl Into<Secret>) -> Self {
        Self(Scheme::Basic(username.into(), password.into()))
    }

    /// A microservice's token, which has the role `agent` in the namespace that it names.
    pub fn token(source: impl TokenSource) -> Self {
        let source = Arc::new(source);
        Self(Scheme::Bearer(Arc::new(move || {
            let source = source.clone();
            Box::pin(async move { source.token().await })
        })))
    }

    pub(crate) async fn sign(&self, request: RequestBuilder) -> Result<RequestBuilder> {
        match &self.0 {
            Scheme::Basic(username, password) => Ok(request.basic_auth(username, Some(password.expose()))),
            Scheme::Bearer(source) => {
                let token = source().await.map_err(Error::Token)?;
                let token = token.expose().trim_start_matches('\u{feff}').trim();
                if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                    return Err(Error::Token("it is empty, or is not one word of ASCII".into()));
                }
                Ok(request.bearer_auth(token))
            }
        }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Scheme::Basic(username, password) => f.debug_tuple("Basic").field(username).field(password).finish(),
            Scheme::Bearer(_) => f.write_str("Token"),
        }
    }
}
