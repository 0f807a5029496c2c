//! Wire types of the MaaS API (internal).
