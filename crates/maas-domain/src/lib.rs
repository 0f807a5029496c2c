//! The rules of MaaS: classifiers, naming, and the planners that turn desired and observed state into steps.
//!
//! Internal: this crate offers no stable API.
//!
//! Invariant: no I/O, no clock and no randomness, so every replica reaches the same answer.

pub mod kafka;
mod secret;

pub use secret::Secret;
