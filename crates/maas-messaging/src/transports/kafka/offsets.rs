//! Blocking questions about a topic's partitions and a group's offsets.

use std::collections::BTreeMap;

use rdkafka::client::Client;
use rdkafka::consumer::{CommitMode, Consumer as _, StreamConsumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};

use super::client::{Context, PATIENCE};

pub type Consumer = StreamConsumer<Context>;
/// The next offset to read, by partition.
pub type Offsets = BTreeMap<i32, i64>;

pub fn list(topic: &str, offsets: impl IntoIterator<Item = (i32, Offset)>) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition_offset(topic, partition, offset)?;
    }
    Ok(list)
}

/// Leaves out the partitions that have none.
pub fn known(list: &TopicPartitionList) -> KafkaResult<Offsets> {
    let mut offsets = Offsets::new();
    for element in list.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            offsets.insert(element.partition(), offset);
        }
    }
    Ok(offsets)
}

pub fn partitions(client: &Client<Context>, topic: &str) -> KafkaResult<Vec<i32>> {
    let metadata = client.fetch_metadata(Some(topic), PATIENCE)?;
    let found = metadata.topics().first();
    match found.filter(|found| found.error().is_none() && !found.partitions().is_empty()) {
        Some(found) => Ok(found.partitions().iter().map(|partition| partition.id()).collect()),
        None => {
            let code = found.and_then(|found| found.error()).map_or(Code::UnknownTopicOrPartition, Code::from);
            Err(KafkaError::MetadataFetch(code))
        }
    }
}

/// `edge` is the beginning or the end.
fn edges(consumer: &Consumer, topic: &str, edge: Offset) -> KafkaResult<Offsets> {
    let asked = list(topic, partitions(consumer.client(), topic)?.into_iter().map(|partition| (partition, edge)))?;
    let (count, found) = (asked.count(), known(&consumer.offsets_for_times(asked, PATIENCE)?)?);
    if found.len() == count { Ok(found) } else { Err(KafkaError::MetadataFetch(Code::LeaderNotAvailable)) }
}

pub fn ends(consumer: &Consumer, topic: &str) -> KafkaResult<Offsets> {
    edges(consumer, topic, Offset::End)
}

/// Of the partitions that hold anything.
pub fn ends_to_reach(consumer: &Consumer, topic: &str) -> KafkaResult<Offsets> {
    let (mut ends, beginnings) = (ends(consumer, topic)?, edges(consumer, topic, Offset::Beginning)?);
    ends.retain(|partition, end| beginnings.get(partition).is_none_or(|beginning| beginning < end));
    Ok(ends)
}

pub fn committed(consumer: &Consumer, topic: &str, of: &Offsets) -> KafkaResult<Offsets> {
    let asked = list(topic, of.keys().map(|partition| (*partition, Offset::Invalid)))?;
    known(&consumer.committed_offsets(asked, PATIENCE)?)
}

/// Gives a new group the topic's ends, so that it misses nothing while its first member joins.
pub fn start_group(consumer: &Consumer, topic: &str) -> KafkaResult<()> {
    // Read before the check, so that a member which races another can only move the group back.
    let ends = ends(consumer, topic)?;
    if !committed(consumer, topic, &ends)?.is_empty() {
        return Ok(());
    }
    let ends = list(topic, ends.into_iter().map(|(partition, end)| (partition, Offset::Offset(end))))?;
    match consumer.commit(&ends, CommitMode::Sync) {
        // Kafka takes no commit from outside once a member has joined, and that one has done this.
        Err(KafkaError::ConsumerCommit(Code::UnknownMemberId | Code::RebalanceInProgress)) => Ok(()),
        outcome => outcome,
    }
}
