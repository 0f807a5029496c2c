//! Subscribing: receives a batch, hands it to the handler, and completes what has succeeded.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use reqwest::{Method, StatusCode};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::api::{Api, Failure};
use super::wire::{Cursor, Delivery, Status};
use crate::transport::task::{Backoff, Task};
use crate::transport::{Attachment, Subscriber, async_trait};
use crate::{Error, Result};

/// Short, so that a member can leave without breaking off a receive, whose messages would then stay hidden.
const WAIT_SECONDS: u32 = 1;
const MOST_IN_BATCH: usize = 500;
const MOST_FAILURES_KEPT: usize = 10_000;
/// What a batch should take to handle. The shortest read timeout is twice that.
const BATCH_TIME: Duration = Duration::from_millis(500);
const RETRY_IN_PLACE: Duration = Duration::from_secs(3);

pub struct Attached {
    reader: Arc<Reader>,
    task: Task,
}

struct Reader {
    api: Api,
    subscriber: Subscriber,
    read_timeout: Duration,
    /// The group's name, or the id of the cursor until that is deleted.
    name: parking_lot::Mutex<String>,
    /// Held for each batch, so that a drain looks between two.
    progress: Mutex<Progress>,
}

/// The bus does not list the deliveries that are open, so a drain infers them from this.
#[derive(Default)]
struct Progress {
    /// The lowest id that was received and not completed, and when all such are due again.
    left: Option<(i64, Instant)>,
    /// When the last receive began, and the id up to which it took all that was due.
    taken: Option<(Instant, i64)>,
    /// The latest messages that this member's handler has failed on.
    failed: BTreeSet<i64>,
}

impl Progress {
    fn leave(&mut self, id: i64, hidden_for: Duration) {
        self.left = Some((self.left.map_or(id, |(lowest, _)| lowest.min(id)), Instant::now() + hidden_for));
    }

    fn fail(&mut self, id: i64, hidden_for: Duration) {
        self.leave(id, hidden_for);
        if self.failed.len() == MOST_FAILURES_KEPT {
            self.failed.pop_first();
        }
        self.failed.insert(id);
    }

    fn took(&mut self, began: Instant, batch: &[Delivery]) {
        self.taken = Some((began, batch.last().map_or(i64::MAX, |last| last.id)));
        self.left = self.left.filter(|(_, due)| !batch.is_empty() || *due > began);
    }

    /// Whether what was open up to `mark` has come back and is done with. Other members' was due by `others_due`.
    fn is_settled(&self, mark: i64, others_due: Option<Instant>) -> bool {
        let own_due = self.left.filter(|(lowest, _)| *lowest <= mark).map(|(_, due)| due);
        own_due.max(others_due).is_none_or(|due| self.taken.is_some_and(|(began, id)| began >= due && id >= mark))
    }
}

pub async fn attach(subscriber: Subscriber, api: Api) -> Result<Attached> {
    let (group, mut backoff, started) = (subscriber.group_on_broker(), Backoff::default(), Instant::now());
    let cursor: Cursor = loop {
        let made = match &group {
            Some(name) => api.call(Method::PUT, &["subscriptions", name], None).await,
            None => new_cursor(&api).await,
        };
        match made {
            // A rotation may just have ended the key.
            Err(Failure { status: Some(StatusCode::FORBIDDEN), .. }) if started.elapsed() < RETRY_IN_PLACE => {
                backoff.pause().await;
            }
            made => break made.map_err(Failure::at_start)?,
        }
    };
    let read_timeout = Duration::from_secs(cursor.default_read_timeout.into());
    let name = group.unwrap_or(cursor.id).into();
    let reader = Arc::new(Reader { api, subscriber, read_timeout, name, progress: Mutex::default() });
    Ok(Attached { task: Task::spawn(|stop| Arc::clone(&reader).run(stop)), reader })
}

/// It stands after the newest message.
async fn new_cursor(api: &Api) -> Result<Cursor, Failure> {
    api.call(Method::POST, &["cursors"], None).await
}

/// On a task of its own, so that the cursor which tells it is deleted even if the caller stops waiting.
async fn newest_id(api: Api) -> Result<Option<i64>> {
    let asking = tokio::spawn(async move {
        let cursor = new_cursor(&api).await?;
        delete_cursor(&api, &cursor.id).await;
        Ok(cursor.last_message_id)
    });
    asking.await.unwrap_or(Err(Error::Closed))
}

async fn delete_cursor(api: &Api, id: &str) {
    let mut backoff = Backoff::default();
    let deleting = async {
        while let Err(Failure { error: Error::Unavailable(_), .. }) =
            api.call::<IgnoredAny>(Method::DELETE, &["cursors", id], None).await
        {
            backoff.pause().await;
        }
    };
    if timeout(RETRY_IN_PLACE, deleting).await.is_err() {
        warn!(id, "a cursor is left on the bus, and holds messages back until it is deleted");
    }
}

impl Reader {
    fn is_unnamed(&self) -> bool {
        self.subscriber.group().is_none()
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        below: &[&str],
        body: Option<Value>,
    ) -> Result<T, Failure> {
        let name = self.name.lock().clone();
        let path = [&[if self.is_unnamed() { "cursors" } else { "subscriptions" }, &name], below].concat();
        self.api.call(method, &path, body.map(|body| body.to_string())).await
    }

    async fn run(self: Arc<Self>, stop: CancellationToken) {
        let (mut size, mut outage) = (1, None);
        while !stop.is_cancelled() {
            match self.take_turn(size, &stop).await {
                Ok(next_size) => (size, outage) = (next_size, None),
                Err(Failure { error: cause, status }) => {
                    if outage.is_none() {
                        warn!(root = self.subscriber.root().name(), %cause, "cannot receive, and will try again");
                    }
                    // Someone has deleted it.
                    if status == Some(StatusCode::NOT_FOUND)
                        && self.is_unnamed()
                        && let Ok(cursor) = new_cursor(&self.api).await
                    {
                        *self.name.lock() = cursor.id;
                    }
                    stop.run_until_cancelled(outage.get_or_insert_with(Backoff::default).pause()).await;
                }
            }
        }
    }

    /// Gives the size for the next batch.
    async fn take_turn(&self, size: usize, stop: &CancellationToken) -> Result<usize, Failure> {
        let mut progress = self.progress.lock().await;
        let (began, asked) = (Instant::now(), json!({"max_messages": size, "wait": WAIT_SECONDS}));
        let given_up = async {
            stop.cancelled().await;
            sleep(if self.is_unnamed() { Duration::ZERO } else { RETRY_IN_PLACE }).await;
        };
        let received = tokio::select! {
            received = self.call(Method::PUT, &["messages", "receive"], Some(asked)) => received,
            () = given_up => return Ok(size),
        };
        let batch: Vec<Delivery> = received.inspect_err(|failure| {
            // The bus may have hidden messages for a reply that was lost.
            if failure.status.is_none_or(|status| status.is_server_error()) {
                progress.leave(0, self.read_timeout);
            }
        })?;
        progress.took(began, &batch);
        let (count, started) = (batch.len(), Instant::now());
        let unhandled = self.handle(batch, &mut progress, stop).await;
        if !unhandled.is_empty() && !self.is_unnamed() {
            self.release(&unhandled, started).await;
        }
        let affordable = BATCH_TIME.div_duration_f64(started.elapsed()) * count as f64;
        Ok((affordable as usize).min(count * 4).clamp(1, MOST_IN_BATCH))
    }

    /// Gives the ids that a stop has left unhandled.
    async fn handle(&self, batch: Vec<Delivery>, progress: &mut Progress, stop: &CancellationToken) -> Vec<i64> {
        let (mut done, mut unhandled, mut completed) = (Vec::new(), Vec::new(), Instant::now());
        for delivery in batch {
            if stop.is_cancelled() {
                unhandled.push(delivery.id);
                continue;
            }
            // What comes again comes first, so it gets one try: a few that keep failing would shut out all the rest.
            let id = delivery.id;
            let patience = if progress.failed.remove(&id) { Duration::ZERO } else { RETRY_IN_PLACE };
            let give_up = timeout(patience, stop.cancelled());
            match delivery.into_envelope(self.subscriber.root()) {
                Some(envelope) if !self.subscriber.deliver_until(&envelope, async { drop(give_up.await) }).await => {
                    progress.fail(id, self.read_timeout);
                    unhandled.extend(stop.is_cancelled().then_some(id));
                }
                _ => done.push(id),
            }
            if completed.elapsed() > BATCH_TIME {
                self.complete(std::mem::take(&mut done), stop).await;
                completed = Instant::now();
            }
        }
        self.complete(done, stop).await;
        unhandled
    }

    /// What it cannot complete is delivered again.
    async fn complete(&self, ids: Vec<i64>, stop: &CancellationToken) {
        let mut backoff = Backoff::default();
        while !ids.is_empty()
            && let Err(Failure { error: Error::Unavailable(_), .. }) =
                self.call::<IgnoredAny>(Method::PUT, &["messages", "complete"], Some(json!({"ids": ids}))).await
            && stop.run_until_cancelled(backoff.pause()).await.is_some()
        {}
    }

    /// Only once: after a lost reply they may be another member's already.
    async fn release(&self, ids: &[i64], received: Instant) {
        let body = json!({"ids": ids, "held_for": received.elapsed().as_secs_f64()});
        let releasing = self.call::<IgnoredAny>(Method::PUT, &["messages", "release"], Some(body));
        if !matches!(timeout(RETRY_IN_PLACE, releasing).await, Ok(Ok(_))) {
            let (root, count) = (self.subscriber.root().name(), ids.len());
            warn!(root, count, "cannot give messages back; each waits for its read timeout, and has used a read");
        }
    }

    async fn group_has_open_deliveries(&self) -> Result<bool> {
        let status: Status = self.api.call(Method::GET, &["status"], None).await?;
        Ok(status.subscriptions.iter().any(|backlog| backlog.name == *self.name.lock() && backlog.unfinished > 0))
    }

    /// The cursor that is still to be deleted.
    fn take_cursor(&self) -> Option<String> {
        self.is_unnamed().then(|| std::mem::take(&mut *self.name.lock())).filter(|id| !id.is_empty())
    }
}

#[async_trait]
impl Attachment for Attached {
    async fn drain(&self) -> Result<()> {
        let reader = &self.reader;
        let Some(mark) = newest_id(reader.api.clone()).await? else { return Ok(()) };
        let mut others_due = None;
        loop {
            let progress = reader.progress.lock().await;
            if reader.call::<Cursor>(Method::GET, &[], None).await?.last_message_id >= Some(mark) {
                if !reader.is_unnamed() {
                    if !reader.group_has_open_deliveries().await? {
                        return Ok(());
                    }
                    others_due.get_or_insert(Instant::now() + reader.read_timeout);
                }
                if progress.is_settled(mark, others_due) {
                    return Ok(());
                }
            }
            drop(progress);
            sleep(Duration::from_millis(50)).await;
        }
    }

    async fn detach(&self) {
        self.task.stop().await;
        if let Some(id) = self.reader.take_cursor() {
            delete_cursor(&self.reader.api, &id).await;
        }
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) = (self.reader.take_cursor(), Handle::try_current()) {
            let api = self.reader.api.clone();
            runtime.spawn(async move { delete_cursor(&api, &id).await });
        }
    }
}
