//! Listing brokers with their racks, and reassigning replicas. librdkafka cannot send the second request, so both go
//! over a connection of our own, with the instance's TLS and SASL.

mod link;
mod sasl;

use std::collections::HashSet;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_partition_reassignments_request::{ReassignablePartition, ReassignableTopic};
use kafka_protocol::messages::{
    AlterPartitionReassignmentsRequest, ListPartitionReassignmentsRequest, MetadataRequest, MetadataResponse,
};
use kafka_protocol::protocol::StrBytes;
use maas_domain::kafka::{Assignment, Broker};

pub(crate) use self::link::Link;
use crate::KafkaError;
use crate::batcher::{Call, Courier, Outcome};
use crate::session::Endpoint;

#[derive(Debug, Default)]
pub struct Fleet {
    /// Those that are alive.
    pub brokers: Vec<Broker>,
    /// The topics whose replicas are being moved, as far as we may know.
    pub moving: HashSet<String>,
}

pub(crate) enum Errand {
    ListBrokers,
    Reassign { topic: String, assignment: Assignment },
}

impl Call for Errand {
    /// Empty for a reassignment.
    type Reply = Arc<Fleet>;

    fn topic(&self) -> &str {
        if let Self::Reassign { topic, .. } = self { topic } else { "" }
    }

    fn records(&self) -> usize {
        if let Self::Reassign { assignment, .. } = self { assignment.len() } else { 1 }
    }

    fn travels_with(&self, other: &Self) -> bool {
        self.commits() == other.commits()
    }

    fn repeats(&self, _: &Self) -> bool {
        !self.commits()
    }

    fn commits(&self) -> bool {
        matches!(self, Self::Reassign { .. })
    }
}

pub(crate) struct Mover {
    pub endpoint: Endpoint,
}

impl Courier for Mover {
    type Call = Errand;
    type Session = Link;

    fn connect(&self) -> Result<Link, KafkaError> {
        Link::open(&self.endpoint, &self.endpoint.connection.bootstrap)
    }

    fn is_sound(link: &Link) -> bool {
        link.is_sound()
    }

    fn send(&self, link: &Link, errands: &[Errand]) -> Vec<Outcome<Errand>> {
        let send = |link: &Link| match errands.iter().any(Errand::commits) {
            true => self.reassign(link, errands),
            false => fleet(link).map(|fleet| vec![Ok(Arc::new(fleet)); errands.len()]),
        };
        // The broker may have closed a kept connection. Both requests are safe to repeat.
        let outcomes = send(link).or_else(|error| if link.is_sound() { Err(error) } else { send(&self.connect()?) });
        outcomes.unwrap_or_else(|error| vec![Err(error); errands.len()])
    }
}

impl Mover {
    fn reassign(&self, link: &Link, errands: &[Errand]) -> Result<Vec<Outcome<Errand>>, KafkaError> {
        let topics = errands.iter().filter_map(|errand| {
            let Errand::Reassign { topic, assignment } = errand else { return None };
            let partitions = assignment.iter().map(|(partition, replicas)| {
                let replicas = replicas.iter().map(|id| (*id).into()).collect();
                ReassignablePartition::default().with_partition_index(*partition).with_replicas(Some(replicas))
            });
            let name = StrBytes::from(topic.clone()).into();
            Some(ReassignableTopic::default().with_name(name).with_partitions(partitions.collect()))
        });
        let request = AlterPartitionReassignmentsRequest::default()
            .with_timeout_ms(i32::try_from(self.endpoint.timeout.as_millis()).unwrap_or(i32::MAX))
            .with_topics(topics.collect());
        let mut reply = link.call(&request)?;
        // With KRaft any broker passes it on. With ZooKeeper only the controller takes it.
        if reply.error_code == ResponseError::NotController.code() {
            let listed = metadata(link)?;
            let controller = listed.brokers.iter().filter(|broker| broker.node_id == listed.controller_id);
            let address: Vec<_> = controller.map(|broker| format!("{}:{}", broker.host, broker.port)).collect();
            reply = Link::open(&self.endpoint, &address)?.call(&request)?;
        }
        verdict(reply.error_code, reply.error_message.as_ref())?;
        let outcomes = errands.iter().map(|errand| {
            let answer = reply.responses.iter().find(|answer| answer.name.as_str() == errand.topic());
            let answer = answer.ok_or_else(|| KafkaError::Unavailable("its answer left the topic out".into()))?;
            answer.partitions.iter().try_for_each(|each| verdict(each.error_code, each.error_message.as_ref()))?;
            Ok(Arc::default())
        });
        Ok(outcomes.collect())
    }
}

fn metadata(link: &Link) -> Result<MetadataResponse, KafkaError> {
    link.call(&MetadataRequest::default().with_topics(Some(Vec::new())))
}

fn fleet(link: &Link) -> Result<Fleet, KafkaError> {
    let brokers = metadata(link)?.brokers.into_iter();
    let brokers = brokers.map(|broker| Broker { id: broker.node_id.0, rack: broker.rack.map(|rack| rack.to_string()) });
    let moves = link.call(&ListPartitionReassignmentsRequest::default().with_topics(None))?.topics;
    Ok(Fleet { brokers: brokers.collect(), moving: moves.iter().map(|topic| topic.name.to_string()).collect() })
}

pub(crate) fn verdict(code: i16, message: Option<&StrBytes>) -> Result<(), KafkaError> {
    let Some(error) = ResponseError::try_from_code(code) else { return Ok(()) };
    let message = message.map_or_else(|| error.to_string(), ToString::to_string);
    Err(match error {
        ResponseError::UnknownTopicOrPartition => KafkaError::Absent,
        ResponseError::InvalidReplicaAssignment
        | ResponseError::InvalidReplicationFactor
        | ResponseError::PolicyViolation => KafkaError::Invalid(message),
        ResponseError::ClusterAuthorizationFailed
        | ResponseError::GroupAuthorizationFailed
        | ResponseError::TopicAuthorizationFailed => KafkaError::Denied(message),
        _ => KafkaError::Unavailable(message),
    })
}
