//! A broker in memory.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use crate::transport::task::Task;
use crate::transport::{Attachment, Binding, Properties, Root, Subscriber, Transport, async_trait};
use crate::{Envelope, Error, Matcher, Pattern, Receipt, Result};

/// The transport of the kind `in-process`, for an application's tests. It behaves as the brokers do, in memory.
///
/// Each instance of that kind is a broker of its own. To join several [`Messaging`](crate::Messaging)s, register clones
/// of one:
///
/// ```
/// use maas_messaging::{InProcess, Messaging};
///
/// let broker = InProcess::default();
/// let builder = Messaging::builder().transport("kafka", move |_| Ok(broker.clone()));
/// ```
#[derive(Clone)]
pub struct InProcess {
    queues: Arc<Mutex<Queues>>,
    queue_size: usize,
}

#[derive(Default)]
struct Queues {
    by_number: BTreeMap<u64, (Arc<Queue>, Vec<Pattern>)>,
    groups: HashMap<String, u64>,
    /// By root context.
    matchers: HashMap<String, Matcher<u64>>,
    made: u64,
}

struct Queue {
    contents: Mutex<Contents>,
    /// A permit for each waiting message.
    ready: Semaphore,
    /// A permit for each free place.
    room: Semaphore,
}

#[derive(Default)]
struct Contents {
    waiting: VecDeque<(u64, Envelope)>,
    /// The numbers of those that wait or are being handled.
    unfinished: BTreeSet<u64>,
    pushed: u64,
}

pub fn create(properties: &mut Properties) -> Result<Arc<dyn Transport>> {
    let queue_size = properties.number("queueSize", 1..=10_000_000)?.unwrap_or(InProcess::QUEUE_SIZE);
    Ok(Arc::new(InProcess { queues: Arc::default(), queue_size }))
}

impl InProcess {
    const QUEUE_SIZE: usize = 10_000;
}

impl Default for InProcess {
    fn default() -> Self {
        Self { queues: Arc::default(), queue_size: Self::QUEUE_SIZE }
    }
}

#[async_trait]
impl Transport for InProcess {
    async fn bind(&self, root: Root) -> Result<Arc<dyn Binding>> {
        Ok(Arc::new(Bound { broker: self.clone(), root }))
    }
}

struct Bound {
    broker: InProcess,
    root: Root,
}

#[async_trait]
impl Binding for Bound {
    async fn send(&self, envelope: Envelope) -> Result<Receipt> {
        let targets: Vec<Arc<Queue>> = {
            let queues = self.broker.queues.lock();
            let numbers = queues.matchers.get(self.root.name()).map(|matcher| matcher.matches(&envelope.topic));
            numbers
                .into_iter()
                .flatten()
                .filter_map(|number| Some(Arc::clone(&queues.by_number.get(number)?.0)))
                .collect()
        };
        // Room in all of them first, so that a message which fails reaches none.
        let mut places = Vec::new();
        for queue in &targets {
            let place = timeout(self.root.timeout(), queue.room.acquire()).await;
            places
                .extend(place.map_err(|_| Error::QueueFull(self.root.name().to_owned()))?.map(|place| (queue, place)));
        }
        let envelope = Envelope::new(envelope.topic, envelope.message.without_broadcast());
        for (queue, place) in places {
            place.forget();
            let mut contents = queue.contents.lock();
            let number = contents.pushed;
            contents.pushed += 1;
            contents.unfinished.insert(number);
            contents.waiting.push_back((number, envelope.clone()));
            queue.ready.add_permits(1);
        }
        Ok(Receipt::accepted())
    }

    async fn attach(&self, subscriber: Subscriber) -> Result<Box<dyn Attachment>> {
        let (number, queue) = self.broker.queues.lock().join(&subscriber, self.broker.queue_size);
        let (own_queue, own_subscriber) = (Arc::clone(&queue), subscriber.clone());
        let task = Task::spawn(async move |stop| {
            while let Some(Some(mut taken)) = stop.run_until_cancelled(own_queue.take()).await {
                taken.is_done = own_subscriber.deliver_until(&taken.envelope, stop.cancelled()).await;
            }
        });
        Ok(Box::new(Attached { queues: Arc::clone(&self.broker.queues), subscriber, number, queue, task }))
    }
}

impl Queues {
    fn join(&mut self, subscriber: &Subscriber, size: usize) -> (u64, Arc<Queue>) {
        self.made += 1;
        let number =
            subscriber.group_on_broker().map_or(self.made, |group| *self.groups.entry(group).or_insert(self.made));
        let new =
            || Arc::new(Queue { contents: Mutex::default(), ready: Semaphore::new(0), room: Semaphore::new(size) });
        let queue = self.remove(subscriber.root(), number).unwrap_or_else(new);
        let matcher = self.matchers.entry(subscriber.root().name().to_owned()).or_default();
        subscriber.patterns().iter().for_each(|pattern| matcher.insert(pattern, number));
        self.by_number.insert(number, (Arc::clone(&queue), subscriber.patterns().to_vec()));
        (number, queue)
    }

    fn remove(&mut self, root: &Root, number: u64) -> Option<Arc<Queue>> {
        let (queue, patterns) = self.by_number.remove(&number)?;
        let matcher = self.matchers.get_mut(root.name())?;
        patterns.iter().for_each(|pattern| matcher.remove(pattern, &number));
        Some(queue)
    }
}

impl Queue {
    async fn take(&self) -> Option<Taken<'_>> {
        self.ready.acquire().await.ok()?.forget();
        let (number, envelope) = self.contents.lock().waiting.pop_front()?;
        Some(Taken { queue: self, number, envelope, is_done: false })
    }
}

/// It goes back to the front of its queue, unless it is done.
struct Taken<'a> {
    queue: &'a Queue,
    number: u64,
    envelope: Envelope,
    is_done: bool,
}

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        let mut contents = self.queue.contents.lock();
        if self.is_done {
            contents.unfinished.remove(&self.number);
            self.queue.room.add_permits(1);
        } else {
            contents.waiting.push_front((self.number, self.envelope.clone()));
            self.queue.ready.add_permits(1);
        }
    }
}

struct Attached {
    queues: Arc<Mutex<Queues>>,
    subscriber: Subscriber,
    number: u64,
    queue: Arc<Queue>,
    task: Task,
}

impl Attached {
    async fn catch_up(&self) {
        let pushed = self.queue.contents.lock().pushed;
        while self.queue.contents.lock().unfinished.first().is_some_and(|oldest| *oldest < pushed) {
            sleep(Duration::from_millis(2)).await;
        }
    }
}

#[async_trait]
impl Attachment for Attached {
    async fn drain(&self) -> Result<()> {
        self.catch_up().await;
        Ok(())
    }

    async fn detach(&self) {
        // Nobody else will read its queue. A handler that keeps failing holds up the end for only this long.
        if self.subscriber.group().is_none() {
            timeout(Duration::from_secs(1), self.catch_up()).await.ok();
        }
        self.task.stop().await;
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        if self.subscriber.group().is_none() {
            self.queues.lock().remove(self.subscriber.root(), self.number);
            self.queue.room.close();
            let unread = self.queue.contents.lock().unfinished.len();
            self.subscriber.root().report_lost(unread as u64, &"the subscription ended first");
        }
    }
}
