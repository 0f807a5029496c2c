//! Verifies M2M tokens (internal).
