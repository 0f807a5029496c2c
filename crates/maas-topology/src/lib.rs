//! How messages flow through a broker: one model, a scanner for each kind of broker, and exports.
//!
//! Internal: this crate offers no stable API. Its documents are stable, and `api/topology.schema.json` describes them.
//!
//! Invariant: a scan only reads, and no credential or payload value reaches a document or an error.

pub mod builder;
pub mod diff;
pub mod export;
pub mod graph;
pub mod model;
mod read;
pub mod scan;

pub use diff::{Difference, diff};
pub use model::Topology;
pub use read::{ENOUGH_FAULTS, Fault, read};
