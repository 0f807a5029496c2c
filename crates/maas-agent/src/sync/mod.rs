//! The jobs that copy the platform's state to maas-server.
//!
//! Invariant: a job never stops the agent or holds up anything else. It logs a failure and tries again.

mod backoff;
mod config;
mod feed;
mod peer;
mod tenants;
mod version_list;
mod versions;

use std::sync::Arc;

use http::StatusCode;
use hyper::body::Bytes;
use maas_runtime::request_id::RequestId;
use maas_runtime::settings::SettingError;

pub use self::config::SyncConfig;
use self::peer::Peer;
use crate::proxy::Proxy;
use crate::refusal::Refusal;

/// Starts the jobs that are switched on. They end with the process.
pub fn start(config: SyncConfig, proxy: &Arc<Proxy>) -> Result<(), SettingError> {
    if let Some(address) = config.tenant_manager {
        tokio::spawn(tenants::run(Peer::new(address, &config.token_file)?, Arc::clone(proxy)));
    }
    if let Some(address) = config.control_plane {
        tokio::spawn(versions::run(Peer::new(address, &config.token_file)?, Arc::clone(proxy)));
    }
    Ok(())
}

#[derive(Debug, thiserror::Error)]
enum PostError {
    #[error(transparent)]
    NotSent(#[from] Refusal),
    #[error("maas-server answered {0} to request {1}")]
    Rejected(StatusCode, RequestId),
}

async fn post(proxy: &Proxy, path: &'static str, json: Bytes) -> Result<(), PostError> {
    let id = RequestId::generate();
    match proxy.post(path, json, &id).await? {
        StatusCode::OK => Ok(()),
        status => Err(PostError::Rejected(status, id)),
    }
}
