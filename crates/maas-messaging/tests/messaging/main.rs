//! The library against real servers. The programs must have been built: `cargo build --workspace`.

mod harness;
mod direct;
mod multicast;
mod hub;
mod moves;
mod restarts;
mod suite;
mod rabbit;
mod bus;
mod kafka;
