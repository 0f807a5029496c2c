//! Lets concurrent calls share requests.
//!
//! One thread sends one request at a time, and the calls that arrive meanwhile make up the next. So a lone call waits
//! for nothing, and every call is answered by a request that began after it arrived.

mod queue;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use self::queue::{Batch, Next, Queue};
use crate::KafkaError;

/// After this long without a call, the thread ends and takes its session with it.
const IDLE_LIMIT: Duration = Duration::from_secs(30);

/// A request about one topic or user.
pub(crate) trait Call: Send + 'static {
    type Reply: Clone + Send;

    /// The name of the topic or user. A request has each once.
    fn subject(&self) -> &str;

    /// How much of a request it fills, in metadata records: topics, partitions and configs together.
    fn records(&self) -> usize;

    /// Whether one request can carry both.
    fn travels_with(&self, other: &Self) -> bool;

    /// Whether one answer serves both. Asked only of calls that travel together.
    fn repeats(&self, other: &Self) -> bool;

    /// Whether the controller must commit it, which takes about as long for one topic as for dozens.
    fn commits(&self) -> bool;
}

pub(crate) type Outcome<C> = Result<<C as Call>::Reply, KafkaError>;

/// Carries batches to the broker. Its methods block, each for a limited time.
pub(crate) trait Courier: Send + Sync + 'static {
    type Call: Call;
    type Session;

    /// Runs before a batch is chosen, so that calls which are dropped during a slow login are not sent.
    fn connect(&self) -> Result<Self::Session, KafkaError>;

    /// A session that is not sound is dropped, with whatever it had yet to send.
    fn is_sound(session: &Self::Session) -> bool;

    /// Gives one outcome for each call, in order.
    fn send(&self, session: &Self::Session, calls: &[Self::Call]) -> Vec<Outcome<Self::Call>>;
}

pub(crate) struct Batcher<C: Courier> {
    name: &'static str,
    shared: Arc<Shared<C>>,
}

struct Shared<C: Courier> {
    courier: C,
    state: Mutex<State<C::Call>>,
    changed: Condvar,
}

struct State<C: Call> {
    queue: Queue<C>,
    has_thread: bool,
    closed: bool,
}

impl<C: Courier> Batcher<C> {
    /// `name` is that of its thread.
    pub fn new(name: &'static str, courier: C) -> Self {
        let state = Mutex::new(State { queue: Queue::new(Instant::now()), has_thread: false, closed: false });
        Self { name, shared: Arc::new(Shared { courier, state, changed: Condvar::new() }) }
    }

    /// Dropping the future withdraws the call, unless it has been sent.
    pub async fn call(&self, call: C::Call) -> Outcome<C::Call> {
        let (reply, outcome) = oneshot::channel();
        self.shared.state.lock().queue.push(call, reply, Instant::now());
        // The other calls of a `join_all` queue up before the thread looks.
        tokio::task::yield_now().await;
        self.wake()?;
        outcome.await.unwrap_or_else(|_| Err(KafkaError::Unavailable("the client stopped unexpectedly".into())))
    }

    fn wake(&self) -> Result<(), KafkaError> {
        let mut state = self.shared.state.lock();
        if !state.has_thread {
            let shared = Arc::clone(&self.shared);
            thread::Builder::new()
                .name(self.name.into())
                .spawn(move || shared.serve())
                .map_err(|error| KafkaError::Unavailable(format!("cannot start a thread for the client: {error}")))?;
            state.has_thread = true;
        }
        self.shared.changed.notify_one();
        Ok(())
    }
}

impl<C: Courier> Drop for Batcher<C> {
    fn drop(&mut self) {
        self.shared.state.lock().closed = true;
        self.shared.changed.notify_one();
    }
}

impl<C: Courier> Shared<C> {
    fn serve(&self) {
        let _replace_after_panic = PanicGuard(&self.state);
        let mut kept = None;
        while self.await_calls() {
            match kept.take().filter(C::is_sound).map_or_else(|| self.courier.connect(), Ok) {
                Ok(session) => {
                    if let Some(batch) = self.next_batch() {
                        let started = Instant::now();
                        let outcomes = self.courier.send(&session, batch.calls());
                        tracing::debug!(topics = outcomes.len(), took = ?started.elapsed(), "sent a batch to Kafka");
                        self.state.lock().queue.note_answered(&batch, started, Instant::now());
                        batch.answer(outcomes);
                    }
                    kept = Some(session).filter(C::is_sound);
                }
                Err(error) => self.state.lock().queue.fail_all(&error),
            }
        }
    }

    /// False when the thread is to end.
    fn await_calls(&self) -> bool {
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, |state| state.queue.is_empty() && !state.closed, IDLE_LIMIT);
        state.has_thread = !state.queue.is_empty() && !state.closed;
        state.has_thread
    }

    fn next_batch(&self) -> Option<Batch<C::Call>> {
        let mut state = self.state.lock();
        loop {
            match state.queue.next(Instant::now()) {
                Next::Send(batch) => return Some(batch),
                Next::Hold(until) => drop(self.changed.wait_until(&mut state, until)),
                Next::Nothing => return None,
            }
        }
    }
}

struct PanicGuard<'a, C: Call>(&'a Mutex<State<C>>);

impl<C: Call> Drop for PanicGuard<'_, C> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.lock().has_thread = false;
        }
    }
}
