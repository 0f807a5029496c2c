//! The inventory on the wire.
