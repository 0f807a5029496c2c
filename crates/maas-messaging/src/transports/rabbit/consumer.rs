//! One subscription: its queue and bindings, and the task that hands their messages over.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use lapin::options::{
    BasicAckOptions, BasicConsumeOptions, BasicQosOptions, QueueBindOptions, QueueDeclareOptions, QueueDeleteOptions,
};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{Channel, Consumer};
use maas_client::vhosts::Vhost;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::link::{CLOSING, Dialer, Link, failed};
use super::{Queues, drain, names, wire};
use crate::transport::task::{Backoff, Task};
use crate::transport::{Attachment, Subscriber, async_trait};
use crate::transports::access::Access;
use crate::{Error, Result};

/// How long an unnamed subscriber's queue waits for it, after an outage or a crash.
const UNNAMED_EXPIRES_MS: i32 = 5 * 60 * 1000;

struct Member {
    subscriber: Subscriber,
    queue: ShortString,
    settings: Queues,
    dialer: Arc<Dialer>,
    /// Tells it from the group's other members.
    id: u128,
}

pub async fn attach(
    subscriber: Subscriber,
    settings: Queues,
    dialer: Arc<Dialer>,
    mut access: Access<Vhost>,
) -> Result<Box<dyn Attachment>> {
    let queue = names::queue(subscriber.group_on_broker())?;
    let member = Arc::new(Member { subscriber, queue, settings, dialer, id: rand::random() });
    // The credentials may be stale. The cause of a lasting failure should be told before the caller's time is up.
    let (deadline, mut backoff) = (Instant::now() + member.dialer.root.timeout() / 2, Backoff::default());
    let opened = loop {
        match member.open(&mut access).await {
            Err(Error::Unavailable(_)) if Instant::now() < deadline => backoff.pause().await,
            outcome => break outcome?,
        }
    };
    let task = Task::spawn(|stop| Arc::clone(&member).run(opened, access.clone(), stop));
    Ok(Box::new(Attached { member, access, task }))
}

impl Member {
    /// It declares everything each time, since the broker may have lost it, or be another.
    async fn open(&self, access: &mut Access<Vhost>) -> Result<(Link, Consumer)> {
        self.dialer.open(access, |channel| self.declare(channel)).await
    }

    async fn declare(&self, channel: Channel) -> lapin::Result<Consumer> {
        let (queue, none, mut arguments) = (|| self.queue.clone(), FieldTable::default, FieldTable::default());
        let kind = if self.settings.is_quorum { "quorum" } else { "classic" };
        arguments.insert("x-queue-type".into(), AMQPValue::LongString(kind.into()));
        if self.settings.is_quorum {
            // RabbitMQ 4 would drop a message that has come back 20 times.
            arguments.insert("x-delivery-limit".into(), AMQPValue::LongInt(i32::MAX));
        }
        if self.subscriber.group().is_none() {
            arguments.insert("x-expires".into(), AMQPValue::LongInt(UNNAMED_EXPIRES_MS));
        }
        let durable = QueueDeclareOptions { durable: true, ..QueueDeclareOptions::default() };
        channel.queue_declare(queue(), durable, arguments).await?;
        let (root, patterns) = (self.dialer.root.name(), self.subscriber.patterns());
        let keys: BTreeSet<_> = patterns.iter().map(|pattern| names::binding_key(root, pattern)).collect();
        for key in keys {
            channel.queue_bind(queue(), self.dialer.exchange.clone(), key, QueueBindOptions::default(), none()).await?;
        }
        channel.basic_qos(self.settings.prefetch, BasicQosOptions::default()).await?;
        channel.basic_consume(queue(), "".into(), BasicConsumeOptions::default(), none()).await
    }

    async fn run(self: Arc<Self>, mut opened: (Link, Consumer), mut access: Access<Vhost>, stop: CancellationToken) {
        loop {
            let (link, mut deliveries) = opened;
            let outcome = self.consume(&link, &mut deliveries, &mut access, &stop).await;
            if stop.is_cancelled() && self.subscriber.group().is_none() {
                let deleting = link.channel.queue_delete(self.queue.clone(), QueueDeleteOptions::default());
                timeout(CLOSING, deleting).await.ok();
            }
            // First, so that what was fetched ahead is back in its place when the next link reads.
            link.close().await;
            let Some(next) = stop.run_until_cancelled(self.reopen(outcome.err(), &mut access)).await else { return };
            opened = next;
        }
    }

    async fn reopen(&self, failure: Option<Error>, access: &mut Access<Vhost>) -> (Link, Consumer) {
        let (root, mut backoff, mut told) = (self.dialer.root.name(), Backoff::default(), None);
        let mut failure = failure.inspect(|_| access.doubt());
        loop {
            if let Some(cause) = failure {
                if told.as_ref() != Some(&cause) {
                    warn!(root, queue = self.queue.as_str(), %cause, "a subscription was interrupted, and will resume");
                }
                told = Some(cause);
                tokio::select! {
                    () = backoff.pause() => {}
                    () = access.changed() => {}
                }
            }
            match self.open(access).await {
                Ok(opened) => return opened,
                Err(cause) => failure = Some(cause),
            }
        }
    }

    /// Until the link fails, there are other credentials, or it is stopped. A handler that is running may finish.
    async fn consume(
        &self,
        link: &Link,
        deliveries: &mut Consumer,
        access: &mut Access<Vhost>,
        stop: &CancellationToken,
    ) -> Result<()> {
        let mut leaving = pin!(stop.run_until_cancelled(access.changed()));
        loop {
            // lapin's futures never yield while they have more.
            tokio::task::coop::consume_budget().await;
            let delivery = tokio::select! {
                biased;
                _ = &mut leaving => return Ok(()),
                next = deliveries.next() => next,
            };
            let ended = || Error::Unavailable("RabbitMQ ended the consumer; its queue may have been deleted".into());
            let delivery = delivery.ok_or_else(ended)?.map_err(failed)?;
            if !link.is_open() {
                // It is back in the queue already. The cause follows.
                continue;
            }
            if drain::is_marker(&delivery) {
                drain::answer(&link.channel, &delivery, self.id);
            } else if let Some(envelope) = wire::envelope(&self.dialer.root, delivery.data, &delivery.properties) {
                let give_up = async {
                    tokio::select! {
                        _ = &mut leaving => {}
                        () = closed(link) => {}
                    }
                };
                if !self.subscriber.deliver_until(&envelope, give_up).await {
                    return Ok(());
                }
            }
            // It is queued when first polled. Should it be lost with the link, the message comes again.
            link.channel.basic_ack(delivery.delivery_tag, BasicAckOptions::default()).now_or_never();
        }
    }
}

async fn closed(link: &Link) {
    while link.is_open() {
        sleep(Duration::from_secs(1)).await;
    }
}

struct Attached {
    member: Arc<Member>,
    access: Access<Vhost>,
    task: Task,
}

#[async_trait]
impl Attachment for Attached {
    async fn drain(&self) -> Result<()> {
        let Member { dialer, queue, id, .. } = &*self.member;
        let dialer = Dialer::new(dialer.root.clone(), dialer.exchange.clone(), "draining");
        drain::wait(&dialer, self.access.clone(), queue, *id).await
    }

    async fn detach(&self) {
        self.task.stop().await;
    }
}
