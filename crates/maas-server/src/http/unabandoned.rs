//! A future that moves to a task of its own if it is dropped unfinished. Unlike spawning every request, that costs
//! a look-up nothing.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use tokio_util::task::TaskTracker;

pub struct Unabandoned<T: Send + 'static> {
    work: Option<BoxFuture<'static, T>>,
    tasks: &'static TaskTracker,
}

impl<T: Send> Unabandoned<T> {
    pub fn new(work: BoxFuture<'static, T>, tasks: &'static TaskTracker) -> Self {
        Self { work: Some(work), tasks }
    }
}

impl<T: Send> Future for Unabandoned<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        // Taken out while it runs, so that one that has panicked is never polled again.
        let Some(mut work) = self.work.take() else { return Poll::Pending };
        let polled = work.as_mut().poll(context);
        if polled.is_pending() {
            self.work = Some(work);
        }
        polled
    }
}

impl<T: Send> Drop for Unabandoned<T> {
    fn drop(&mut self) {
        if let Some(work) = self.work.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            self.tasks.spawn_on(work, &runtime);
        }
    }
}
