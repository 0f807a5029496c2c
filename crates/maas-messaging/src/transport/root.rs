use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::watch;
use tracing::warn;

use crate::{Envelope, Error};

pub(crate) type OnUndelivered = Arc<dyn Fn(Envelope, &Error) + Send + Sync>;

/// What has happened to one root context's messages in this process, on whichever transport.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Accepted by the transport. One whose receipt is never awaited may be missing.
    pub sent: u64,
    /// Handled with success.
    pub received: u64,
    /// Given up on after they were accepted or had arrived, or when no receipt was waiting any more.
    pub dropped: u64,
}

/// A root context, as its transport sees it. It stays the same when the root moves.
#[derive(Clone)]
pub struct Root(Arc<Shared>);

struct Shared {
    name: String,
    timeout: Duration,
    on_undelivered: Option<OnUndelivered>,
    reconnections: watch::Sender<()>,
    sent: Counter,
    received: Counter,
    dropped: Counter,
}

/// On a cache line of its own, since publishers and handlers count from different threads.
#[derive(Default)]
#[repr(align(64))]
struct Counter(AtomicU64);

impl Root {
    pub(crate) fn new(name: &str, timeout: Duration, on_undelivered: Option<OnUndelivered>) -> Self {
        let (sent, received, dropped, reconnections) = Default::default();
        Self(Arc::new(Shared {
            name: name.to_owned(),
            timeout,
            on_undelivered,
            reconnections,
            sent,
            received,
            dropped,
        }))
    }

    /// The first level of its topics.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// How long a call may wait: [`Builder::timeout`](crate::Builder::timeout).
    pub fn timeout(&self) -> Duration {
        self.0.timeout
    }

    /// Counts a message as dropped, and hands it to [`Builder::on_undelivered`](crate::Builder::on_undelivered).
    pub fn report_undelivered(&self, envelope: Envelope, cause: &Error) {
        self.report_lost(1, cause);
        if let Some(callback) = &self.0.on_undelivered {
            catch_unwind(AssertUnwindSafe(|| callback(envelope, cause))).ok();
        }
    }

    /// Counts as dropped messages that cannot be handed back, such as those that cannot be read.
    pub fn report_lost(&self, count: u64, cause: &dyn std::fmt::Display) {
        let before = self.0.dropped.0.fetch_add(count, Relaxed);
        // A flood of drops is no flood of lines.
        if before / 1000 != (before + count) / 1000 || before < 10 && count > 0 {
            warn!(root = self.name(), dropped_so_far = before + count, %cause, "dropping messages");
        }
    }

    /// A multicast transport calls this when it is back after an outage, in which it may have missed messages.
    pub fn report_reconnected(&self) {
        self.0.reconnections.send_replace(());
    }

    pub(crate) fn reconnections(&self) -> watch::Receiver<()> {
        self.0.reconnections.subscribe()
    }

    pub(crate) fn count_sent(&self) {
        self.0.sent.0.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_received(&self) {
        self.0.received.0.fetch_add(1, Relaxed);
    }

    pub(crate) fn counts(&self) -> Counts {
        let [sent, received, dropped] =
            [&self.0.sent, &self.0.received, &self.0.dropped].map(|counter| counter.0.load(Relaxed));
        Counts { sent, received, dropped }
    }
}
