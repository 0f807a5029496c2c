//! Observes and changes a RabbitMQ broker (internal).
