//! Observes and changes a Kafka cluster (internal).
