//! Publishing: one request at a time, in order, with all that has gathered during the one before.

use std::collections::VecDeque;
use std::sync::Arc;

use reqwest::Method;
use serde::de::IgnoredAny;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::{Instant, timeout};

use super::api::Api;
use super::wire;
use crate::transport::task::{Backoff, Task};
use crate::transport::{Promise, Root};
use crate::{Envelope, Error, Receipt, Result};

const QUEUE_MESSAGES: usize = 10_000;
const QUEUE_BYTES: usize = 64 << 20;
const BATCH_MESSAGES: usize = 1_000;
/// Within what a bus takes whatever its `MAX_MESSAGE_BYTES`. A larger message goes alone.
const BATCH_BYTES: usize = 1 << 20;

pub struct Publisher {
    root: Root,
    queue: mpsc::Sender<Job>,
    room: Arc<Semaphore>,
    _sending: Task,
}

struct Job {
    /// Empty for a flush, which only waits for its turn.
    json: String,
    taken: Instant,
    waiter: Waiter,
    _room: Option<OwnedSemaphorePermit>,
}

enum Waiter {
    Message(Promise),
    Flush(oneshot::Sender<()>),
}

impl Publisher {
    pub fn start(root: Root, api: Api) -> Self {
        let (queue, jobs) = mpsc::channel(QUEUE_MESSAGES);
        let sending = Task::spawn(|_| send_all(root.clone(), api, jobs));
        Self { root, queue, room: Arc::new(Semaphore::new(QUEUE_BYTES)), _sending: sending }
    }

    pub async fn send(&self, envelope: &Envelope) -> Result<Receipt> {
        let full = |_| Error::QueueFull(self.root.name().to_owned());
        let waiting = || {
            let (promise, receipt) = Receipt::promised(&self.root);
            (Waiter::Message(promise), receipt)
        };
        timeout(self.root.timeout(), self.enqueue(wire::publication(envelope), waiting)).await.map_err(full)?
    }

    pub async fn flush(&self) {
        let (passed, turn) = oneshot::channel();
        if let Ok(turn) = self.enqueue(String::new(), || (Waiter::Flush(passed), turn)).await {
            turn.await.ok();
        }
    }

    async fn enqueue<T>(&self, json: String, waiting: impl FnOnce() -> (Waiter, T)) -> Result<T> {
        let room = Arc::clone(&self.room).acquire_many_owned(json.len().min(QUEUE_BYTES) as u32).await.ok();
        let place = self.queue.reserve().await.map_err(|_| Error::Closed)?;
        let (waiter, other_end) = waiting();
        place.send(Job { json, taken: Instant::now(), waiter, _room: room });
        Ok(other_end)
    }
}

async fn send_all(root: Root, api: Api, mut jobs: mpsc::Receiver<Job>) {
    let (mut waiting, mut backoff) = (VecDeque::<Job>::new(), Backoff::default());
    // After a refused batch its messages go alone, so that only the one at fault fails.
    let mut suspects = 0_usize;
    let late = || Error::Unavailable("the bus has not answered in time".into());
    let mut outage = None;
    loop {
        if waiting.is_empty() {
            let Some(job) = jobs.recv().await else { return };
            waiting.push_back(job);
        }
        let free = BATCH_MESSAGES - waiting.len();
        waiting.extend(std::iter::from_fn(|| jobs.try_recv().ok()).take(free));
        // These fail with no request and no pause, or those behind would be overdue in their turn, for ever.
        let overdue = waiting.iter().take_while(|job| job.taken.elapsed() >= root.timeout()).count();
        let (ended, outcome) = if overdue > 0 {
            (overdue, Err(outage.clone().unwrap_or_else(late)))
        } else {
            let count = if suspects > 0 { 1 } else { fitting(&waiting) };
            let patience = root.timeout().saturating_sub(waiting[count - 1].taken.elapsed());
            match timeout(patience, publish(&api, waiting.range(..count))).await {
                Err(_) => continue,
                Ok(Err(Error::Message(_))) if count > 1 => {
                    suspects = count;
                    continue;
                }
                Ok(Err(cause @ Error::Unavailable(_))) => {
                    outage = Some(cause);
                    timeout(patience, backoff.pause()).await.ok();
                    continue;
                }
                Ok(outcome) => {
                    (backoff, outage) = Default::default();
                    (count, outcome)
                }
            }
        };
        suspects = suspects.saturating_sub(ended);
        for job in waiting.drain(..ended) {
            match job.waiter {
                Waiter::Message(promise) => promise.settle(outcome.clone()),
                Waiter::Flush(passed) => drop(passed),
            }
        }
    }
}

fn fitting(waiting: &VecDeque<Job>) -> usize {
    let totals = waiting.iter().scan(0, |bytes, job| {
        *bytes += job.json.len();
        Some(*bytes)
    });
    totals.take_while(|bytes| *bytes <= BATCH_BYTES).count().max(1)
}

async fn publish(api: &Api, batch: std::collections::vec_deque::Iter<'_, Job>) -> Result<()> {
    let messages: Vec<&str> = batch.map(|job| job.json.as_str()).filter(|json| !json.is_empty()).collect();
    if !messages.is_empty() {
        let body = format!(r#"{{"messages":[{}]}}"#, messages.join(","));
        api.call::<Vec<IgnoredAny>>(Method::POST, &["messages", "batch"], Some(body)).await?;
    }
    Ok(())
}
