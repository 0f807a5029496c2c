//! Follows the control plane's blue/green versions, and keeps maas-server's bg-status up with them.

use std::convert::Infallible;
use std::sync::Arc;

use hyper::body::Bytes;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::backoff::Backoff;
use super::feed::{self, FeedError};
use super::peer::Peer;
use super::version_list::VersionList;
use crate::proxy::Proxy;

pub async fn run(control_plane: Peer, proxy: Arc<Proxy>) {
    let (newest, to_post) = watch::channel(Bytes::new());
    let follower = Follower { control_plane, list: VersionList::default(), newest };
    tokio::join!(follower.run(), publish(to_post, &proxy));
}

struct Follower {
    control_plane: Peer,
    list: VersionList,
    newest: watch::Sender<Bytes>,
}

impl Follower {
    async fn run(mut self) {
        let mut backoff = Backoff::new("watch the control plane's versions");
        loop {
            let Err(error) = self.follow_one_connection(&mut backoff).await;
            sleep(backoff.failed(&error)).await;
        }
    }

    async fn follow_one_connection(&mut self, backoff: &mut Backoff) -> Result<Infallible, FeedError> {
        let mut feed = feed::open(&self.control_plane).await?;
        backoff.reset();
        info!("watching the control plane's versions");
        loop {
            match self.list.apply(&feed.next_message().await?) {
                Ok(json) => drop(self.newest.send_replace(json.into())),
                Err(cause) => warn!(%cause, "skipping a message from the control plane"),
            }
        }
    }
}

/// A newer list cuts a pause short, but never a post: the server might then apply the older list last.
async fn publish(mut newest: watch::Receiver<Bytes>, proxy: &Proxy) {
    let mut backoff = Backoff::new("post the versions");
    while newest.changed().await.is_ok() {
        loop {
            let list = newest.borrow_and_update().clone();
            let Err(error) = super::post(proxy, "/api/v1/bg-status", list).await else { break };
            timeout(backoff.failed(&error), newest.changed()).await.ok();
        }
        backoff.reset();
        info!("synchronised the versions");
    }
}
