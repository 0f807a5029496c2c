//! The direct transport as its peer sees it. The tests play a consumer or a producer, on sockets of their own.

use std::sync::Arc;
use std::time::Duration;

use maas_messaging::direct::decode_for_fuzzing;
use maas_messaging::{Error, Message, Messaging, Subscription};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep, timeout};

use super::change;
use crate::harness::{Inbox, Kind, Site, eventually, in_time, publish, text, unique};

const ADVERTS: &str = "Rtbdpod.Messaging/EventConsumerAdvertisement";
const HELLO: u8 = 0;
const PLAIN: u8 = 1;
const SNAPPY: u8 = 2;
const AN_HOUR: u32 = 3_600_000;

fn frame(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[1, kind][..], &(body.len() as u32).to_be_bytes(), body].concat()
}

/// Its kind and its payloads, or `None` at the end of the stream.
async fn next_frame(stream: &mut TcpStream) -> Option<(u8, Vec<String>)> {
    let [_, kind] = in_time("a frame", stream.read_u16()).await.ok()?.to_be_bytes();
    let mut body = vec![0; stream.read_u32().await.unwrap() as usize];
    stream.read_exact(&mut body).await.unwrap();
    Some((kind, decode_for_fuzzing(&frame(kind, &body)).iter().map(|one| text(&one.message)).collect()))
}

async fn next_texts(stream: &mut TcpStream) -> Vec<String> {
    next_frame(stream).await.expect("the connection has ended").1
}

struct Peer {
    site: Site,
    listener: TcpListener,
    advert: Value,
}

impl Peer {
    async fn new(site: &Site, pattern: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let advert = json!({
            "id": unique("peer"), "host": "127.0.0.1", "port": listener.local_addr().unwrap().port(), "context": site.root,
            "patterns": [site.topic(pattern)], "weight": 100, "compression": false, "timestamp": 10, "intervalSecs": 90,
        });
        Self { site: site.clone(), listener, advert }
    }

    /// A consumer of `a` that the producer knows.
    async fn known_to(producer: &Messaging, site: &Site) -> Self {
        let peer = Self::new(site, "a").await;
        peer.advertise(producer, json!({})).await;
        peer
    }

    /// Returns once the producer has heard it, which it has when it routes to a second consumer that came later.
    /// That one then leaves, with the one message that it was given.
    async fn advertise(&self, producer: &Messaging, changes: Value) {
        let (mut advert, marker) = (self.advert.clone(), unique("marker"));
        advert.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let later = Self::new(&self.site, &marker).await;
        let hearing = async {
            loop {
                for advert in [&advert, &later.advert] {
                    producer.publish(ADVERTS, Message::new(advert.to_string())).await.unwrap();
                }
                sleep(Duration::from_millis(10)).await;
                if producer.publish(self.site.topic(&marker), Message::new(vec![0; 5_000]).with_key("k")).await.is_ok()
                {
                    return next_texts(&mut later.accept().await).await;
                }
            }
        };
        in_time("the advert to be heard", hearing).await;
        let mut last = later.advert.clone();
        (last["patterns"], last["timestamp"]) = (json!([]), json!(11));
        producer.publish(ADVERTS, Message::new(last.to_string())).await.unwrap();
    }

    async fn accept(&self) -> TcpStream {
        let (mut stream, _) = in_time("a connection", self.listener.accept()).await.unwrap();
        assert_eq!(next_frame(&mut stream).await.unwrap().0, HELLO);
        stream.write_u8(1).await.unwrap();
        stream
    }
}

/// It sends a batch at 1,000 bytes, and by the clock after so many milliseconds.
async fn batching(site: &Site, interval: u32) -> (Messaging, Arc<Mutex<Vec<String>>>) {
    let reported = Arc::new(Mutex::new(Vec::new()));
    let report = Arc::clone(&reported);
    let builder = site.builder().on_undelivered(move |lost, _| report.lock().push(text(&lost.message)));
    let instance = site.instance().property("autoFlushSz", 1_000).property("autoFlushTimeInterval", interval);
    (builder.start(site.config_with(instance)).await.unwrap(), reported)
}

async fn has_consumer(producer: &Messaging, site: &Site) -> bool {
    match producer.publish(site.topic("a"), Message::new("probe")).await {
        Err(Error::NoConsumer(_)) => false,
        outcome => outcome.map(|()| true).unwrap(),
    }
}

#[tokio::test]
async fn a_batch_goes_when_it_is_full_or_flushed_and_at_shutdown() {
    let site = Site::new(Kind::Direct).await;
    let (producer, _) = batching(&site, AN_HOUR).await;
    let (peer, large) = (Peer::known_to(&producer, &site).await, "x".repeat(1_000));

    for text in ["1", "2", &large, "3"] {
        publish(&producer, &site.topic("a"), text).await;
        sleep(Duration::from_millis(10)).await;
    }
    let mut stream = peer.accept().await;
    assert_eq!(next_texts(&mut stream).await, ["1", "2", &large]);

    producer.flush().await;
    publish(&producer, &site.topic("a"), "4").await;
    producer.shutdown().await;
    assert_eq!([next_texts(&mut stream).await, next_texts(&mut stream).await], [["3"], ["4"]]);
    assert_eq!(next_frame(&mut stream).await, None);
}

#[tokio::test]
async fn a_partial_batch_goes_when_its_time_is_up() {
    let site = Site::new(Kind::Direct).await;
    let (producer, _) = batching(&site, 300).await;
    let (peer, start) = (Peer::known_to(&producer, &site).await, Instant::now());

    publish(&producer, &site.topic("a"), "1").await;

    assert_eq!(next_texts(&mut peer.accept().await).await, ["1"]);
    assert!(start.elapsed() >= Duration::from_millis(300));
}

#[tokio::test]
async fn frames_are_compressed_only_if_both_ends_allow_it() {
    for (ours, theirs, kind) in [(true, true, SNAPPY), (true, false, PLAIN), (false, true, PLAIN)] {
        let site = Site::new(Kind::Direct).await;
        let producer = site.start_with(site.instance().property("enableCompression", ours)).await;
        let (peer, long) = (Peer::new(&site, "a").await, "x".repeat(1_000));
        peer.advertise(&producer, json!({ "compression": theirs })).await;

        publish(&producer, &site.topic("a"), &long).await;

        assert_eq!(next_frame(&mut peer.accept().await).await, Some((kind, vec![long])));
    }
}

#[tokio::test]
async fn a_pool_keeps_each_key_on_one_connection_in_order() {
    let site = Site::new(Kind::Direct).await;
    let producer = site.start_with(site.instance().property("connectionPoolSz", 3)).await;
    let peer = Peer::known_to(&producer, &site).await;
    let texts_of = |key: u32| (0..5).map(move |number| format!("{key}:{number}"));

    for (number, key) in (0..5).flat_map(|number| (0..30).map(move |key| (number, key))) {
        producer
            .publish(site.topic("a"), Message::new(format!("{key}:{number}")).with_key(key.to_string()))
            .await
            .unwrap();
    }
    let streams = [peer.accept().await, peer.accept().await, peer.accept().await];
    producer.shutdown().await;

    let mut whole_keys = 0;
    for mut stream in streams {
        let mut texts = Vec::new();
        while let Some((_, more)) = next_frame(&mut stream).await {
            texts.extend(more);
        }
        let is_whole =
            |key: &u32| texts.iter().filter(|text| text.starts_with(&format!("{key}:"))).cloned().eq(texts_of(*key));
        whole_keys += (0..30).filter(is_whole).count();
    }
    assert_eq!(whole_keys, 30);
}

#[tokio::test]
async fn a_connection_stays_through_new_weights_and_schedulers_and_ends_when_idle() {
    let site = Site::new(Kind::Direct).await;
    let producer = site.start().await;
    let peer = Peer::known_to(&producer, &site).await;
    publish(&producer, &site.topic("a"), "1").await;
    let mut stream = peer.accept().await;
    assert_eq!(next_texts(&mut stream).await, ["1"]);

    peer.advertise(&producer, json!({ "weight": 7, "timestamp": 11 })).await;
    change(&site, &producer, site.instance().property("scheduler", "consistent-hashing")).await;
    publish(&producer, &site.topic("a"), "2").await;
    assert_eq!(next_texts(&mut stream).await, ["2"]);

    let impatient = site.start_with(site.instance().property("idleTimeoutInSecs", 0.05)).await;
    peer.advertise(&impatient, json!({})).await;
    for text in ["3", "4"] {
        publish(&impatient, &site.topic("a"), text).await;
        let mut stream = peer.accept().await;
        assert_eq!(
            [next_frame(&mut stream).await, next_frame(&mut stream).await],
            [Some((PLAIN, vec![text.into()])), None]
        );
    }
}

#[tokio::test]
async fn a_consumer_keeps_its_id_and_port_when_its_weight_changes() {
    let site = Site::new(Kind::Direct).await;
    let consumer = site.start().await;
    let mut adverts = Inbox::of(&consumer, Subscription::to(ADVERTS)).await;
    let inbox = Inbox::of(&consumer, site.to("a")).await;
    let mut next_with = async |name: &str, value: Value| loop {
        let advert: Value = serde_json::from_slice(adverts.next().await.message.payload()).unwrap();
        if advert[name] == value {
            return advert;
        }
    };
    let first = next_with("weight", json!(100)).await;

    change(&site, &consumer, site.instance().property("weight", 5)).await;
    let second = next_with("weight", json!(5)).await;
    inbox.subscribed.unsubscribe().await;
    let last = next_with("patterns", json!([])).await;

    assert_eq!([&first["id"], &first["port"], &first["id"]], [&second["id"], &second["port"], &last["id"]]);
    assert!([first, second, last].map(|advert| advert["timestamp"].as_u64().unwrap()).is_sorted_by(|a, b| a < b));
}

#[tokio::test]
async fn what_a_broken_connection_leaves_is_rescheduled_or_reported_and_the_consumer_is_retried() {
    let site = Site::new(Kind::Direct).await;
    let (producer, reported) = batching(&site, AN_HOUR).await;
    let first = Peer::known_to(&producer, &site).await;
    publish(&producer, &site.topic("a"), "moved").await;
    producer.publish(site.topic("a"), Message::new("for all").broadcast()).await.unwrap();
    let second = Peer::known_to(&producer, &site).await;

    drop(first);
    let ((), mut stream) = tokio::join!(producer.flush(), second.accept());
    assert_eq!(next_texts(&mut stream).await, ["moved"]);
    assert_eq!(*reported.lock(), ["for all"]);

    publish(&producer, &site.topic("a"), "stranded").await;
    drop(stream);
    eventually("it is reported", || *reported.lock() == ["for all", "stranded"]).await;
    assert_eq!(producer.counts()[&site.root].dropped, 2);

    drop(second.accept().await);
    in_time("its return", async {
        while !has_consumer(&producer, &site).await {
            sleep(Duration::from_millis(10)).await
        }
    })
    .await;
}

#[tokio::test]
async fn a_flush_waits_for_the_messages_of_a_consumer_that_has_left() {
    let site = Site::new(Kind::Direct).await;
    let producer = site.start().await;
    let leaver = Peer::known_to(&producer, &site).await;
    publish(&producer, &site.topic("a"), "on its way").await;
    let (unanswered, _) = in_time("a connection", leaver.listener.accept()).await.unwrap();
    let heir = Peer::known_to(&producer, &site).await;
    leaver.advertise(&producer, json!({ "patterns": [], "timestamp": 11 })).await;

    assert!(timeout(Duration::from_millis(100), producer.flush()).await.is_err());
    drop(unanswered);
    let ((), mut stream) = tokio::join!(producer.shutdown(), heir.accept());
    assert_eq!(next_texts(&mut stream).await, ["on its way"]);
}

#[tokio::test]
async fn a_batch_for_the_last_consumer_is_reported_when_that_leaves() {
    let site = Site::new(Kind::Direct).await;
    let (producer, reported) = batching(&site, AN_HOUR).await;
    let peer = Peer::new(&site, "a").await;
    let mut last = peer.advert.clone();
    (last["patterns"], last["timestamp"]) = (json!([]), json!(11));
    peer.advertise(&producer, json!({})).await;

    publish(&producer, &site.topic("a"), "unsent").await;
    producer.publish(ADVERTS, Message::new(last.to_string())).await.unwrap();

    eventually("it is reported", || *reported.lock() == ["unsent"]).await;
}

#[tokio::test]
async fn an_older_or_bad_advert_changes_nothing() {
    let site = Site::new(Kind::Direct).await;
    let producer = site.start().await;
    let peer = Peer::known_to(&producer, &site).await;
    // Unanswered, the first probe's connection would time out and take the consumer with it.
    assert!(has_consumer(&producer, &site).await);
    let _open = peer.accept().await;

    for ignored in [
        json!({ "patterns": [], "timestamp": 9 }),
        json!({ "patterns": [], "timestamp": 11, "context": "another" }),
        json!({ "patterns": ["no-second-level"], "timestamp": 11 }),
        json!({ "patterns": [], "timestamp": 11, "intervalSecs": -1 }),
        json!({ "patterns": 7, "timestamp": 11 }),
    ] {
        peer.advertise(&producer, ignored.clone()).await;
        assert!(has_consumer(&producer, &site).await, "{ignored}");
    }

    peer.advertise(&producer, json!({ "patterns": [], "timestamp": 20 })).await;
    peer.advertise(&producer, json!({ "timestamp": 19 })).await;
    assert!(!has_consumer(&producer, &site).await);
}

#[tokio::test]
async fn a_consumer_is_forgotten_after_three_intervals_of_silence_until_it_speaks() {
    let site = Site::new(Kind::Direct).await;
    let (producer, peer) = (site.start().await, Peer::new(&site, "a").await);
    peer.advertise(&producer, json!({ "intervalSecs": 0.1 })).await;

    sleep(Duration::from_millis(800)).await;
    assert!(!has_consumer(&producer, &site).await);

    peer.advertise(&producer, json!({ "timestamp": 11 })).await;
    assert!(has_consumer(&producer, &site).await);
}

#[tokio::test]
async fn a_bad_or_oversized_frame_closes_only_its_connection() {
    let site = Site::new(Kind::Direct).await;
    let consumer = site.start_with(site.instance().property("enableCompression", true)).await;
    let mut adverts = Inbox::of(&consumer, Subscription::to(ADVERTS)).await;
    let mut inbox = Inbox::of(&consumer, site.to("a")).await;
    let advert: Value = serde_json::from_slice(adverts.next().await.message.payload()).unwrap();
    let connect = async |hello: &[u8]| {
        let mut stream = TcpStream::connect(format!("127.0.0.1:{}", advert["port"])).await.unwrap();
        stream.write_all(hello).await.unwrap();
        in_time("a greeting", stream.read_u8()).await.ok().map(|_| stream)
    };
    let (hello, topic) = (frame(HELLO, advert["id"].as_str().unwrap().as_bytes()), site.topic("a"));
    let record = |text: &str| {
        [&[topic.len() as u8], topic.as_bytes(), &[0, 0, 0, 0, 0, 0, text.len() as u8], text.as_bytes()].concat()
    };
    let mut good = connect(&hello).await.unwrap();

    for bad_hello in [frame(HELLO, b"a stranger"), frame(PLAIN, &record("bad")), b"GET / HTTP/1.1\r\n\r\n".into()] {
        assert!(connect(&bad_hello).await.is_none());
    }
    for (name, bad) in [
        ("version", vec![9]),
        ("kind", frame(7, &record("bad"))),
        ("second hello", hello.clone()),
        ("length", vec![1, PLAIN, 0xff, 0xff, 0xff, 0xff]),
        ("cut record", frame(PLAIN, &[record("bad"), vec![200]].concat())),
        ("not Snappy", frame(SNAPPY, &[5, 0xff])),
        ("a gigabyte in Snappy", frame(SNAPPY, &[0x80, 0x80, 0x80, 0x80, 0x04])),
    ] {
        let mut stream = connect(&hello).await.unwrap();
        stream.write_all(&bad).await.unwrap();
        assert!(in_time(name, stream.read_u8()).await.is_err());

        let compressed = snap::raw::Encoder::new().compress_vec(&record(name)).unwrap();
        good.write_all(&frame(SNAPPY, &compressed)).await.unwrap();
        assert_eq!(inbox.next_text().await, name);
    }
}
