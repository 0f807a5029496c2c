//! An application's own kind of transport: it prints each message, and hands it straight to the subscribers.

use std::sync::{Arc, Weak};

use maas_messaging::transport::{Attachment, Binding, Root, Subscriber, Transport, async_trait};
use maas_messaging::{BoxError, Config, Envelope, Message, Messaging, Receipt, Result, Subscription};
use tokio::sync::Mutex;

struct Console {
    prefix: String,
}

struct Printer {
    prefix: String,
    subscribers: Mutex<Vec<Weak<Subscriber>>>,
}

/// Its subscriber gets messages for as long as it holds it.
struct Listening(Mutex<Option<Arc<Subscriber>>>);

#[async_trait]
impl Transport for Console {
    async fn bind(&self, _: Root) -> Result<Arc<dyn Binding>> {
        Ok(Arc::new(Printer { prefix: self.prefix.clone(), subscribers: Mutex::default() }))
    }
}

#[async_trait]
impl Binding for Printer {
    async fn send(&self, envelope: Envelope) -> Result<Receipt> {
        println!("{} {}", self.prefix, envelope.topic);
        let subscribers: Vec<_> = self.subscribers.lock().await.iter().filter_map(Weak::upgrade).collect();
        for subscriber in subscribers {
            // It passes over what does not match.
            subscriber.deliver_once(envelope.clone()).await;
        }
        Ok(Receipt::accepted())
    }

    async fn attach(&self, subscriber: Subscriber) -> Result<Box<dyn Attachment>> {
        let (subscriber, mut all) = (Arc::new(subscriber), self.subscribers.lock().await);
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&subscriber));
        Ok(Box::new(Listening(Mutex::new(Some(subscriber)))))
    }
}

#[async_trait]
impl Attachment for Listening {
    /// Nothing ever waits here.
    async fn drain(&self) -> Result<()> {
        Ok(())
    }

    async fn detach(&self) {
        self.0.lock().await.take();
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let config = Config::from_yaml(
        "transports: [{name: main, kind: console, rootContexts: [fleet], properties: {prefix: sent}}]",
    )?;
    let messaging = Messaging::builder()
        .transport("console", |properties| Ok(Console { prefix: properties.text("prefix")?.unwrap_or_default() }))
        .start(config)
        .await?;

    let handler = async |received: Envelope| {
        println!("received {}", received.topic);
        Ok(())
    };
    let _subscribed = messaging.subscribe(Subscription::to("fleet/leeds/*"), handler).await?;
    for topic in ["fleet/york/van-3", "fleet/leeds/van-17"] {
        messaging.publish(topic, Message::new("has left")).await?;
    }

    messaging.shutdown().await;
    Ok(())
}
