//! Leaving without failing a request: first the readiness probe says no, and only later does the listener close.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::settings::{SettingError, Settings};

#[derive(Clone)]
pub struct Shutdown {
    /// At SIGTERM or SIGINT.
    pub leaving: CancellationToken,
    /// `SHUTDOWN_DELAY` later, when load balancers have noticed.
    pub stop: CancellationToken,
}

impl Shutdown {
    /// Call it inside the runtime.
    pub fn on_signal(settings: &Settings) -> Result<Self, SettingError> {
        let delay = settings.duration("SHUTDOWN_DELAY", Duration::ZERO)?;
        let shutdown = Self { leaving: CancellationToken::new(), stop: CancellationToken::new() };
        for (kind, name) in [(SignalKind::terminate(), "SIGTERM"), (SignalKind::interrupt(), "SIGINT")] {
            match signal(kind) {
                Ok(mut signals) => {
                    let Self { leaving, stop } = shutdown.clone();
                    tokio::spawn(async move {
                        signals.recv().await;
                        info!(signal = name, "stopping");
                        leaving.cancel();
                        tokio::time::sleep(delay).await;
                        stop.cancel();
                    });
                }
                Err(error) => warn!(%error, "cannot catch {name}, which will cut off requests in flight"),
            }
        }
        Ok(shutdown)
    }
}
