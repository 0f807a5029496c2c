use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::Root;
use crate::Result;

/// A future that tells whether the transport has accepted a message. Dropping it does not take the message back.
#[must_use = "only the receipt tells whether the message was accepted"]
pub struct Receipt {
    pending: Option<BoxFuture<'static, Result<()>>>,
    counted_in: Option<Root>,
}

impl Receipt {
    /// For a transport: the message is accepted already.
    pub fn accepted() -> Self {
        Self { pending: None, counted_in: None }
    }

    /// For a transport: `outcome` will tell. The message must go out even if that is never polled.
    pub fn pending(outcome: impl Future<Output = Result<()>> + Send + 'static) -> Self {
        Self { pending: Some(outcome.boxed()), counted_in: None }
    }

    pub(crate) fn counted_in(mut self, root: &Root) -> Self {
        match self.pending {
            Some(_) => self.counted_in = Some(root.clone()),
            None => root.count_sent(),
        }
        self
    }
}

impl Future for Receipt {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let Some(pending) = &mut self.pending else { return Poll::Ready(Ok(())) };
        let outcome = ready!(pending.poll_unpin(context));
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
