//! Configuration, subscriptions, errors and shutdown, which need no server.

use std::sync::Arc;
use std::time::Duration;

use maas_messaging::transport::{Attachment, Binding, Root, Subscriber, Transport, async_trait};
use maas_messaging::{
    Builder, Config, Envelope, Error, InProcess, Instance, Message, Messaging, Receipt, Result, Subscribed,
    Subscription,
};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::harness::{Inbox, eventually, in_time, publish, text};

const BRIEF: Duration = Duration::from_millis(200);

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }
}

/// The application's own kind `own`: a broker in memory that logs each call, and fails in the one that `fails` names.
#[derive(Clone)]
struct Own<T> {
    inner: T,
    label: String,
    fails: String,
    log: Log,
}

impl<T> Own<T> {
    fn note(&self, call: &str) -> Result<()> {
        self.log.0.lock().push(format!("{} {call}", self.label));
        if self.fails == call { Err(Error::Unavailable(format!("cannot {call}"))) } else { Ok(()) }
    }

    fn around<U>(&self, inner: U) -> Own<U> {
        Own { inner, label: self.label.clone(), fails: self.fails.clone(), log: self.log.clone() }
    }
}

#[async_trait]
impl Transport for Own<InProcess> {
    async fn bind(&self, root: Root) -> Result<Arc<dyn Binding>> {
        self.note("bind")?;
        Ok(Arc::new(self.around(self.inner.bind(root).await?)))
    }
}

#[async_trait]
impl Binding for Own<Arc<dyn Binding>> {
    async fn send(&self, envelope: Envelope) -> Result<Receipt> {
        self.note("send")?;
        match self.fails.as_str() {
            "answer" => Ok(Receipt::pending(std::future::pending())),
            _ => self.inner.send(envelope).await,
        }
    }

    async fn attach(&self, subscriber: Subscriber) -> Result<Box<dyn Attachment>> {
        self.note("attach")?;
        Ok(Box::new(self.around(self.inner.attach(subscriber).await?)))
    }

    async fn close(&self) {
        self.note("close").ok();
    }
}

#[async_trait]
impl Attachment for Own<Box<dyn Attachment>> {
    async fn drain(&self) -> Result<()> {
        self.note("drain")?;
        self.inner.drain().await
    }

    async fn detach(&self) {
        self.note("detach").ok();
        self.inner.detach().await;
    }
}

fn builder(log: &Log) -> Builder {
    let log = log.clone();
    Messaging::builder().transport("own", move |properties| {
        let (label, fails) = (properties.text("label")?.unwrap(), properties.text("fails")?.unwrap_or_default());
        Ok(Own { inner: InProcess::default(), label, fails, log: log.clone() })
    })
}

fn own(name: &str, root: &str) -> Instance {
    Instance::new(name, "own").property("label", name).root(root)
}

fn config<const N: usize>(instances: [Instance; N]) -> Config {
    instances.into_iter().fold(Config::new().linger(Duration::ZERO), Config::with)
}

/// With `f` on the instance `a`.
async fn start() -> (Messaging, Log) {
    let log = Log::default();
    (builder(&log).start(config([own("a", "f")])).await.unwrap(), log)
}

/// A handler that ends one call for each permit.
struct Gate {
    permits: Arc<Semaphore>,
    begun: Log,
    ended: Log,
}

impl Gate {
    async fn on(messaging: &Messaging, subscription: Subscription) -> (Self, Subscribed) {
        let (permits, begun, ended) = (Arc::new(Semaphore::new(0)), Log::default(), Log::default());
        let gate = Self { permits: Arc::clone(&permits), begun: begun.clone(), ended: ended.clone() };
        let subscribed = messaging.subscribe(subscription, move |received| {
            let (permits, ended) = (Arc::clone(&permits), ended.clone());
            begun.0.lock().push(text(&received.message));
            async move {
                permits.acquire().await?.forget();
                ended.0.lock().push(text(&received.message));
                Ok(())
            }
        });
        (gate, subscribed.await.unwrap())
    }

    async fn is_busy(&self) {
        eventually("the handler is called", || !self.begun.take().is_empty()).await;
    }
}

#[tokio::test]
async fn a_move_attaches_then_switches_then_drains_and_handles_stay_valid() {
    let (messaging, log) = start().await;
    let (mut inbox, clone) = (Inbox::of(&messaging, Subscription::to("f/a")).await, messaging.clone());
    publish(&clone, "f/a", "old").await;
    assert_eq!(log.take(), ["a bind", "a attach", "a send"]);

    messaging.reconfigure(config([own("b", "f")])).await.unwrap().await.unwrap();
    publish(&clone, "f/a", "new").await;
    assert_eq!(inbox.until("new").await, ["old"]);
    inbox.subscribed.unsubscribe().await;

    assert_eq!(log.take(), ["b bind", "b attach", "a drain", "a detach", "a close", "b send", "b detach"]);
    assert_eq!(messaging.counts()["f"].received, 2);
}

#[tokio::test]
async fn a_bad_configuration_names_its_fault_and_changes_nothing() {
    let (messaging, log) = start().await;
    let mut inbox = Inbox::of(&messaging, Subscription::to("f/a")).await;
    let other = |kind| Instance::new("c", kind).root("g");
    let cases = [
        (own("c", "f"), "\"f\" is bound twice"),
        (own("b", "g"), "repeated"),
        (own("c", "g/h"), "no root context"),
        (own("c", "g*"), "no root context"),
        (other("kafak"), "\"kafak\" is unknown"),
        (other("in-process").property("queueSiez", 5), "\"queueSiez\" is unknown"),
        (other("in-process").property("queueSize", "many"), "queueSize must be a whole number"),
        (own("c", "g").property("colour", "red"), "\"colour\" is unknown"),
        (other("direct"), "bind that to a multicast transport"),
        (other("multicast"), "servers"),
        (other("kafka"), "client"),
        (other("rabbit"), "client"),
        (other("bus"), "client"),
    ];

    for (bad, fault) in cases {
        log.take();
        let refusal = messaging.reconfigure(config([own("b", "f"), bad])).await.unwrap_err();
        assert!(matches!(&refusal, Error::Config(cause) if cause.contains(fault)), "{fault}: {refusal:?}");
        publish(&messaging, "f/a", fault).await;
        assert_eq!((inbox.next_text().await, log.take()), (fault.into(), vec!["a send".into()]));
    }
}

#[tokio::test]
async fn a_failure_part_way_undoes_the_rest() {
    for step in ["bind", "attach"] {
        let (messaging, log) = start().await;
        let mut inbox = Inbox::of(&messaging, Subscription::to("*/a")).await;
        log.take();

        let refusal = messaging.reconfigure(config([own("b", "f"), own("c", "g").property("fails", step)])).await;

        let cause = format!("transport \"c\", root context \"g\": cannot {step}");
        assert_eq!(refusal.unwrap_err(), Error::Unavailable(cause));
        publish(&messaging, "f/a", "still").await;
        assert_eq!(inbox.next_text().await, "still");
        assert_eq!(messaging.publish("g/a", Message::new("")).await, Err(Error::UnboundRoot("g".into())));
        let mut calls = log.take();
        assert_eq!(calls.iter().any(|call| call == "c close"), step == "attach");
        calls.retain(|call| !call.starts_with('c'));
        assert_eq!(calls, ["b bind", "b attach", "b detach", "b close", "a send"]);
    }
}

#[tokio::test]
async fn an_unchanged_instance_keeps_its_connections() {
    let (messaging, log) = start().await;
    let _inbox = Inbox::of(&messaging, Subscription::to("f/a")).await;
    log.take();
    let apply = async |config| {
        messaging.reconfigure(config).await.unwrap().await.unwrap();
        log.take()
    };

    assert!(apply(config([own("a", "f")])).await.is_empty());
    assert_eq!(apply(config([own("b", "g"), own("a", "f")])).await, ["b bind"]);
    assert_eq!(apply(config([own("a", "f").root("g")])).await, ["a bind", "b close"]);
    let changed = config([own("a", "f").property("label", "a2")]);
    assert!(apply(changed).await.starts_with(&["a2 bind".into(), "a2 attach".into()]));
}

#[tokio::test]
async fn a_wildcard_root_covers_the_roots_of_now_and_later() {
    let all = [own("a", "fleet"), own("b", "other"), own("c", "flock")];
    let messaging = builder(&Log::default()).start(config([all[0].clone(), all[1].clone()])).await.unwrap();
    let mut some = Inbox::of(&messaging, Subscription::to("fl*/a")).await;
    let mut every = Inbox::of(&messaging, Subscription::to(">")).await;
    messaging.reconfigure(config(all)).await.unwrap();

    for root in ["other", "fleet", "flock"] {
        publish(&messaging, &format!("{root}/a"), root).await;
        assert_eq!(every.next_text().await, root);
    }
    messaging.shutdown().await;

    let mut got = [some.next_text().await, some.next_text().await];
    got.sort();
    assert_eq!((got, some.received.recv().await), (["fleet".into(), "flock".into()], None));
}

#[tokio::test]
async fn a_root_that_is_removed_drains_and_its_subscription_awaits_its_return() {
    let (messaging, _) = start().await;
    let (gate, _subscribed) = Gate::on(&messaging, Subscription::to("f/a")).await;
    publish(&messaging, "f/a", "1").await;
    publish(&messaging, "f/a", "2").await;

    let draining = messaging.reconfigure(config([])).await.unwrap();
    assert_eq!(messaging.publish("f/a", Message::new("")).await, Err(Error::UnboundRoot("f".into())));
    gate.permits.add_permits(3);
    draining.await.unwrap();
    assert_eq!(gate.ended.take(), ["1", "2"]);

    messaging.reconfigure(config([own("a", "f")])).await.unwrap();
    publish(&messaging, "f/a", "3").await;
    eventually("it is handled", || gate.ended.take() == ["3"]).await;
}

#[tokio::test]
async fn a_drain_that_cannot_finish_says_so_and_counts_its_losses() {
    let builder = builder(&Log::default()).timeout(BRIEF).drain_timeout(BRIEF);
    let messaging = builder.start(config([own("a", "f")])).await.unwrap();
    let _stuck = Gate::on(&messaging, Subscription::to("f/a")).await;
    publish(&messaging, "f/a", "1").await;

    let outcome = messaging.reconfigure(config([own("b", "f")])).await.unwrap().await;

    assert!(matches!(&outcome, Err(Error::Unavailable(cause)) if cause.contains("still behind")), "{outcome:?}");
    assert_eq!(messaging.counts()["f"].dropped, 1);
}

#[tokio::test]
async fn unsubscribing_waits_for_a_handler_on_the_old_transport() {
    let (messaging, _) = start().await;
    let (gate, subscribed) = Gate::on(&messaging, Subscription::to("f/a").group("g")).await;
    publish(&messaging, "f/a", "1").await;
    gate.is_busy().await;
    messaging.reconfigure(config([own("b", "f")])).await.unwrap();

    let mut ending = std::pin::pin!(subscribed.unsubscribe());
    assert!(timeout(BRIEF, &mut ending).await.is_err(), "it returned while the handler ran");
    gate.permits.add_permits(1);
    in_time("the end", ending).await;

    assert_eq!(gate.ended.take(), ["1"]);
}

#[tokio::test]
async fn a_shutdown_lets_handlers_finish_and_publish_and_then_refuses_all() {
    let (messaging, log) = start().await;
    let (gate, _subscribed) = Gate::on(&messaging, Subscription::to("f/a").group("g")).await;
    publish(&messaging, "f/a", "1").await;
    gate.is_busy().await;

    let meanwhile = async {
        eventually("it detaches", || log.take().contains(&"a detach".into())).await;
        publish(&messaging, "f/b", "as the handler would").await;
        gate.permits.add_permits(1);
    };
    tokio::join!(messaging.shutdown(), messaging.shutdown(), meanwhile);

    assert_eq!((gate.ended.take(), log.take()), (vec!["1".into()], vec!["a send".into(), "a close".into()]));
    assert_eq!(messaging.publish("f/a", Message::new("")).await, Err(Error::Closed));
    assert_eq!(messaging.subscribe(Subscription::to("f/a"), async |_| Ok(())).await.unwrap_err(), Error::Closed);
    assert_eq!(messaging.reconfigure(config([])).await.unwrap_err(), Error::Closed);
}

#[tokio::test]
async fn dropping_a_subscription_or_the_last_handle_frees_the_handler() {
    let (messaging, _) = start().await;
    let mut first = Inbox::of(&messaging, Subscription::to("f/a")).await;
    let mut second = Inbox::of(&messaging, Subscription::to("f/a")).await;

    drop(first.subscribed);
    assert_eq!(in_time("its end", first.received.recv()).await, None);
    // Also on a transport that lingers.
    messaging.reconfigure(config([own("b", "f")]).linger(Duration::from_secs(3600))).await.unwrap();
    drop(messaging);
    assert_eq!(in_time("its end", second.received.recv()).await, None);
}

#[tokio::test]
async fn bad_topics_messages_and_subscriptions_are_typed_errors() {
    let (messaging, log) = start().await;
    log.take();
    let subscribe = async |subscription| messaging.subscribe(subscription, async |_| Ok(())).await.unwrap_err();

    for text in ["", "f", "f/", "/a", "f//a", "f/a\0", &format!("f/{}", "é".repeat(125))] {
        assert!(matches!(messaging.publish(text, Message::new("")).await, Err(Error::Topic(_))), "{text:?}");
        assert!(matches!(subscribe(Subscription::to(text)).await, Error::Subscription(_)), "{text:?}");
    }
    for group in ["", "a b", "é", &"g".repeat(101)] {
        assert!(matches!(subscribe(Subscription::to("f/a").group(group)).await, Error::Subscription(_)), "{group:?}");
    }
    let empty = || Message::new("");
    let messages = [
        Message::new(vec![0; Message::MAX_PAYLOAD_BYTES + 1]),
        empty().with_key("k".repeat(1_001)),
        empty().with_key("\0"),
        empty().with_header("", 1),
        empty().with_header("maas-topic", "f/b"),
        empty().with_header("a", "\0"),
        empty().with_header("a", "v".repeat(15_000)),
        (0..61).fold(empty(), |message, number| message.with_header(number.to_string(), 1)),
    ];
    for message in messages {
        assert!(matches!(messaging.send("f/a", message.clone()).await, Err(Error::Message(_))), "{message:?}");
    }
    assert_eq!(messaging.publish("F/a", empty()).await, Err(Error::UnboundRoot("F".into())));
    assert_eq!(subscribe(Subscription::to("f/a").and("g/a")).await, Error::UnboundRoot("g".into()));
    assert_eq!(log.take(), [""; 0]);
}

#[tokio::test]
async fn a_group_has_one_set_of_patterns_on_any_root_that_it_may_come_to_share() {
    let (messaging, _) = start().await;
    let join = async |pattern| messaging.subscribe(Subscription::to(pattern).group("g"), async |_| Ok(())).await;
    let _members = [join("f/a").await, join("f/a").await, join("later*/a").await].map(Result::unwrap);

    for pattern in ["f/b", "f*/a", ">", "later*/b", "la*/a", "later-still*/a"] {
        assert!(matches!(join(pattern).await, Err(Error::Subscription(_))), "{pattern}");
    }
    assert!(join("other*/b").await.is_ok());
}

#[tokio::test]
async fn a_publish_ends_in_its_time_whatever_the_transport_does() {
    for fails in ["send", "answer"] {
        let log = Log::default();
        let builder = builder(&log).timeout(BRIEF);
        let messaging = builder.start(config([own("a", "f").property("fails", fails)])).await.unwrap();

        let outcome = timeout(Duration::from_secs(10), messaging.publish("f/a", Message::new(""))).await;

        assert!(matches!(outcome, Ok(Err(Error::Unavailable(_)))), "{fails}: {outcome:?}");
        assert_eq!(log.take().len() > 2, fails == "send");
    }
}

#[tokio::test]
async fn a_publish_that_is_trying_again_follows_its_root() {
    let log = Log::default();
    let messaging = builder(&log).start(config([own("a", "f").property("fails", "send")])).await.unwrap();
    let mut inbox = Inbox::of(&messaging, Subscription::to("f/a")).await;

    let moving = async {
        eventually("it has failed", || log.take().contains(&"a send".into())).await;
        messaging.reconfigure(config([own("b", "f")])).await.unwrap();
    };
    tokio::join!(publish(&messaging, "f/a", "1"), moving);

    assert_eq!(inbox.next_text().await, "1");
}

#[tokio::test]
async fn a_full_in_process_queue_refuses_a_message_for_all() {
    let instance = Instance::new("a", "in-process").root("f").property("queueSize", 2);
    let messaging = Messaging::builder().timeout(BRIEF).start(config([instance])).await.unwrap();
    let mut quick = Inbox::of(&messaging, Subscription::to("f/a")).await;
    let (gate, _subscribed) = Gate::on(&messaging, Subscription::to("f/a")).await;
    publish(&messaging, "f/a", "1").await;
    publish(&messaging, "f/a", "2").await;

    assert_eq!(messaging.publish("f/a", Message::new("3")).await, Err(Error::QueueFull("f".into())));
    tokio::join!(publish(&messaging, "f/a", "4"), async { gate.permits.add_permits(3) });

    assert_eq!(quick.until("4").await, ["1", "2"]);
    eventually("they are handled", || *gate.ended.0.lock() == ["1", "2", "4"]).await;
}
