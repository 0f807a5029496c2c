//! Hands the tenant manager's list to maas-server, once. The tenant manager posts later tenants itself.

use std::error::Error;
use std::sync::Arc;

use http::{Request, StatusCode};
use http_body_util::{BodyExt, Empty, LengthLimitError, Limited};
use hyper::body::Bytes;
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::TokioExecutor;
use tokio::time::timeout;
use tracing::info;

use super::backoff::Backoff;
use super::peer::{CALL_TIMEOUT, OwnTokenError, Peer};
use crate::proxy::{MAX_BODY_BYTES, Proxy};

#[derive(Debug, thiserror::Error)]
enum FetchError {
    #[error(transparent)]
    Token(#[from] OwnTokenError),
    #[error("no reply; check APIGATEWAY_TENANT_MANAGER_URL, or set TENANT_SYNC_ENABLED=false")]
    NoReply(#[from] legacy::Error),
    #[error("no whole reply within {CALL_TIMEOUT:?}")]
    TimedOut,
    #[error("it answered {0}")]
    Rejected(StatusCode),
    #[error("the reply broke off")]
    BrokeOff(#[source] Box<dyn Error + Send + Sync>),
    #[error("the list is over the {} MiB that maas-server takes", MAX_BODY_BYTES >> 20)]
    TooLarge,
}

pub async fn run(tenant_manager: Peer, proxy: Arc<Proxy>) {
    let fetch = || async { timeout(CALL_TIMEOUT, fetch(&tenant_manager)).await.unwrap_or(Err(FetchError::TimedOut)) };
    let tenants = Backoff::new("get the tenants from the tenant manager").retry(fetch).await;

    let post = || super::post(&proxy, "/api/v1/synchronize-tenants", tenants.clone());
    Backoff::new("post the tenants").retry(post).await;
    info!("synchronised the tenants");
}

async fn fetch(tenant_manager: &Peer) -> Result<Bytes, FetchError> {
    let mut request = Request::new(Empty::<Bytes>::new());
    *request.uri_mut() = tenant_manager.uri.clone();
    tenant_manager.sign(request.headers_mut()).await?;

    let client = Client::builder(TokioExecutor::new()).build(tenant_manager.connector.clone());
    let reply = client.request(request).await?;
    if reply.status() != StatusCode::OK {
        return Err(FetchError::Rejected(reply.status()));
    }
    match Limited::new(reply.into_body(), MAX_BODY_BYTES).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(FetchError::TooLarge),
        Err(error) => Err(FetchError::BrokeOff(error)),
    }
}
