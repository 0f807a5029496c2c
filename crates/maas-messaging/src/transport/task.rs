//! What the transports' background work shares.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// Background work that can be asked to stop, and is aborted when this is dropped.
pub struct Task {
    stop: CancellationToken,
    running: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Task {
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(work: impl FnOnce(CancellationToken) -> F) -> Self {
        let stop = CancellationToken::new();
        Self { running: Mutex::new(Some(AbortOnDropHandle::new(tokio::spawn(work(stop.clone()))))), stop }
    }

    /// Cancels its token, and waits for it to return.
    pub async fn stop(&self) {
        self.stop.cancel();
        let mut running = self.running.lock().await;
        if let Some(handle) = running.as_mut() {
            handle.await.ok();
        }
        *running = None;
    }
}

/// Pauses that double from 50 ms to 5 s, each shortened at random so that processes do not return together.
#[derive(Default)]
pub struct Backoff(u32);

impl Backoff {
    pub async fn pause(&mut self) {
        let longest = Duration::from_millis(50 << self.0.min(7)).min(Duration::from_secs(5));
        self.0 = self.0.saturating_add(1);
        tokio::time::sleep(longest.mul_f64(rand::random_range(0.5..=1.0))).await;
    }
}
