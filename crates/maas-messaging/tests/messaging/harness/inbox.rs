//! Sending and receiving in a test.

use std::time::Duration;

use maas_messaging::{Envelope, Message, Messaging, Subscribed, Subscription};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::{Site, in_time};

/// A subscription whose handler keeps what it gets.
pub struct Inbox {
    pub subscribed: Subscribed,
    pub received: mpsc::UnboundedReceiver<Envelope>,
}

impl Inbox {
    pub async fn of(messaging: &Messaging, subscription: Subscription) -> Self {
        let (sender, received) = mpsc::unbounded_channel();
        let handler = move |envelope| {
            sender.send(envelope).ok();
            std::future::ready(Ok(()))
        };
        Self { subscribed: messaging.subscribe(subscription, handler).await.unwrap(), received }
    }

    pub async fn next(&mut self) -> Envelope {
        in_time("a message", self.received.recv()).await.expect("the subscription has ended")
    }

    pub async fn next_text(&mut self) -> String {
        text(&self.next().await.message)
    }

    /// The payloads that come before the marker. What is not among them, and has the marker's key, is not coming.
    pub async fn until(&mut self, marker: &str) -> Vec<String> {
        let mut texts = Vec::new();
        loop {
            match self.next_text().await {
                text if text == marker => return texts,
                text => texts.push(text),
            }
        }
    }
}

pub fn text(message: &Message) -> String {
    String::from_utf8_lossy(message.payload()).into_owned()
}

/// All with one key, so that they keep their order whatever their topics.
pub async fn publish(messaging: &Messaging, topic: &str, text: &str) {
    messaging.publish(topic, Message::new(text.to_owned()).with_key("one")).await.unwrap();
}

/// The root's count of drops, after a message whose receipt nobody keeps.
pub async fn dropped_without_receipt(messaging: &Messaging, site: &Site, message: Message) -> u64 {
    drop(messaging.send(site.topic("a"), message).await.unwrap());
    messaging.flush().await;
    messaging.counts()[&site.root].dropped
}

/// A direct producer takes a moment to hear of another process's consumer.
pub async fn publish_once_found(messaging: &Messaging, topic: &str, message: Message) {
    let trying = async {
        loop {
            match messaging.publish(topic, message.clone()).await {
                Err(maas_messaging::Error::NoConsumer(_)) => sleep(Duration::from_millis(20)).await,
                outcome => return outcome.unwrap(),
            }
        }
    };
    in_time("a consumer", trying).await;
}
