//! The HTTP client with which the control plane calls a broker.
//!
//! Internal: this crate offers no stable API.
//!
//! Invariant: a login goes only to the registered address, through no proxy and no redirect.

use std::error::Error;
use std::time::Duration;

pub const TIMEOUT: Duration = Duration::from_secs(10);

/// For calls to addresses under `base`. It does no I/O.
pub fn client(base: &str) -> reqwest::Result<reqwest::Client> {
    let builder = reqwest::Client::builder()
        .timeout(TIMEOUT)
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy()
        // A broker closes a connection after a while of silence, and a call must not meet that moment.
        .pool_idle_timeout(Duration::from_secs(5));
    // The system's roots take time and memory to load, and a minimal image may have none.
    if base.starts_with("https") { builder } else { builder.tls_certs_only([]) }.build()
}

/// Why a call got no answer, without its URL.
pub fn cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return format!("timed out after {} s", TIMEOUT.as_secs());
    }
    let error = error.without_url();
    let root = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
    root.map_or_else(String::new, ToString::to_string)
}
