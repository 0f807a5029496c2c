//! Chooses which waiting calls make up the next request. It never reads the clock.
//!
//! A commit keeps the connection busy for some 30 ms, however few topics it has. Callers that each make one topic after
//! another would fall into groups that take turns, every group waiting out the others' commits. So a commit is held back
//! while callers that were just answered have yet to return, for no longer than the last commit took.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::{Call, Outcome};
use crate::KafkaError;

/// The controller refuses a request that would write more.
const MAX_RECORDS: usize = 10_000;
const LONGEST_HOLD: Duration = Duration::from_millis(30);

type Reply<C> = oneshot::Sender<Outcome<C>>;

pub(super) struct Queue<C: Call> {
    waiting: VecDeque<Job<C>>,
    /// Callers that were answered and have not called again. They are expected for one `hold` after `last_answer`.
    away: usize,
    hold: Duration,
    last_answer: Instant,
    last_commit: Instant,
}

struct Job<C: Call> {
    call: C,
    reply: Reply<C>,
    arrived: Instant,
}

pub(super) enum Next<C: Call> {
    Send(Batch<C>),
    /// Ask again at this time, or when a call arrives.
    Hold(Instant),
    Nothing,
}

pub(super) struct Batch<C: Call> {
    calls: Vec<C>,
    /// Each with the index of the call that answers it.
    replies: Vec<(usize, Reply<C>)>,
}

impl<C: Call> Queue<C> {
    pub fn new(now: Instant) -> Self {
        Self { waiting: VecDeque::new(), away: 0, hold: LONGEST_HOLD, last_answer: now, last_commit: now }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn push(&mut self, call: C, reply: Reply<C>, now: Instant) {
        self.away = self.away.saturating_sub(1);
        self.waiting.push_back(Job { call, reply, arrived: now });
    }

    pub fn fail_all(&mut self, error: &KafkaError) {
        for job in std::mem::take(&mut self.waiting) {
            // A caller that has left needs no answer.
            let _ = job.reply.send(Err(error.clone()));
        }
    }

    pub fn note_answered(&mut self, batch: &Batch<C>, started: Instant, now: Instant) {
        if now >= self.last_answer + self.hold {
            self.away = 0;
        }
        self.away += batch.replies.len();
        self.last_answer = now;
        if batch.calls.iter().any(C::commits) {
            self.hold = LONGEST_HOLD.min(now - started);
            self.last_commit = now;
        }
    }

    pub fn next(&mut self, now: Instant) -> Next<C> {
        self.waiting.retain(|job| !job.reply.is_closed());
        let Some(oldest) = self.waiting.front() else { return Next::Nothing };
        let due = oldest.arrived.max(self.last_commit) + self.hold;
        if !oldest.call.commits() || now >= due {
            return Next::Send(self.take(0));
        }
        // A validation is quick, and its caller can then join the commit.
        if let Some(quick) = self.waiting.iter().position(|job| !job.call.commits()) {
            return Next::Send(self.take(quick));
        }
        let expected_until = due.min(self.last_answer + self.hold);
        if self.away > 0 && now < expected_until { Next::Hold(expected_until) } else { Next::Send(self.take(0)) }
    }

    /// Takes the call at `lead`, however large, and all later ones that can go with it.
    fn take(&mut self, lead: usize) -> Batch<C> {
        let mut batch = Batch::<C> { calls: Vec::new(), replies: Vec::new() };
        let mut indexes = HashMap::new();
        let mut records = 0_usize;
        for job in self.waiting.split_off(lead) {
            if batch.calls.first().is_some_and(|lead| !lead.travels_with(&job.call)) {
                self.waiting.push_back(job);
                continue;
            }
            let grown = records.saturating_add(job.call.records());
            // The controller checks `a.b` against `a_b` only if they come in different requests.
            match indexes.entry(job.call.subject().replace('.', "_")) {
                Entry::Vacant(entry) if grown <= MAX_RECORDS || batch.calls.is_empty() => {
                    records = grown;
                    batch.replies.push((*entry.insert(batch.calls.len()), job.reply));
                    batch.calls.push(job.call);
                }
                Entry::Occupied(entry) if job.call.repeats(&batch.calls[*entry.get()]) => {
                    batch.replies.push((*entry.get(), job.reply));
                }
                _ => self.waiting.push_back(job),
            }
        }
        batch
    }
}

impl<C: Call> Batch<C> {
    pub fn calls(&self) -> &[C] {
        &self.calls
    }

    pub fn answer(self, outcomes: Vec<Outcome<C>>) {
        for (index, reply) in self.replies {
            if let Some(outcome) = outcomes.get(index) {
                // A caller that has left needs no answer.
                let _ = reply.send(outcome.clone());
            }
        }
    }
}
