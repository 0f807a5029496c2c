//! Asks for a root's consumers, hears their adverts, and advertises this process's own.
//!
//! It goes through `Messaging` as an application would, so it follows the multicast root when that moves.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::Node;
use super::advert::{Advert, Discover, as_message};
use crate::transport::task::Backoff;
use crate::{Envelope, Message, Messaging, Result, Subscribed, Subscription, Topic};

/// Discovers that come together share one answer.
const ANSWER_GAP: Duration = Duration::from_millis(100);

pub async fn run(node: Arc<Node>, stop: CancellationToken) {
    let work = async {
        let _hearing = persist(|| hear(&node)).await;
        tokio::join!(keep_asking(&node), keep_advertising(&node));
    };
    stop.run_until_cancelled(work).await;
}

async fn persist<T, F: Future<Output = Result<T>>>(mut step: impl FnMut() -> F) -> T {
    let mut backoff = Backoff::default();
    loop {
        match step().await {
            Ok(outcome) => return outcome,
            Err(error) => debug!(%error, "discovery failed, and will try again"),
        }
        backoff.pause().await;
    }
}

/// It holds `Messaging` only while it hands over, so that waiting for an outage to end keeps nothing alive.
pub async fn announce(node: &Node, topic: &Topic, message: Message) -> Result<()> {
    let receipt = Messaging::upgrade(&node.hub)?.send(topic, message).await?;
    receipt.await
}

async fn hear(node: &Arc<Node>) -> Result<Subscribed> {
    let topics =
        Subscription::to(node.settings.advertisement_topic.as_str()).and(node.settings.discover_topic.as_str());
    let weak = Arc::downgrade(node);
    let handler = move |Envelope { topic, message }| {
        if let Some(node) = weak.upgrade() {
            let (settings, root, payload) = (&node.settings, node.root.name(), message.payload());
            match Advert::read(payload).filter(|_| topic == settings.advertisement_topic) {
                Some(advert) if advert.context == root => node.router.learn(advert),
                None if topic == settings.discover_topic
                    && serde_json::from_slice(payload).is_ok_and(|asked: Discover| asked.context == root) =>
                {
                    node.advertise.notify_one();
                }
                _ => {}
            }
        }
        ready(Ok(()))
    };
    Messaging::upgrade(&node.hub)?.subscribe(topics, handler).await
}

/// At the start, and whenever adverts may have been missed.
async fn keep_asking(node: &Node) {
    let settings = &node.settings;
    let watch = |topic: &Topic| Messaging::upgrade(&node.hub)?.reconnected(topic.root());
    let discover = as_message(&Discover { context: node.root.name().to_owned() });
    while let (Ok(adverts_back), Ok(discovers_back)) =
        (watch(&settings.advertisement_topic), watch(&settings.discover_topic))
    {
        node.advertise.notify_one();
        persist(|| announce(node, &settings.discover_topic, discover.clone())).await;
        tokio::select! {
            () = adverts_back => {}
            () = discovers_back => {}
        }
    }
}

async fn keep_advertising(node: &Node) {
    loop {
        timeout(node.settings.advertise_interval, node.advertise.notified()).await.ok();
        let advertise = |advert| announce(node, &node.settings.advertisement_topic, as_message(&advert));
        persist(|| try_join_all(node.renew_adverts().into_iter().map(advertise))).await;
        sleep(ANSWER_GAP).await;
    }
}
