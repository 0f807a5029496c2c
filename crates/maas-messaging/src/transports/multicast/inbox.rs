//! The subscribers of one root context. Each has a bounded queue of its own, so a slow one holds up nobody.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::transport::task::Task;
use crate::transport::{Attachment, Root, Subscriber, async_trait};
use crate::{Envelope, Error, Matcher, Result};

/// How long a subscription that ends may go on with what has been published.
const ENDING_GRACE: Duration = Duration::from_secs(1);

/// Answered or dropped once what came before it is done.
pub type Mark = oneshot::Sender<()>;

enum Item {
    Message(Envelope),
    Mark(Mark),
}

pub struct Inboxes {
    queue_size: usize,
    catch_ups: mpsc::Sender<Mark>,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    queues: HashMap<u64, mpsc::Sender<Item>>,
    matcher: Matcher<u64>,
    made: u64,
}

impl Inboxes {
    pub fn new(queue_size: usize, catch_ups: mpsc::Sender<Mark>) -> Self {
        Self { queue_size, catch_ups, open: Mutex::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.open.lock().queues.is_empty()
    }

    pub fn fan_out(&self, envelope: &Envelope, root: &Root) {
        let missed = {
            let open = self.open.lock();
            let queues = open.matcher.matches(&envelope.topic).into_iter().filter_map(|number| open.queues.get(number));
            queues.filter(|queue| queue.try_send(Item::Message(envelope.clone())).is_err()).count()
        };
        for _ in 0..missed {
            root.report_undelivered(envelope.clone(), &Error::QueueFull(root.name().to_owned()));
        }
    }

    /// Returns once all that ZooKeeper has accepted is in the queues, or at once in an outage.
    async fn catch_up(&self) {
        let (mark, passed) = oneshot::channel();
        self.catch_ups.send(mark).await.ok();
        passed.await.ok();
    }

    pub async fn open(self: &Arc<Self>, subscriber: Subscriber) -> Inbox {
        // So that it gets nothing from before its time.
        self.catch_up().await;
        let (mut open, (queue, items)) = (self.open.lock(), mpsc::channel(self.queue_size));
        open.made += 1;
        let number = open.made;
        subscriber.patterns().iter().for_each(|pattern| open.matcher.insert(pattern, number));
        open.queues.insert(number, queue.clone());
        let mut unread = Unread { items, subscriber: subscriber.clone() };
        let task = Task::spawn(async move |stop| {
            while let Some(Some(item)) = stop.run_until_cancelled(unread.items.recv()).await {
                match item {
                    Item::Message(envelope) => unread.subscriber.deliver_once(envelope).await,
                    Item::Mark(mark) => drop(mark),
                }
            }
        });
        Inbox { inboxes: Arc::clone(self), subscriber, number, queue, task }
    }
}

/// What the handler never gets is reported.
struct Unread {
    items: mpsc::Receiver<Item>,
    subscriber: Subscriber,
}

impl Drop for Unread {
    fn drop(&mut self) {
        while let Ok(item) = self.items.try_recv() {
            if let Item::Message(envelope) = item {
                let cause = Error::Unavailable("the subscription ended first".into());
                self.subscriber.root().report_undelivered(envelope, &cause);
            }
        }
    }
}

pub struct Inbox {
    inboxes: Arc<Inboxes>,
    subscriber: Subscriber,
    number: u64,
    queue: mpsc::Sender<Item>,
    task: Task,
}

impl Inbox {
    async fn work_off(&self) {
        let (mark, passed) = oneshot::channel();
        self.queue.send(Item::Mark(mark)).await.ok();
        passed.await.ok();
    }

    fn leave(&self) {
        let mut open = self.inboxes.open.lock();
        if open.queues.remove(&self.number).is_some() {
            self.subscriber.patterns().iter().for_each(|pattern| open.matcher.remove(pattern, &self.number));
        }
    }
}

#[async_trait]
impl Attachment for Inbox {
    async fn drain(&self) -> Result<()> {
        self.inboxes.catch_up().await;
        self.work_off().await;
        Ok(())
    }

    async fn detach(&self) {
        timeout(ENDING_GRACE, self.inboxes.catch_up()).await.ok();
        self.leave();
        timeout(ENDING_GRACE, self.work_off()).await.ok();
        self.task.stop().await;
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.leave();
    }
}
