use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::Root;
use crate::{Envelope, Error, Result};

/// A future that tells whether the transport has accepted a message.
///
/// Dropping it does not take the message back. One that fails after that is [counted](crate::Counts) as dropped.
#[must_use = "only the receipt tells whether the message was accepted"]
pub struct Receipt {
    outcome: Outcome,
    counted_in: Option<Root>,
}

enum Outcome {
    Accepted,
    Told(oneshot::Receiver<Result<()>>),
    Pending(BoxFuture<'static, Result<()>>),
}

impl Receipt {
    /// For a transport: the message is accepted already.
    pub fn accepted() -> Self {
        Self { outcome: Outcome::Accepted, counted_in: None }
    }

    /// For a transport: `outcome` will tell. The message must go out even if that is never polled.
    pub fn pending(outcome: impl Future<Output = Result<()>> + Send + 'static) -> Self {
        Self { outcome: Outcome::Pending(outcome.boxed()), counted_in: None }
    }

    /// For a transport: the promise will tell.
    pub fn promised(root: &Root) -> (Promise, Self) {
        let (sender, told) = oneshot::channel();
        (Promise { sender: Some(sender), root: root.clone() }, Self { outcome: Outcome::Told(told), counted_in: None })
    }

    pub(crate) fn counted_in(mut self, root: &Root) -> Self {
        match self.outcome {
            Outcome::Accepted => root.count_sent(),
            _ => self.counted_in = Some(root.clone()),
        }
        self
    }
}

impl Future for Receipt {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let outcome = match &mut self.outcome {
            Outcome::Accepted => Ok(()),
            Outcome::Told(told) => ready!(told.poll_unpin(context)).unwrap_or(Err(Error::Closed)),
            Outcome::Pending(pending) => ready!(pending.poll_unpin(context)),
        };
        if let (Ok(()), Some(root)) = (&outcome, self.counted_in.take()) {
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
pub struct Promise {
    sender: Option<oneshot::Sender<Result<()>>>,
    root: Root,
}

impl Promise {
    /// Tells whether the message was accepted.
    pub fn settle(mut self, outcome: Result<()>) {
        if let Some(cause) = self.unheard_failure(outcome) {
            self.root.report_lost(1, &cause);
        }
    }

    /// The same, for a transport that can still [hand the message back](Root::report_undelivered).
    pub fn settle_with(mut self, outcome: Result<()>, envelope: Envelope) {
        if let Some(cause) = self.unheard_failure(outcome) {
            self.root.report_undelivered(envelope, &cause);
        }
    }

    fn unheard_failure(&mut self, outcome: Result<()>) -> Option<Error> {
        self.sender.take()?.send(outcome).err()?.err()
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        if let Some(cause) = self.unheard_failure(Err(Error::Closed)) {
            self.root.report_lost(1, &cause);
        }
    }
}
