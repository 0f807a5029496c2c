//! Publishing, through a producer that is replaced when its credentials change.

use std::sync::{Arc, Weak};
use std::time::Duration;

use maas_client::topics::Topic;
use parking_lot::Mutex;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer};
use tokio::sync::{RwLock, oneshot};
use tokio::time::{Instant, sleep, timeout};
use tracing::warn;

use super::client::{Client, Context, PATIENCE, is_denial};
use super::offsets;
use super::settings::Settings;
use crate::transport::Root;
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
    /// Written while it is replaced, so that no message overtakes those of the producer before.
    producer: RwLock<Option<Producer>>,
    periods: Mutex<Periods>,
}

/// A message holds the period in which it was taken, so that a flush need not wait for later ones.
#[derive(Default)]
struct Periods {
    current: Arc<()>,
    earlier: Vec<Weak<()>>,
}

/// Goes through librdkafka with its message.
pub struct Ticket {
    outcome: oneshot::Sender<Result<()>>,
    _period: Arc<()>,
}

impl ProducerContext for Context {
    type DeliveryOpaque = Box<Ticket>;

    fn delivery(&self, outcome: &DeliveryResult<'_>, ticket: Box<Ticket>) {
        let failure = outcome.as_ref().err().map(|(error, _)| error).inspect(|error| self.0.note(error));
        ticket.outcome.send(failure.map_or(Ok(()), |error| Err(not_taken(error)))).ok();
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
        let shared = Arc::new(Shared { root, producer: RwLock::new(Some(producer)), periods: Mutex::default() });
        let renewing = Arc::clone(&shared).renew(settings, access);
        Ok(Self {
            shared,
            renewing: Task::spawn(async move |stop| stop.run_until_cancelled(renewing).await.unwrap_or(())),
        })
    }

    pub async fn send(&self, envelope: &Envelope) -> Result<Receipt> {
        let mut waiting_since = None;
        loop {
            if let Some(receipt) = self.shared.offer(self.shared.producer.read().await.as_ref(), envelope)? {
                return Ok(receipt);
            }
            if waiting_since.get_or_insert_with(Instant::now).elapsed() >= self.shared.root.timeout() {
                return Err(Error::QueueFull(self.shared.root.name().to_owned()));
            }
            sleep(LOOK_AGAIN).await;
        }
    }

    pub async fn flush(&self) {
        self.shared.flush().await;
    }

    pub async fn close(&self) {
        self.renewing.stop().await;
        let producer = self.shared.producer.write().await.take();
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
    /// `None` if the queue is full.
    fn offer(&self, producer: Option<&Producer>, envelope: &Envelope) -> Result<Option<Receipt>> {
        let (producer, message) = (producer.ok_or(Error::Closed)?, &envelope.message);
        let empty = OwnedHeaders::new_with_capacity(message.headers().len() + 1);
        let headers = outgoing_headers(envelope, false)
            .fold(empty, |headers, (key, value)| headers.insert(Header { key, value: Some(value) }));
        let (outcome, receipt) = oneshot::channel();
        let ticket = Box::new(Ticket { outcome, _period: Arc::clone(&self.periods.lock().current) });
        let record = BaseRecord::with_opaque_to(&producer.topic.name, ticket)
            .key(message.key().unwrap_or(envelope.topic.as_str()))
            .payload(&message.payload()[..])
            .headers(headers);
        match producer.send(record) {
            Ok(()) => Ok(Some(Receipt::pending(async { receipt.await.unwrap_or(Err(Error::Closed)) }))),
            Err((KafkaError::MessageProduction(Code::QueueFull), _)) => Ok(None),
            Err((error, _)) => {
                producer.observer.note(&error);
                Err(not_taken(&error))
            }
        }
    }

    async fn flush(&self) {
        let awaited = {
            let Periods { current, earlier } = &mut *self.periods.lock();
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
            let Some(observer) = self.producer.read().await.as_ref().map(|one| Arc::clone(&one.observer)) else {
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
        let mut producer = self.producer.write().await;
        timeout(PATIENCE.min(self.root.timeout() / 2), self.flush()).await.ok();
        if let Some(old) = producer.replace(new) {
            old.close().await;
        }
    }
}
