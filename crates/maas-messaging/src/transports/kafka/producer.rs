//! Publishing, through a producer that is replaced when its credentials change.

use std::sync::{Arc, Weak};
use std::time::Duration;

use maas_client::topics::Topic;
use parking_lot::RwLock;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer};
use tokio::time::{Instant, sleep, timeout};
use tracing::warn;

use super::client::{Client, Context, PATIENCE, is_denial};
use super::offsets;
use super::settings::Settings;
use crate::transport::Root;
use crate::transport::slot::Slot;
use crate::transport::task::Task;
use crate::transports::access::{Access, outgoing_headers};
use crate::{Envelope, Error, Receipt, Result};

type Producer = Client<ThreadedProducer<Context>>;

const LOOK_AGAIN: Duration = Duration::from_millis(2);

pub struct Publisher {
    shared: Arc<Shared>,
    renewing: Task,
}

struct Shared {
    root: Root,
    gate: RwLock<Gate>,
}

#[derive(Default)]
struct Gate {
    producer: Option<Producer>,
    /// Senders wait meanwhile, so that no message overtakes those of the producer before.
    is_changing: bool,
    /// A message holds the period in which it was taken, so that a flush need not wait for later ones.
    period: Arc<()>,
    earlier_periods: Vec<Weak<()>>,
}

enum Offer {
    Taken(Receipt),
    Full,
    Changing,
}

impl ProducerContext for Context {
    type DeliveryOpaque = Arc<Slot>;

    fn delivery(&self, outcome: &DeliveryResult<'_>, slot: Arc<Slot>) {
        let failure = outcome.as_ref().err().map(|(error, _)| error).inspect(|error| self.0.note(error));
        slot.settle(failure.map_or(Ok(()), |error| Err(not_taken(error))));
    }
}

fn not_taken(error: &KafkaError) -> Error {
    match error.rdkafka_error_code().unwrap_or(Code::Unknown) {
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => Error::Message(
            "the message is too large for Kafka; shorten it, or raise the topic's max.message.bytes".into(),
        ),
        code @ (Code::InvalidRecord | Code::InvalidTimestamp | Code::InvalidTopic | Code::PolicyViolation) => {
            Error::Refused(format!("Kafka refused the message: {code}"))
        }
        // A login that a rotation has ended looks the same.
        code if is_denial(code) => {
            Error::Unavailable(format!("Kafka denied the message: {code}; if this lasts, check the topic's grants"))
        }
        code => Error::Unavailable(format!("Kafka has not acknowledged the message: {code}")),
    }
}

impl Publisher {
    pub async fn connect(
        root: Root,
        settings: Arc<Settings>,
        mut access: Access<Topic>,
        deadline: Instant,
    ) -> Result<Self> {
        let producer = open(&root, &settings, &mut access)?;
        producer.insist(deadline, |producer, topic| offsets::partitions(producer.client(), topic)).await?;
        let gate = RwLock::new(Gate { producer: Some(producer), ..Gate::default() });
        let shared = Arc::new(Shared { root, gate });
        let renewing = Arc::clone(&shared).renew(settings, access);
        Ok(Self {
            shared,
            renewing: Task::spawn(async move |stop| stop.run_until_cancelled(renewing).await.unwrap_or(())),
        })
    }

    pub async fn send(&self, envelope: &Envelope) -> Result<Receipt> {
        let (root, mut waiting_since) = (&self.shared.root, None);
        loop {
            match self.shared.offer(envelope)? {
                Offer::Taken(receipt) => return Ok(receipt),
                Offer::Full if waiting_since.get_or_insert_with(Instant::now).elapsed() >= root.timeout() => {
                    return Err(Error::QueueFull(root.name().to_owned()));
                }
                // Boxed, since every send allocates and copies this future.
                Offer::Full | Offer::Changing => Box::pin(sleep(LOOK_AGAIN)).await,
            }
        }
    }

    pub async fn flush(&self) {
        self.shared.flush().await;
    }

    pub async fn close(&self) {
        self.renewing.stop().await;
        let producer = self.shared.gate.write().producer.take();
        if let Some(producer) = producer {
            producer.close().await;
        }
    }
}

fn open(root: &Root, settings: &Settings, access: &mut Access<Topic>) -> Result<Producer> {
    let topic = access.take();
    Client::new(&settings.producer(&topic, root.timeout())?, topic, access)
}

impl Shared {
    fn offer(&self, envelope: &Envelope) -> Result<Offer> {
        let gate = self.gate.read();
        let (producer, message) = (gate.producer.as_ref().ok_or(Error::Closed)?, &envelope.message);
        if gate.is_changing {
            return Ok(Offer::Changing);
        }
        let empty = OwnedHeaders::new_with_capacity(message.headers().len() + 1);
        let headers = outgoing_headers(envelope, false)
            .fold(empty, |headers, (key, value)| headers.insert(Header { key, value: Some(value) }));
        let slot = Slot::new(&self.root, Some(Arc::clone(&gate.period)));
        let record = BaseRecord::with_opaque_to(&producer.topic.name, Arc::clone(&slot))
            .key(message.key().unwrap_or(envelope.topic.as_str()))
            .payload(&message.payload()[..])
            .headers(headers);
        match producer.send(record).map_err(|(error, _)| error) {
            Ok(()) => Ok(Offer::Taken(Receipt::of(slot))),
            Err(KafkaError::MessageProduction(Code::QueueFull)) => Ok(Offer::Full),
            Err(error) => {
                producer.observer.note(&error);
                Err(not_taken(&error))
            }
        }
    }

    async fn flush(&self) {
        let awaited = {
            let Gate { period: current, earlier_periods: earlier, .. } = &mut *self.gate.write();
            earlier.retain(|period| period.strong_count() > 0);
            earlier.push(Arc::downgrade(&std::mem::take(current)));
            earlier.clone()
        };
        while awaited.iter().any(|period| period.strong_count() > 0) {
            sleep(LOOK_AGAIN).await;
        }
    }

    async fn renew(self: Arc<Self>, settings: Arc<Settings>, mut access: Access<Topic>) {
        loop {
            let Some(observer) = self.gate.read().producer.as_ref().map(|one| Arc::clone(&one.observer)) else {
                return;
            };
            let spent = async {
                observer.spent.notified().await;
                // Time for MaaS to answer, and a brake on a refusal that lasts.
                sleep(Duration::from_secs(1)).await;
            };
            tokio::select! {
                () = access.changed() => {}
                () = spent => {}
            }
            match open(&self.root, &settings, &mut access) {
                Ok(new) => self.replace(new).await,
                Err(cause) => warn!(root = self.root.name(), %cause, "the Kafka producer keeps its old credentials"),
            }
        }
    }

    /// What the old one cannot send in time fails as unavailable, which a `publish` then repeats on the new one.
    async fn replace(&self, new: Producer) {
        self.gate.write().is_changing = true;
        timeout(PATIENCE.min(self.root.timeout() / 2), self.flush()).await.ok();
        let old = self.gate.write().producer.replace(new);
        if let Some(old) = old {
            old.close().await;
        }
        self.gate.write().is_changing = false;
    }
}
