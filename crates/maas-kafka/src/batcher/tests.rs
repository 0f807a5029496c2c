use std::collections::HashSet;
use std::sync::mpsc;

use futures_util::future::join_all;
use futures_util::poll;
use proptest::collection::vec;
use proptest::prelude::*;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::*;

const MILLISECOND: Duration = Duration::from_millis(1);

#[derive(Clone, Debug, PartialEq)]
struct Errand {
    topic: String,
    commits: bool,
    records: usize,
}

fn read(topic: &str) -> Errand {
    Errand { topic: topic.into(), commits: false, records: 1 }
}

fn write(topic: &str) -> Errand {
    Errand { commits: true, ..read(topic) }
}

impl Call for Errand {
    type Reply = String;

    fn subject(&self) -> &str {
        &self.topic
    }

    fn records(&self) -> usize {
        self.records
    }

    fn travels_with(&self, other: &Self) -> bool {
        self.commits == other.commits
    }

    fn repeats(&self, other: &Self) -> bool {
        !self.commits && self.topic == other.topic
    }

    fn commits(&self) -> bool {
        self.commits
    }
}

fn echo(calls: &[Errand]) -> Vec<Outcome<Errand>> {
    calls.iter().map(|call| Ok(call.topic.clone())).collect()
}

fn push(queue: &mut Queue<Errand>, call: Errand, now: Instant) -> oneshot::Receiver<Outcome<Errand>> {
    let (reply, outcome) = oneshot::channel();
    queue.push(call, reply, now);
    outcome
}

/// Answers the batch that is ready at `now`, `took` later, and gives its topics.
fn serve(queue: &mut Queue<Errand>, now: Instant, took: Duration) -> Vec<String> {
    let Next::Send(batch) = queue.next(now) else { return Vec::new() };
    queue.note_answered(&batch, now, now + took);
    batch.calls().iter().map(|call| call.topic.clone()).collect()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_call_that_is_kept_gets_its_answer_from_a_lawful_batch(
        calls in vec(("[ab][._][ab]", any::<bool>(), prop_oneof![0..4_000_usize, 9_990..10_010_usize], any::<bool>()), 0..40)
    ) {
        let now = Instant::now();
        let mut queue = Queue::new(now);
        let mut kept = Vec::new();
        for (topic, commits, records, keep) in calls {
            let call = Errand { topic, commits, records };
            let outcome = push(&mut queue, call.clone(), now);
            kept.extend(keep.then_some((call, outcome)));
        }

        let mut writes = 0;
        while let Next::Send(batch) = queue.next(now) {
            let sent = batch.calls().to_vec();
            let names: HashSet<_> = sent.iter().map(|call| call.topic.replace('.', "_")).collect();
            prop_assert_eq!(names.len(), sent.len());
            prop_assert!(sent.iter().all(|call| call.commits == sent[0].commits));
            prop_assert!(sent.len() == 1 || sent.iter().map(Errand::records).sum::<usize>() <= 10_000);
            prop_assert!(sent.iter().all(|call| kept.iter().any(|(wanted, _)| wanted == call)));
            writes += sent.iter().filter(|call| call.commits).count();
            batch.answer(echo(&sent));
        }

        prop_assert_eq!(writes, kept.iter().filter(|(call, _)| call.commits).count());
        for (call, mut outcome) in kept {
            prop_assert_eq!(outcome.try_recv(), Ok(Ok(call.topic)));
        }
    }
}

#[test]
fn a_lone_caller_is_never_held() {
    let mut now = Instant::now();
    let mut queue = Queue::new(now);
    for call in [read("a"), write("a"), write("a"), read("a"), write("a")] {
        let _outcome = push(&mut queue, call, now);
        assert_eq!(serve(&mut queue, now, 20 * MILLISECOND), ["a"]);
        now += 20 * MILLISECOND;
    }
}

#[test]
fn a_commit_waits_for_callers_that_were_just_answered() {
    let now = Instant::now();
    let mut queue = Queue::new(now);
    let _first = push(&mut queue, read("a"), now);
    assert_eq!(serve(&mut queue, now, Duration::ZERO), ["a"]);
    let _meanwhile = [write("a"), read("b"), read("c")].map(|call| push(&mut queue, call, now));

    assert_eq!(serve(&mut queue, now, Duration::ZERO), ["b", "c"]);
    let _second = push(&mut queue, write("b"), now);
    assert!(matches!(queue.next(now), Next::Hold(_)));
    let _third = push(&mut queue, write("c"), now);
    assert_eq!(serve(&mut queue, now, Duration::ZERO), ["a", "b", "c"]);
}

#[test]
fn a_commit_is_held_no_longer_than_the_last_one_took_whatever_else_arrives() {
    let start = Instant::now();
    let mut queue = Queue::new(start);
    let _first = [write("a"), write("b")].map(|call| push(&mut queue, call, start));
    serve(&mut queue, start, 10 * MILLISECOND);

    let _held = push(&mut queue, write("a"), start + 10 * MILLISECOND);
    for (elapsed, sent) in [(12, "quick"), (19, "quick"), (20, "a")] {
        let _quick = push(&mut queue, read("quick"), start + elapsed * MILLISECOND);
        assert_eq!(serve(&mut queue, start + elapsed * MILLISECOND, Duration::ZERO), [sent]);
    }
}

/// Reports each thing that it is asked to do, and then waits to be told how it ends.
struct Puppet {
    reports: UnboundedSender<String>,
    endings: Mutex<mpsc::Receiver<Result<(), KafkaError>>>,
}

impl Puppet {
    fn act(&self, report: String) -> Result<(), KafkaError> {
        self.reports.send(report).unwrap();
        self.endings.lock().recv().unwrap()
    }
}

impl Courier for Puppet {
    type Call = Errand;
    type Session = std::cell::Cell<bool>;

    fn connect(&self) -> Result<Self::Session, KafkaError> {
        self.act("connect".into()).map(|()| true.into())
    }

    fn is_sound(session: &Self::Session) -> bool {
        session.get()
    }

    fn send(&self, session: &Self::Session, calls: &[Errand]) -> Vec<Outcome<Errand>> {
        let ending = self.act(calls.iter().map(Errand::subject).collect::<Vec<_>>().join(" "));
        session.set(ending.is_ok());
        ending.map_or_else(|error| vec![Err(error); calls.len()], |()| echo(calls))
    }
}

struct Strings {
    reports: UnboundedReceiver<String>,
    endings: mpsc::Sender<Result<(), KafkaError>>,
}

impl Strings {
    async fn expect(&mut self, report: &str) {
        assert_eq!(self.reports.recv().await.as_deref(), Some(report));
    }

    fn end(&self, ending: Result<(), KafkaError>) {
        self.endings.send(ending).unwrap();
    }

    async fn allow(&mut self, reports: &[&str]) {
        for report in reports {
            self.expect(report).await;
            self.end(Ok(()));
        }
    }
}

fn puppet() -> (Batcher<Puppet>, Strings) {
    let ((report, reports), (endings, ending)) = (unbounded_channel(), mpsc::channel());
    (Batcher::new("puppet", Puppet { reports: report, endings: Mutex::new(ending) }), Strings { reports, endings })
}

#[tokio::test]
async fn calls_that_arrive_during_a_request_share_the_next() {
    let (batcher, mut strings) = puppet();
    let later = async {
        strings.allow(&["connect"]).await;
        strings.expect("a").await;
        let calls = join_all(["a", "b", "a"].map(|topic| batcher.call(read(topic))));
        let release = async {
            strings.end(Ok(()));
            strings.allow(&["a b"]).await;
        };
        tokio::join!(biased; calls, release).0
    };

    let (first, later) = tokio::join!(batcher.call(read("a")), later);

    assert_eq!(first, Ok("a".into()));
    assert_eq!(later, [Ok("a".into()), Ok("b".into()), Ok("a".into())]);
}

#[tokio::test]
async fn a_call_that_is_dropped_during_the_login_is_not_sent() {
    let (batcher, mut strings) = puppet();
    let mut dropped = Box::pin(batcher.call(write("dropped")));
    assert!(poll!(&mut dropped).is_pending());
    let script = async {
        strings.expect("connect").await;
        drop(dropped);
        strings.end(Ok(()));
        strings.allow(&["kept"]).await;
    };
    assert_eq!(tokio::join!(batcher.call(write("kept")), script).0, Ok("kept".into()));
}

#[tokio::test]
async fn a_failed_login_or_request_reaches_its_callers_and_the_next_call_logs_in_again() {
    let (batcher, mut strings) = puppet();
    let failure = KafkaError::Unavailable("refused".into());
    for ending in [Err(failure.clone()), Ok(()), Err(failure.clone()), Ok(()), Ok(())] {
        strings.end(ending);
    }

    for outcome in [Err(failure.clone()), Err(failure), Ok("a".into())] {
        assert_eq!(batcher.call(read("a")).await, outcome);
    }

    for report in ["connect", "connect", "a", "connect", "a"] {
        strings.expect(report).await;
    }
    drop(batcher);
    assert_eq!(strings.reports.recv().await, None, "the thread ends with its batcher");
}
