use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::task::coop::poll_proceed;

use super::Root;
use super::slot::Slot;
use crate::{Envelope, Error, Result};

/// A future that tells whether the transport has accepted a message.
///
/// Dropping it does not take the message back. One that fails after that is [counted](crate::Counts) as dropped.
#[must_use = "only the receipt tells whether the message was accepted"]
pub struct Receipt {
    outcome: Outcome,
    /// Whether a success is still to be counted as sent.
    counts: bool,
}

enum Outcome {
    Accepted,
    Told(Arc<Slot>),
    Pending(BoxFuture<'static, Result<()>>, Option<Root>),
}

impl Receipt {
    /// For a transport: the message is accepted already.
    pub fn accepted() -> Self {
        Self { outcome: Outcome::Accepted, counts: false }
    }

    /// For a transport: `outcome` will tell. The message must go out even if that is never polled.
    pub fn pending(outcome: impl Future<Output = Result<()>> + Send + 'static) -> Self {
        Self { outcome: Outcome::Pending(outcome.boxed(), None), counts: false }
    }

    /// For a transport: the promise will tell.
    pub fn promised(root: &Root) -> (Promise, Self) {
        let slot = Slot::new(root, None);
        (Promise(Some(Arc::clone(&slot))), Self::of(slot))
    }

    pub(crate) fn of(slot: Arc<Slot>) -> Self {
        Self { outcome: Outcome::Told(slot), counts: false }
    }

    pub(crate) fn counted_in(mut self, root: &Root) -> Self {
        match &mut self.outcome {
            Outcome::Accepted => root.count_sent(),
            Outcome::Told(_) => {}
            Outcome::Pending(_, counted_in) => *counted_in = Some(root.clone()),
        }
        Self { counts: true, ..self }
    }
}

impl Future for Receipt {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let Self { outcome, counts } = self.get_mut();
        let (outcome, root) = match outcome {
            Outcome::Accepted => (Ok(()), None),
            Outcome::Told(slot) => {
                // A sender whose receipts are always ready would otherwise never yield.
                let budget = ready!(poll_proceed(context));
                let outcome = ready!(slot.poll(context));
                budget.made_progress();
                (outcome, Some(&slot.root))
            }
            Outcome::Pending(pending, root) => (ready!(pending.poll_unpin(context)), root.as_ref()),
        };
        if let (Ok(()), Some(root), true) = (&outcome, root, std::mem::take(counts)) {
            root.count_sent();
        }
        Poll::Ready(outcome)
    }
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receipt").finish_non_exhaustive()
    }
}

/// A transport's end of a [`Receipt`]. Dropping it tells [`Error::Closed`].
///
/// A failure that no receipt is left to hear of is counted as a drop, and logged.
pub struct Promise(Option<Arc<Slot>>);

impl Promise {
    /// Tells whether the message was accepted.
    pub fn settle(mut self, outcome: Result<()>) {
        if let Some(slot) = self.0.take() {
            slot.settle(outcome);
        }
    }

    /// The same, for a transport that can still [hand the message back](Root::report_undelivered).
    pub fn settle_with(mut self, outcome: Result<()>, envelope: Envelope) {
        if let Some(slot) = self.0.take() {
            slot.settle_or(outcome, |root, cause| root.report_undelivered(envelope, cause));
        }
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        if let Some(slot) = self.0.take() {
            slot.settle(Err(Error::Closed));
        }
    }
}
