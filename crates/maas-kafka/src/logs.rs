//! Which offsets the partitions of a topic hold.

use std::collections::BTreeMap;
use std::ops::Range;

use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::{MetadataResponseBroker, MetadataResponseTopic};
use kafka_protocol::messages::{ListOffsetsRequest, MetadataRequest, MetadataResponse, TopicName};

use crate::KafkaError;
use crate::link::{Link, verdict};

/// The timestamps that stand for the two ends of a log.
const EARLIEST: i64 = -2;
const LATEST: i64 = -1;
/// The replica id of a client that is no broker.
pub(crate) const CONSUMER: i32 = -1;

/// By partition.
pub(crate) type Logs = BTreeMap<i32, Range<i64>>;

#[derive(Clone, Copy)]
pub(crate) enum Isolation {
    Uncommitted = 0,
    /// A log ends where its first open transaction begins.
    Committed = 1,
}

/// It never creates the topic.
pub(crate) fn metadata(link: &Link, topic: &TopicName) -> Result<MetadataResponse, KafkaError> {
    let wanted = vec![MetadataRequestTopic::default().with_name(Some(topic.clone()))];
    link.call(&MetadataRequest::default().with_topics(Some(wanted)).with_allow_auto_topic_creation(false))
}

/// `link` is to `broker`.
pub(crate) fn led_by(
    link: &Link,
    broker: &MetadataResponseBroker,
    topic: &TopicName,
    described: &MetadataResponseTopic,
    isolation: Isolation,
) -> Result<Logs, KafkaError> {
    let led = || described.partitions.iter().filter(|partition| partition.leader_id == broker.node_id);
    if led().next().is_none() {
        return Ok(Logs::new());
    }
    let offsets = |end| -> Result<BTreeMap<i32, i64>, KafkaError> {
        let at_end = |index| ListOffsetsPartition::default().with_partition_index(index).with_timestamp(end);
        let partitions = led().map(|partition| at_end(partition.partition_index)).collect();
        let wanted = ListOffsetsTopic::default().with_name(topic.clone()).with_partitions(partitions);
        let request = ListOffsetsRequest::default().with_replica_id(CONSUMER.into());
        let reply = link.call(&request.with_isolation_level(isolation as i8).with_topics(vec![wanted]))?;
        let answers = reply.topics.iter().flat_map(|topic| &topic.partitions);
        answers.map(|each| verdict(each.error_code, None).map(|()| (each.partition_index, each.offset))).collect()
    };
    let (starts, ends) = (offsets(EARLIEST)?, offsets(LATEST)?);
    Ok(starts.into_iter().filter_map(|(index, start)| Some((index, start..*ends.get(&index)?))).collect())
}
