//! Leaving a transport without losing what it accepted: when a root moves, and at shutdown.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tracing::warn;

use super::reconfigure::{Bound, State};
use super::{Messaging, Route, to_the_end};
use crate::transport::Attachment;
use crate::transport::task::Backoff;
use crate::{Error, Result};

/// Old transports being drained. Await it to learn that they are closed, or drop it: the work goes on.
///
/// It fails if a subscription could not finish within the [drain timeout](crate::Builder::drain_timeout). What a group
/// has not read then stays on the old broker.
#[derive(Debug)]
pub struct Draining(Vec<JoinHandle<Result<()>>>);

impl IntoFuture for Draining {
    type Output = Result<()>;
    type IntoFuture = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        join_all(self.0).map(|all| all.into_iter().try_for_each(|one| one.unwrap_or(Err(Error::Closed)))).boxed()
    }
}

pub(super) struct Retiring {
    pub route: Option<Arc<Route>>,
    pub bound: Bound,
}

pub(super) struct Retirements {
    tasks: TaskTracker,
    /// Ends the lingering, and then the draining.
    hurry: CancellationToken,
    give_up: CancellationToken,
    _on_drop: DropGuard,
}

impl Default for Retirements {
    fn default() -> Self {
        let give_up = CancellationToken::new();
        Self {
            tasks: TaskTracker::new(),
            hurry: give_up.child_token(),
            _on_drop: give_up.clone().drop_guard(),
            give_up,
        }
    }
}

impl Retirements {
    /// A shutdown waits until the result is dropped.
    pub fn busy(&self) -> impl Send + use<> {
        self.tasks.token()
    }
}

impl Bound {
    async fn detach_all(&mut self, limit: Duration) {
        let attachments = std::mem::take(&mut self.attachments);
        timeout(limit, join_all(attachments.values().map(|attachment| attachment.detach()))).await.ok();
    }

    pub(super) async fn end(mut self, limit: Duration) {
        self.detach_all(limit).await;
        timeout(limit, self.binding.close()).await.ok();
    }
}

impl Retiring {
    /// Waits for the sends that began before the route was taken away, and then for their outcomes.
    async fn finish_sending(&mut self, limit: Duration) {
        let route = self.route.take();
        let sends_ended = async {
            while route.as_ref().is_some_and(|route| Arc::strong_count(route) > 1) {
                sleep(Duration::from_millis(2)).await;
            }
        };
        timeout(limit, sends_ended).await.ok();
        timeout(limit, self.bound.binding.flush()).await.ok();
    }
}

async fn drain(attachment: &dyn Attachment, limit: Duration) -> Result<(), String> {
    let (mut backoff, mut cause) = (Backoff::default(), "its handler is still behind".to_owned());
    let trying = async {
        while let Err(error) = attachment.drain().await {
            cause = error.to_string();
            backoff.pause().await;
        }
    };
    timeout(limit, trying).await.map_err(|_| cause)
}

impl Messaging {
    pub(super) fn retire(&self, leaving: Vec<Retiring>, state: &State, linger: Duration) -> Draining {
        let Retirements { tasks, hurry, give_up, .. } = &self.0.retirements;
        let (limit, drain_limit) = (self.timeout(), self.0.settings.drain_timeout);
        let start = |mut retiring: Retiring| {
            let (hurry, give_up) = (hurry.clone(), give_up.clone());
            let attachments = std::mem::take(&mut retiring.bound.attachments).into_iter();
            let attachments: Vec<_> = attachments
                .filter_map(|(number, attachment)| {
                    let entry = state.subscriptions.get(&number)?;
                    Some((attachment, entry.unsubscribed.clone(), entry.draining.token()))
                })
                .collect();
            tasks.spawn(async move {
                retiring.finish_sending(limit).await;
                let (hurry, give_up) = (&hurry, &give_up);
                let finish = async |attachment: Box<dyn Attachment>,
                                    unsubscribed: CancellationToken,
                                    _draining: TaskTrackerToken| {
                    let draining = async {
                        timeout(linger, hurry.cancelled()).await.ok();
                        drain(&*attachment, drain_limit).await
                    };
                    let outcome = tokio::select! {
                        outcome = draining => outcome,
                        () = unsubscribed.cancelled() => Ok(()),
                        () = give_up.cancelled() => Err("messaging was shut down".to_owned()),
                    };
                    timeout(limit, attachment.detach()).await.ok();
                    outcome
                };
                let mut finishing = Vec::new();
                for (attachment, unsubscribed, draining) in attachments {
                    finishing.push(finish(attachment, unsubscribed, draining));
                }
                let outcome: Result<(), String> = join_all(finishing).await.into_iter().collect();
                let root = retiring.bound.root.name().to_owned();
                retiring.bound.end(limit).await;
                outcome.map_err(|cause| {
                    warn!(root, cause, "left a transport before a subscription had drained it");
                    Error::Unavailable(format!("a subscription did not drain the old transport of {root:?}: {cause}"))
                })
            })
        };
        Draining(leaving.into_iter().map(start).collect())
    }

    /// Sends what is waiting, lets handlers finish, and closes every connection. Each step may take the
    /// [timeout](crate::Builder::timeout). Handlers can publish until they have all ended; after that, calls fail.
    pub async fn shutdown(&self) {
        let this = self.clone();
        to_the_end(async move {
            this.close().await;
            Ok(())
        })
        .await
        .ok();
    }

    async fn close(&self) {
        let (limit, Retirements { tasks, hurry, give_up, .. }) = (self.timeout(), &self.0.retirements);
        let mut state = self.0.state.lock().await;
        // The lock is let go, since a handler may be waiting for it. A second caller waits for this token.
        let _closing = (!state.closed).then(|| self.0.closed.clone().drop_guard());
        let State { bound, closed, .. } = std::mem::replace(&mut *state, State { closed: true, ..State::default() });
        drop(state);
        if closed {
            return self.0.closed.cancelled().await;
        }

        hurry.cancel();
        tasks.close();
        if timeout(limit, tasks.wait()).await.is_err() {
            give_up.cancel();
            tasks.wait().await;
        }
        self.flush().await;
        // Multicast ends last, since direct consumers take their leave through it.
        let (mut last, mut first): (Vec<Bound>, Vec<Bound>) =
            bound.into_values().partition(|bound| bound.transport.is_multicast());
        for stage in [&mut first, &mut last] {
            join_all(stage.iter_mut().map(|bound| bound.detach_all(limit))).await;
        }
        let mut routes = self.0.routes.swap(None).map(Arc::unwrap_or_clone).unwrap_or_default();
        let mut ending = Vec::new();
        for bound in first.into_iter().chain(last) {
            let mut retiring = Retiring { route: routes.remove(bound.root.name()), bound };
            ending.push(async move {
                retiring.finish_sending(limit).await;
                retiring.bound.end(limit).await;
            });
        }
        join_all(ending).await;
    }
}
