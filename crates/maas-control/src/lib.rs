//! The use cases of MaaS (internal).
