//! Subscribing: as a member of a consumer group, or alone with all partitions.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use maas_client::topics::Topic;
use parking_lot::Mutex;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message as _, Offset};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::client::{Client, PATIENCE};
use super::offsets::{self, Offsets};
use super::settings::Settings;
use crate::transport::task::Task;
use crate::transport::{Attachment, Root, Subscriber, async_trait};
use crate::transports::access::{Access, incoming};
use crate::{BoxError, Envelope, Error, Message, Result};

type Consumer = Client<offsets::Consumer>;

const PARTITION_CHECK: Duration = Duration::from_secs(10);
/// No repeat begins later than this after a failure, since a member that does not poll holds up its group.
const RETRY_IN_PLACE: Duration = Duration::from_secs(5);

pub struct Attached {
    reader: Arc<Reader>,
    access: Access<Topic>,
    task: Task,
}

struct Reader {
    subscriber: Subscriber,
    settings: Arc<Settings>,
    /// How far an unnamed subscriber has come. The broker keeps that for a group.
    own_offsets: Option<Mutex<Offsets>>,
}

pub async fn attach(
    subscriber: Subscriber,
    settings: Arc<Settings>,
    mut access: Access<Topic>,
    deadline: Instant,
) -> Result<Attached> {
    let mut reader = Reader { subscriber, settings, own_offsets: None };
    let consumer = loop {
        let consumer = reader.open(&mut access)?;
        let placing = async {
            match reader.subscriber.group() {
                Some(_) => consumer.insist(deadline, offsets::start_group).await.map(|()| None),
                None => consumer.insist(deadline, offsets::ends).await.map(Some),
            }
        };
        let start = tokio::select! {
            start = placing => start?,
            // A rotation may just have ended the login.
            () = access.changed() => continue,
            // It has no partition yet, but tells of its failures only while it is polled.
            () = consumer.stream().for_each(|_| std::future::ready(())) => continue,
        };
        reader.own_offsets = start.map(Mutex::new);
        break consumer;
    };
    let reader = Arc::new(reader);
    let task = Task::spawn(|stop| Arc::clone(&reader).run(consumer, access.clone(), stop));
    Ok(Attached { reader, access, task })
}

fn unavailable(error: KafkaError) -> Error {
    Error::Unavailable(format!("Kafka does not answer: {error}"))
}

impl Reader {
    fn open(&self, access: &mut Access<Topic>) -> Result<Consumer> {
        let topic = access.take();
        Client::new(&self.settings.consumer(&topic, &self.subscriber)?, topic, access)
    }

    /// Reads with one consumer after another.
    async fn run(self: Arc<Self>, mut consumer: Consumer, mut access: Access<Topic>, stop: CancellationToken) {
        loop {
            let ending = stop.child_token();
            let watching = async {
                let next = ending.run_until_cancelled(self.successor(&consumer, &mut access)).await;
                ending.cancel();
                next
            };
            let (next, ()) = tokio::join!(watching, self.read(&consumer, &ending));
            let old = Arc::clone(&consumer.topic);
            consumer.close().await;
            let Some(next) = next.filter(|_| !stop.is_cancelled()) else { return };
            if let Some(own) = &self.own_offsets
                && (&old.instance, &old.name) != (&next.topic.instance, &next.topic.name)
            {
                own.lock().clear();
            }
            consumer = next;
        }
    }

    /// Keeps `consumer` supplied with partitions, until another should take its place.
    async fn successor(&self, consumer: &Consumer, access: &mut Access<Topic>) -> Consumer {
        let root = self.subscriber.root().name();
        loop {
            let spent = async {
                tokio::select! {
                    () = consumer.observer.spent.notified() => {}
                    Err(cause) = self.claim_partitions(consumer) => warn!(root, %cause, "a Kafka consumer cannot start"),
                }
                // Time for MaaS to answer, and a brake on a refusal that lasts.
                sleep(Duration::from_secs(2)).await;
            };
            tokio::select! {
                () = access.changed() => {}
                () = spent => {}
            }
            match self.open(access) {
                Ok(next) => return next,
                Err(cause) => warn!(root, %cause, "a Kafka consumer keeps its old credentials"),
            }
        }
    }

    async fn claim_partitions(&self, consumer: &Consumer) -> KafkaResult<()> {
        let topic = &consumer.topic.name;
        let Some(own) = &self.own_offsets else { return consumer.subscribe(&[topic]) };
        let mut partitions: Vec<i32> = own.lock().keys().copied().collect();
        loop {
            let assigned = consumer.assignment()?;
            partitions.retain(|partition| assigned.find_partition(topic, *partition).is_none());
            if !partitions.is_empty() {
                // All of a partition that was added later is new.
                let start = |partition| own.lock().get(&partition).map_or(Offset::Beginning, |at| Offset::Offset(*at));
                consumer
                    .incremental_assign(&offsets::list(topic, partitions.iter().map(|one| (*one, start(*one))))?)?;
            }
            sleep(PARTITION_CHECK).await;
            let found = consumer.ask(|consumer, topic| offsets::partitions(consumer.client(), topic)).await;
            partitions = found.unwrap_or_default();
        }
    }

    async fn read(&self, consumer: &Consumer, ending: &CancellationToken) {
        let (mut records, mut tick) = (consumer.stream(), interval(Duration::from_secs(1)));
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !ending.is_cancelled() {
            // The stream never yields to the runtime while it has records.
            tokio::task::consume_budget().await;
            let next = match records.next().now_or_never() {
                Some(next) => next,
                None => tokio::select! {
                    next = records.next() => next,
                    () = ending.cancelled() => return,
                    _ = tick.tick() => {
                        self.pass_markers(consumer).ok();
                        continue;
                    }
                },
            };
            match next {
                Some(Ok(record)) => {
                    // The first try keeps no copy of the message.
                    if let Some(envelope) = envelope(self.subscriber.root(), &record)
                        && let Err(cause) = self.subscriber.deliver(envelope).await
                        && !Box::pin(self.retry(consumer, &record, cause, ending)).await
                    {
                        continue;
                    }
                    match &self.own_offsets {
                        Some(own) => drop(own.lock().insert(record.partition(), record.offset() + 1)),
                        // It fails if the partition has gone to another member, which then repeats the message.
                        None => drop(consumer.store_offset_from_message(&record)),
                    }
                }
                Some(Err(error)) => consumer.observer.note(&error),
                None => return,
            }
        }
    }

    /// False if it is not done with: then the partition has been wound back to it, or the consumer is ending.
    async fn retry(
        &self,
        consumer: &Consumer,
        record: &BorrowedMessage<'_>,
        cause: BoxError,
        ending: &CancellationToken,
    ) -> bool {
        let Some(envelope) = envelope(self.subscriber.root(), record) else { return true };
        let (partition, offset) = (record.partition(), Offset::Offset(record.offset()));
        let wind_back =
            move |consumer: &offsets::Consumer, topic: &str| consumer.seek(topic, partition, offset, PATIENCE);
        loop {
            let give_up = timeout(RETRY_IN_PLACE, ending.cancelled()).map(drop);
            if self.subscriber.repeat_until(&envelope, cause.to_string(), give_up).await {
                return true;
            }
            if ending.is_cancelled() || consumer.ask(wind_back).await.is_ok() {
                return false;
            }
        }
    }

    /// Another producer's transactions leave markers, which have offsets but are never delivered.
    fn pass_markers(&self, consumer: &Consumer) -> KafkaResult<()> {
        let positions = offsets::known(&consumer.position()?)?;
        match &self.own_offsets {
            Some(own) => own.lock().extend(positions),
            None if positions.is_empty() => {}
            None => {
                let positions = positions.into_iter().map(|(partition, at)| (partition, Offset::Offset(at)));
                consumer.store_offsets(&offsets::list(&consumer.topic.name, positions)?)?;
            }
        }
        Ok(())
    }
}

fn envelope(root: &Root, record: &BorrowedMessage<'_>) -> Option<Envelope> {
    let headers = record.headers().into_iter().flat_map(|headers| {
        // rdkafka panics on a name that is not UTF-8, which only a foreign message can have.
        (0..headers.count()).filter_map(|place| catch_unwind(AssertUnwindSafe(|| headers.try_get(place))).ok()?)
    });
    let headers = headers.map(|header| (header.key, as_text(header.value.unwrap_or_default())));
    let payload = Bytes::copy_from_slice(record.payload().unwrap_or_default());
    let envelope = incoming(root, Message::new(payload), headers)?;
    Some(match record.key().filter(|key| *key != envelope.topic.as_str().as_bytes()) {
        Some(key) => Envelope::new(envelope.topic, envelope.message.with_key(as_text(key))),
        None => envelope,
    })
}

/// The lossy reading alone is several times slower on valid text.
fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

#[async_trait]
impl Attachment for Attached {
    async fn drain(&self) -> Result<()> {
        // One that joins nothing, so that it holds up no change of the one that reads.
        let onlooker = self.reader.open(&mut self.access.clone())?;
        let mut ahead = onlooker.ask(offsets::ends_to_reach).await.map_err(unavailable)?;
        while !ahead.is_empty() {
            let asked = ahead.clone();
            let reached = match &self.reader.own_offsets {
                Some(own) => own.lock().clone(),
                None => {
                    let committed = onlooker.ask(move |consumer, topic| offsets::committed(consumer, topic, &asked));
                    committed.await.map_err(unavailable)?
                }
            };
            ahead.retain(|partition, end| reached.get(partition).is_none_or(|at| at < end));
            sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    async fn detach(&self) {
        self.task.stop().await;
    }
}
