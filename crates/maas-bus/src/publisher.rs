//! Commits concurrent publishes together: all that arrive during one commit share the next.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::{mpsc, oneshot};
use uuid::{Builder, Uuid};

use crate::error::{Refusal, Result};
use crate::metrics::Metrics;
use crate::model::{Draft, Receipt};
use crate::store::{Columns, Store, StoreError, Writer};

const QUEUE: usize = 10_000;
/// A commit takes no further request once it has this much.
const COMMIT_BYTES: usize = 1 << 20;
/// Of each message, so that small ones fill a commit too.
const OVERHEAD: usize = 300;
/// A connection that fails faster than this had been closed, and a new one is worth a try.
const QUICK_FAILURE: Duration = Duration::from_secs(1);

/// Leave to publish on a channel, good while its grants and keys stay as they were.
#[derive(Debug)]
pub struct Pass {
    pub channel: i64,
    pub revision: i64,
    pub publisher: Option<String>,
}

pub enum Outcome {
    Stored(Vec<Receipt>),
    /// Nothing was stored: the pass is out of date.
    Stale(Vec<Draft>),
}

struct Job {
    pass: Arc<Pass>,
    drafts: Vec<Draft>,
    reply: oneshot::Sender<Result<Outcome>>,
}

pub struct Publisher(mpsc::Sender<Job>);

impl Publisher {
    pub fn start(store: Store, metrics: Arc<Metrics>) -> Self {
        let (sender, jobs) = mpsc::channel(QUEUE);
        tokio::spawn(Committer { writer: Writer::new(store), metrics }.run(jobs));
        Self(sender)
    }

    /// All of the drafts or none. It returns after the commit.
    pub async fn publish(&self, pass: Arc<Pass>, drafts: Vec<Draft>) -> Result<Outcome> {
        let (reply, outcome) = oneshot::channel();
        self.0.try_send(Job { pass, drafts, reply }).map_err(|_| Refusal::Overloaded)?;
        outcome.await.map_err(|_| Refusal::Overloaded)?
    }
}

struct Committer {
    writer: Writer,
    metrics: Arc<Metrics>,
}

impl Committer {
    async fn run(mut self, mut queue: mpsc::Receiver<Job>) {
        while let Some(first) = queue.recv().await {
            // Requests that have already arrived get their turn, and so join this commit.
            tokio::task::yield_now().await;
            let (mut jobs, mut bytes, mut next) = (Vec::new(), 0, Some(first));
            while let Some(job) = next {
                bytes += job
                    .drafts
                    .iter()
                    .map(|draft| OVERHEAD + draft.body.len() + draft.metadata.as_ref().map_or(0, String::len))
                    .sum::<usize>();
                jobs.push(job);
                next = if bytes < COMMIT_BYTES { queue.try_recv().ok() } else { None };
            }
            match self.commit(&jobs).await {
                // One request's fault must not fail the others.
                Err(StoreError::Other(_)) if jobs.len() > 1 => {
                    for job in jobs {
                        let alone = vec![job];
                        let receipts = self.commit(&alone).await;
                        answer(alone, receipts);
                    }
                }
                Err(error @ StoreError::Unavailable(_)) => {
                    // Those that waited meanwhile would each sit out another timeout.
                    jobs.extend(std::iter::from_fn(|| queue.try_recv().ok()));
                    answer(jobs, Err(error));
                }
                receipts => answer(jobs, receipts),
            }
        }
    }

    /// A receipt for each draft of the jobs in turn, or `None` where the pass is stale.
    async fn commit(&mut self, jobs: &[Job]) -> Result<Vec<Option<Receipt>>, StoreError> {
        let drafts = || jobs.iter().flat_map(|job| job.drafts.iter().map(|draft| (&*job.pass, draft)));
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64);
        let generated: Vec<String> = drafts()
            .map(|(_, draft)| {
                draft.origination_reference.as_ref().map_or_else(|| uuid_at(now).to_string(), |_| String::new())
            })
            .collect();

        let (mut columns, mut firsts) = (Columns::default(), HashMap::new());
        let places: Vec<usize> = drafts()
            .zip(&generated)
            .map(|((pass, draft), generated)| match &draft.origination_reference {
                None => add(&mut columns, pass, draft, generated, now),
                Some(given) => *firsts
                    .entry((pass.channel, pass.revision, given))
                    .or_insert_with(|| add(&mut columns, pass, draft, given, now)),
            })
            .collect();

        let (was_connected, began) = (self.writer.is_connected(), Instant::now());
        let mut rows = self.writer.publish(&columns).await;
        if matches!(rows, Err(StoreError::Unavailable(_))) && was_connected && began.elapsed() < QUICK_FAILURE {
            // If the first try was committed after all, the second finds its messages.
            columns.may_repeat.fill(true);
            rows = self.writer.publish(&columns).await;
        }

        let new: HashMap<Uuid, usize> = columns.references.iter().copied().zip(0..).collect();
        let (mut receipts, mut stored) = (vec![None; new.len()], 0);
        for row in rows? {
            let own_place = new.get(&row.reference).copied();
            stored += u64::from(own_place.is_some());
            let Some(place) = own_place.or_else(|| usize::try_from(row.place? - 1).ok()) else { continue };
            receipts[place] = Some(Receipt {
                id: row.id,
                reference: row.reference,
                origination_reference: columns.originations[place].to_owned(),
                publisher_uid: row.publisher_uid,
                created_at: row.created_at,
            });
        }
        let receipts: Vec<Option<Receipt>> = places.into_iter().map(|place| receipts[place].clone()).collect();
        self.metrics.commits.inc();
        self.metrics.published.inc_by(stored);
        self.metrics.duplicates.inc_by(receipts.iter().flatten().count() as u64 - stored);
        Ok(receipts)
    }
}

/// Returns the place that it took.
fn add<'a>(columns: &mut Columns<'a>, pass: &'a Pass, draft: &'a Draft, origination: &'a str, now: u64) -> usize {
    columns.channels.push(pass.channel);
    columns.revisions.push(pass.revision);
    columns.references.push(uuid_at(now));
    columns.originations.push(origination);
    columns.may_repeat.push(draft.origination_reference.is_some());
    columns.publishers.push(pass.publisher.as_deref());
    columns.metadatas.push(draft.metadata.as_deref());
    columns.bodies.push(&draft.body);
    columns.sizes.push(i32::try_from(draft.size()).unwrap_or(i32::MAX));
    columns.channels.len() - 1
}

/// Version 7 sorts by time, so new index entries share a few pages however many messages there are.
fn uuid_at(milliseconds: u64) -> Uuid {
    Builder::from_unix_timestamp_millis(milliseconds, &rand::random()).into_uuid()
}

fn answer(jobs: Vec<Job>, receipts: Result<Vec<Option<Receipt>>, StoreError>) {
    let mut receipts = receipts.map(Vec::into_iter);
    for Job { drafts, reply, .. } in jobs {
        let outcome = match &mut receipts {
            Ok(receipts) => {
                let own: Vec<Receipt> = receipts.take(drafts.len()).flatten().collect();
                Ok(if own.len() == drafts.len() { Outcome::Stored(own) } else { Outcome::Stale(drafts) })
            }
            Err(error) => Err(error.clone().into()),
        };
        // The caller may have hung up.
        reply.send(outcome).ok();
    }
}
