//! The consumer groups of one coordinator that read a topic, under the classic protocol or that of Kafka 4.

use std::collections::BTreeMap;
use std::time::Instant;

use bytes::Buf;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, DescribeGroupsRequest, GroupId, ListGroupsRequest, OffsetFetchRequest, TopicName,
    consumer_group_describe_response, describe_groups_response,
};
use maas_domain::inventory::GroupUsage;

use super::{Logs, distance, unavailable};
use crate::KafkaError;
use crate::link::{Link, verdict};

/// Keeps an answer, which holds every member's subscription, to a few megabytes.
const GROUPS_AT_ONCE: usize = 200;
/// What DescribeGroups says of any group that is not classic.
const DEAD: &str = "Dead";

struct Group {
    id: GroupId,
    state: String,
    readers: usize,
    /// Kafka does not tell what members subscribe to while their group rebalances.
    undecided: usize,
}

pub(super) fn readers(
    link: &Link,
    topic: &TopicName,
    logs: &Logs,
    give_up: Instant,
) -> Result<Vec<GroupUsage>, KafkaError> {
    let listed = link.call(&ListGroupsRequest::default())?;
    verdict(listed.error_code, None)?;
    let ids: Vec<_> = listed.groups.into_iter().map(|group| group.group_id).collect();
    let mut found = Vec::new();
    for some in ids.chunks(GROUPS_AT_ONCE) {
        for Group { id, state, readers, undecided } in describe(link, some, topic)? {
            if Instant::now() > give_up {
                return Err(unavailable("its consumer groups take too long to read"));
            }
            let committed = committed(link, &id, topic, logs)?;
            if readers > 0 || !committed.is_empty() {
                let unread = logs.iter().map(|(index, log)| {
                    distance(committed.get(index).map_or(log.start, |offset| log.start.max(*offset)), log.end)
                });
                let members = (readers + undecided) as u64;
                found.push(GroupUsage { group: id.to_string(), state, members, lag: unread.sum() });
            }
        }
    }
    Ok(found)
}

fn describe(link: &Link, ids: &[GroupId], topic: &TopicName) -> Result<Vec<Group>, KafkaError> {
    let (mut groups, mut others) = (Vec::new(), Vec::new());
    for group in link.call(&DescribeGroupsRequest::default().with_groups(ids.to_vec()))?.groups {
        if exists(group.error_code)? && group.group_state.as_str() != DEAD {
            groups.push(classic(group, topic));
        } else {
            others.push(group.group_id);
        }
    }
    // An older broker hangs up at this. It gets here only for a group that has just gone, which the next try lacks.
    if !others.is_empty() {
        for group in link.call(&ConsumerGroupDescribeRequest::default().with_group_ids(others))?.groups {
            groups.push(match exists(group.error_code)? {
                true => modern(group, topic),
                false => Group { id: group.group_id, state: "Unknown".into(), readers: 0, undecided: 0 },
            });
        }
    }
    Ok(groups)
}

fn classic(group: describe_groups_response::DescribedGroup, topic: &TopicName) -> Group {
    let members = if group.protocol_type.as_str() == "consumer" { &group.members[..] } else { &[] };
    let count = |answer| members.iter().filter(|member| subscribes(&member.member_metadata, topic) == answer).count();
    Group {
        state: group.group_state.to_string(),
        readers: count(Some(true)),
        undecided: count(None),
        id: group.group_id,
    }
}

fn modern(group: consumer_group_describe_response::DescribedGroup, topic: &TopicName) -> Group {
    let readers = group.members.iter().filter(|member| {
        // A subscription by pattern shows only in what is assigned.
        member.subscribed_topic_names.contains(topic)
            || member.assignment.topic_partitions.iter().any(|assigned| assigned.topic_name == *topic)
    });
    Group { state: group.group_state.to_string(), readers: readers.count(), undecided: 0, id: group.group_id }
}

/// A subscription begins with its version and its topics. Any client may have written it, and the library's decoder
/// would reserve as much memory as its count asks for.
fn subscribes(mut subscription: &[u8], topic: &str) -> Option<bool> {
    subscription.try_get_i16().ok()?;
    for _ in 0..subscription.try_get_i32().ok()? {
        let length = subscription.try_get_u16().ok()?;
        if subscription.split_off(..usize::from(length))? == topic.as_bytes() {
            return Some(true);
        }
    }
    Some(false)
}

/// Only the partitions in which the group has an offset.
fn committed(link: &Link, id: &GroupId, topic: &TopicName, logs: &Logs) -> Result<BTreeMap<i32, i64>, KafkaError> {
    let partitions = logs.keys().copied().collect();
    let wanted = OffsetFetchRequestTopic::default().with_name(topic.clone()).with_partition_indexes(partitions);
    let reply = link.call(&OffsetFetchRequest::default().with_group_id(id.clone()).with_topics(Some(vec![wanted])))?;
    let mut offsets = BTreeMap::new();
    if exists(reply.error_code)? {
        for partition in reply.topics.iter().flat_map(|topic| &topic.partitions) {
            if exists(partition.error_code)? && partition.committed_offset >= 0 {
                offsets.insert(partition.partition_index, partition.committed_offset);
            }
        }
    }
    Ok(offsets)
}

fn exists(code: i16) -> Result<bool, KafkaError> {
    if code == ResponseError::GroupIdNotFound.code() { Ok(false) } else { verdict(code, None).map(|()| true) }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::ConsumerProtocolSubscription;
    use kafka_protocol::protocol::Encodable;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_subscription_is_read_as_the_library_writes_it(
            topics in prop::collection::vec("[ab]{1,2}", 0..4),
            wanted in "[ab]{1,2}",
            version in 0..=3_i16,
        ) {
            let mut bytes = version.to_be_bytes().to_vec();
            let names = topics.iter().cloned().map(Into::into).collect();
            ConsumerProtocolSubscription::default().with_topics(names).encode(&mut bytes, version).unwrap();

            prop_assert_eq!(subscribes(&bytes, &wanted), Some(topics.contains(&wanted)));
        }
    }

    #[test]
    fn a_subscription_that_breaks_off_decides_nothing() {
        for bytes in [&b""[..], b"\0\0\x7f\xff\xff\xff", b"\0\0\0\0\0\x01\xff\xffa"] {
            assert_eq!(subscribes(bytes, "a"), None);
        }
    }
}
