//! Real PostgreSQL, Kafka and RabbitMQ on loopback (internal).
