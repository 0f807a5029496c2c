//! A platform service that a job calls with the agent's own token.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::uri::Scheme;
use http::{HeaderMap, HeaderValue, Uri};
use maas_runtime::settings::SettingError;

use super::config::PeerAddress;
use crate::connect::{self, Connector};

/// For one call, from connecting to the end of the reply.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum OwnTokenError {
    #[error("cannot read {}; mend that file, or SYNC_TOKEN_FILE", .0.display())]
    Unreadable(PathBuf, #[source] io::Error),
    #[error("{} does not hold a token on one line; mend that file, or SYNC_TOKEN_FILE", .0.display())]
    Malformed(PathBuf),
}

pub struct Peer {
    pub uri: Uri,
    pub connector: Connector,
    token_file: PathBuf,
}

impl Peer {
    pub fn new(PeerAddress { setting, uri }: PeerAddress, token_file: &Path) -> Result<Self, SettingError> {
        let connector = connect::connector(setting, uri.scheme().unwrap_or(&Scheme::HTTP))?;
        Ok(Self { uri, connector, token_file: token_file.into() })
    }

    /// Adds the token, if there is one. The file is read each time, since Kubernetes rotates it.
    pub async fn sign(&self, headers: &mut HeaderMap) -> Result<(), OwnTokenError> {
        let token = match tokio::fs::read_to_string(&self.token_file).await {
            Ok(text) if text.trim().is_empty() => return Ok(()),
            Ok(text) => text,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(OwnTokenError::Unreadable(self.token_file.clone(), error)),
        };
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| OwnTokenError::Malformed(self.token_file.clone()))?;
        bearer.set_sensitive(true);
        headers.insert(AUTHORIZATION, bearer);
        Ok(())
    }
}
