//! What a real server cannot be made to do on demand, against a mock on loopback. `tests/cli` has the real one.

mod credentials;
mod mock;
mod replies;
mod retries;
