//! How many messages a topic holds, and who reads them.
//!
//! No request names the groups of a topic, so each broker is asked about all that it coordinates. That can take long,
//! and so has a thread and connections of its own.

mod groups;

use std::collections::BTreeMap;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{ListOffsetsRequest, MetadataRequest, TopicName};
use kafka_protocol::protocol::StrBytes;
use maas_domain::inventory::Usage;

use crate::KafkaError;
use crate::batcher::{Call, Courier, Outcome};
use crate::link::{Link, address_of, verdict};
use crate::session::Endpoint;

/// The timestamps that stand for the two ends of a log.
const EARLIEST: i64 = -2;
const LATEST: i64 = -1;
/// The replica id of a client that is no broker.
const CONSUMER: i32 = -1;
/// A new topic has no leaders at first, and a coordinator takes a moment to load its groups.
const PATIENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(100);

/// The offsets that each partition holds.
type Logs = BTreeMap<i32, Range<i64>>;

pub(crate) struct Inquiry {
    pub topic: String,
}

impl Call for Inquiry {
    type Reply = Usage;

    fn subject(&self) -> &str {
        &self.topic
    }

    fn records(&self) -> usize {
        1
    }

    fn travels_with(&self, other: &Self) -> bool {
        self.topic == other.topic
    }

    fn repeats(&self, _: &Self) -> bool {
        true
    }

    fn commits(&self) -> bool {
        false
    }
}

pub(crate) struct Inquirer {
    pub endpoint: Endpoint,
}

impl Courier for Inquirer {
    type Call = Inquiry;
    type Session = Link;

    fn connect(&self) -> Result<Link, KafkaError> {
        Link::to_any(&self.endpoint)
    }

    fn is_sound(link: &Link) -> bool {
        link.is_sound()
    }

    fn send(&self, link: &Link, inquiries: &[Inquiry]) -> Vec<Outcome<Inquiry>> {
        inquiries.iter().map(|inquiry| self.insist(link, &StrBytes::from(inquiry.topic.clone()).into())).collect()
    }
}

impl Inquirer {
    fn insist(&self, link: &Link, topic: &TopicName) -> Result<Usage, KafkaError> {
        let started = Instant::now();
        loop {
            // The broker may have closed a kept connection.
            let usage = if link.is_sound() { self.inquire(link, topic) } else { self.inquire(&self.connect()?, topic) };
            match usage {
                Err(KafkaError::Unavailable(_) | KafkaError::Absent) if started.elapsed() < PATIENCE => {
                    thread::sleep(PAUSE);
                }
                usage => return usage,
            }
        }
    }

    fn inquire(&self, link: &Link, topic: &TopicName) -> Result<Usage, KafkaError> {
        let give_up = Instant::now() + self.endpoint.timeout;
        let wanted = vec![MetadataRequestTopic::default().with_name(Some(topic.clone()))];
        let request = MetadataRequest::default().with_topics(Some(wanted)).with_allow_auto_topic_creation(false);
        let metadata = link.call(&request)?;
        let described = metadata.topics.first().ok_or_else(|| unavailable("its answer left the topic out"))?;
        if described.error_code == ResponseError::UnknownTopicOrPartition.code() {
            return Ok(Usage::default());
        }
        verdict(described.error_code, None)?;

        let (mut logs, mut links) = (Logs::new(), Vec::new());
        for broker in &metadata.brokers {
            let link = Link::open(&self.endpoint, &[address_of(broker)])?;
            let led = described.partitions.iter().filter(|partition| partition.leader_id == broker.node_id);
            let led: Vec<_> = led.map(|partition| partition.partition_index).collect();
            if !led.is_empty() {
                let (starts, ends) = (offsets(&link, topic, &led, EARLIEST)?, offsets(&link, topic, &led, LATEST)?);
                logs.extend(starts.into_iter().filter_map(|(index, start)| Some((index, start..*ends.get(&index)?))));
            }
            links.push(link);
        }
        if logs.len() < described.partitions.len() {
            return Err(unavailable("a partition of the topic has no leader"));
        }
        let mut readers = Vec::new();
        for link in &links {
            readers.extend(groups::readers(link, topic, &logs, give_up)?);
        }
        Ok(Usage::of_topic(logs.values().map(|log| distance(log.start, log.end)).sum(), readers))
    }
}

fn offsets(link: &Link, topic: &TopicName, partitions: &[i32], end: i64) -> Result<BTreeMap<i32, i64>, KafkaError> {
    let partition = |index: &i32| ListOffsetsPartition::default().with_partition_index(*index).with_timestamp(end);
    let wanted = ListOffsetsTopic::default()
        .with_name(topic.clone())
        .with_partitions(partitions.iter().map(partition).collect());
    let reply = link.call(&ListOffsetsRequest::default().with_replica_id(CONSUMER.into()).with_topics(vec![wanted]))?;
    let answers = reply.topics.iter().flat_map(|topic| &topic.partitions);
    answers.map(|each| verdict(each.error_code, None).map(|()| (each.partition_index, each.offset))).collect()
}

/// Zero if `to` comes first.
fn distance(from: i64, to: i64) -> u64 {
    u64::try_from(to.saturating_sub(from)).unwrap_or_default()
}

fn unavailable(cause: &str) -> KafkaError {
    KafkaError::Unavailable(cause.into())
}
