//! The rules of MaaS, free of I/O (internal).
