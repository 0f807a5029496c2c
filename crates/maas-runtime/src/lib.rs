//! Settings, logs and HTTP serving shared by the MaaS programs (internal).
