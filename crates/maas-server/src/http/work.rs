//! Moves handlers off the threads that serve connections. A long decision then delays no look-up, and a caller that
//! hangs up cuts no change short.

use std::panic::resume_unwind;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use maas_control::Error;
use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::{Call, Reply, Route};

/// Any classifier fits. A larger body takes long enough to read to be felt by others.
const QUICK_BODY_BYTES: usize = 8 << 10;

pub struct Workers {
    threads: Handle,
    tasks: TaskTracker,
}

impl Workers {
    /// The threads of the current runtime.
    pub fn current(tasks: TaskTracker) -> Self {
        Self { threads: Handle::current(), tasks }
    }

    pub(super) async fn handle(&self, route: &Route, call: Call) -> Reply {
        let is_quick = route.is_quick && call.body.len() <= QUICK_BODY_BYTES;
        let mut work = (route.handler)(call);
        if is_quick && let Some(reply) = self.try_here(&mut work) {
            return reply;
        }
        match self.tasks.spawn_on(work.in_current_span(), &self.threads).await {
            Ok(reply) => reply,
            Err(ended) => match ended.try_into_panic() {
                Ok(panic) => resume_unwind(panic),
                Err(_) => Err(Error::Unavailable("the server is stopping".into()).into()),
            },
        }
    }

    fn try_here(&self, work: &mut BoxFuture<'static, Reply>) -> Option<Reply> {
        // Sockets and timers that it opens belong with the threads that will go on with it.
        let _entered = self.threads.enter();
        work.now_or_never()
    }
}
