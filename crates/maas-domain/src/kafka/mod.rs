//! Kafka instances and topics.

mod broker;
mod connection;

pub use broker::{Assignment, Broker, BrokerId, BrokerTopic, Configs, NewTopic, TopicStep};
pub use connection::{Connection, Identity, Mechanism, Sasl, Tls};
