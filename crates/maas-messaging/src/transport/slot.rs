//! What a receipt and its promise share. It is one allocation, which librdkafka can carry with a message.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use super::Root;
use crate::{Error, Result};

pub struct Slot {
    pub root: Root,
    state: Mutex<State>,
}

enum State {
    Open { waker: Option<Waker>, _held: Option<Arc<()>> },
    Told(Result<()>),
}

impl Slot {
    /// It keeps `held` until it is told.
    pub fn new(root: &Root, held: Option<Arc<()>>) -> Arc<Self> {
        Arc::new(Self { root: root.clone(), state: Mutex::new(State::Open { waker: None, _held: held }) })
    }

    /// A failure that no receipt is left to hear of is counted as a drop.
    pub fn settle(self: Arc<Self>, outcome: Result<()>) {
        self.settle_or(outcome, |root, cause| root.report_lost(1, cause));
    }

    pub fn settle_or(self: Arc<Self>, outcome: Result<()>, if_unheard: impl FnOnce(&Root, &Error)) {
        if Arc::strong_count(&self) == 1 {
            return outcome.unwrap_or_else(|cause| if_unheard(&self.root, &cause));
        }
        let before = std::mem::replace(&mut *self.state.lock(), State::Told(outcome));
        if let State::Open { waker: Some(waker), .. } = before {
            waker.wake();
        }
    }

    pub fn poll(&self, context: &Context<'_>) -> Poll<Result<()>> {
        match &mut *self.state.lock() {
            State::Told(outcome) => Poll::Ready(outcome.clone()),
            State::Open { waker, .. } => {
                *waker = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }
}
