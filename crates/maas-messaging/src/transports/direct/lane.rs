//! The messages that wait for one connection, already in their frames.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, timeout_at};

use super::frame::{self, HEAD_BYTES, Kind, MOST_MESSAGES};
use super::settings::Settings;
use crate::Envelope;
use crate::transports::record;

/// Without batching, messages that queue up behind a write still share the next.
const UNBATCHED_FRAME_BYTES: usize = 64 << 10;
/// A message takes one more place in a queue for each of these, so a queue is bounded in bytes too.
const PLACE_BYTES: usize = 4 << 10;

pub fn places_of(envelope: &Envelope) -> usize {
    let headers: usize = envelope.message.headers().map(|(name, value)| name.len() + value.len()).sum();
    1 + (envelope.message.payload().len() + headers) / PLACE_BYTES
}

pub struct Lane {
    settings: Arc<Settings>,
    batches: Mutex<VecDeque<Batch>>,
    wake: Notify,
}

pub struct Batch {
    pub frame: Vec<u8>,
    pub places: usize,
    /// Told once it is written, and dropped if it is not.
    pub flushes: Vec<oneshot::Sender<()>>,
    count: usize,
    /// The numbers of the messages that are broadcasts, which no other consumer may get in its place.
    broadcasts: Vec<usize>,
    due: Instant,
    is_sealed: bool,
}

impl Batch {
    fn new(capacity: usize, due: Instant) -> Self {
        Self {
            frame: frame::begin(capacity),
            places: 0,
            flushes: Vec::new(),
            count: 0,
            broadcasts: Vec::new(),
            due,
            is_sealed: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn into_envelopes(self) -> impl Iterator<Item = Envelope> {
        let envelopes = frame::decode(Kind::Plain, bytes::Bytes::from(self.frame).slice(HEAD_BYTES..));
        envelopes.into_iter().flatten().enumerate().map(move |(number, Envelope { topic, message })| {
            Envelope::new(
                topic,
                if self.broadcasts.binary_search(&number).is_ok() { message.broadcast() } else { message },
            )
        })
    }
}

impl Lane {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { settings, batches: Mutex::default(), wake: Notify::new() }
    }

    pub fn push(&self, envelope: &Envelope, places: usize) {
        let (mut batches, batch_bytes) = (self.batches.lock(), self.settings.flush_bytes);
        let is_first = batches.is_empty();
        if batches.back().is_none_or(|last| last.is_sealed) {
            // With room for the message that fills it, or the frame would be copied.
            let (capacity, wait) =
                if batch_bytes > 0 { (batch_bytes + 1_024, self.settings.flush_interval) } else { Default::default() };
            batches.push_back(Batch::new(capacity, Instant::now() + wait));
        }
        let Some(batch) = batches.back_mut() else { return };
        record::write(envelope, &mut batch.frame);
        batch.broadcasts.extend(envelope.message.is_broadcast().then_some(batch.count));
        batch.count += 1;
        batch.places += places;
        let full_at = if batch_bytes > 0 { batch_bytes } else { UNBATCHED_FRAME_BYTES };
        batch.is_sealed = batch.frame.len() - HEAD_BYTES >= full_at || batch.count == MOST_MESSAGES;
        if is_first || batch.is_sealed {
            self.wake.notify_one();
        }
    }

    /// Sends a partial batch without waiting for its time.
    pub fn hurry(&self) {
        if let Some(only) = self.batches.lock().front_mut().filter(|first| !first.is_sealed) {
            only.is_sealed = true;
            self.wake.notify_one();
        }
    }

    /// Tells when all that is here now has been written.
    pub fn flush(&self) -> oneshot::Receiver<()> {
        let (mut batches, (written, flushed)) = (self.batches.lock(), oneshot::channel());
        if batches.is_empty() {
            // One may be on its way out.
            batches.push_back(Batch::new(0, Instant::now()));
        }
        if let Some(last) = batches.back_mut() {
            last.is_sealed = true;
            last.flushes.push(written);
        }
        self.wake.notify_one();
        flushed
    }

    pub fn is_empty(&self) -> bool {
        self.batches.lock().iter().all(Batch::is_empty)
    }

    /// The first batch, once it is full or due.
    pub async fn next(&self) -> Batch {
        loop {
            let due = {
                let mut batches = self.batches.lock();
                if let Some(batch) = batches.pop_front_if(|first| first.is_sealed || first.due <= Instant::now()) {
                    return batch;
                }
                batches.front().map(|first| first.due)
            };
            match due {
                Some(due) => drop(timeout_at(due, self.wake.notified()).await),
                None => self.wake.notified().await,
            }
        }
    }

    pub fn put_back(&self, batch: Batch) {
        self.batches.lock().push_front(batch);
    }

    pub fn take_all(&self) -> VecDeque<Batch> {
        std::mem::take(&mut self.batches.lock())
    }
}
