//! Blue/green operations. Each commits the state that it leads to as an intent, has every vhost concerned build that
//! state beside the old one, commits it as applied, and has the vhosts take the old one down.

mod domains;
mod releases;

pub use releases::RolloutOutcome;
