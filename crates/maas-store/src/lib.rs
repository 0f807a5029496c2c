//! MaaS state in PostgreSQL (internal).
