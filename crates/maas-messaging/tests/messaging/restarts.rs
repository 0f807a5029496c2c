//! Recovery from a real restart, on each transport that has a server. The application does nothing for it.

use maas_messaging::Message;

use crate::harness::{self, Inbox, Kind, Platform, Site, in_time, publish, publish_once_found};

async fn a_broker_restarts(site: Site, stop: impl Future<Output = ()>, start: impl Future<Output = ()>) {
    let (consumer, producer, topic) = (site.start().await, site.start().await, site.topic("a"));
    Inbox::of(&consumer, site.to("a").group("away")).await.subscribed.unsubscribe().await;
    let mut inboxes = [Inbox::of(&consumer, site.to("a")).await, Inbox::of(&consumer, site.to("a").group("g")).await];
    publish(&producer, &topic, "before").await;
    for inbox in &mut inboxes {
        assert_eq!(inbox.next_text().await, "before");
    }

    stop.await;
    tokio::join!(publish(&producer, &topic, "during"), start);
    publish(&producer, &topic, "after").await;

    // A restart may repeat what was not yet acknowledged.
    for inbox in &mut inboxes {
        let mut got = inbox.until("after").await;
        got.dedup();
        assert!(got == ["during"] || got == ["before", "during"], "{got:?}");
    }
    let mut kept = Inbox::of(&consumer, site.to("a").group("away")).await.until("after").await;
    kept.dedup();
    assert_eq!(kept, ["before", "during"]);
    tokio::join!(producer.shutdown(), consumer.shutdown());
}

#[tokio::test(flavor = "multi_thread")]
async fn kafka() {
    let broker = harness::own_kafka().await;
    let platform = Platform::with(&[harness::kafka(&broker)]).await;
    a_broker_restarts(Site::on_platform(Kind::Kafka, &platform), broker.stop(), broker.start()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn rabbit() {
    let broker = harness::own_rabbit().await;
    let platform = Platform::with(&[harness::rabbit(&broker)]).await;
    a_broker_restarts(Site::on_platform(Kind::Rabbit, &platform), broker.stop(), broker.start()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn bus() {
    let platform = Platform::with(&[]).await;
    let site = Site::on_platform(Kind::Bus, &platform);
    a_broker_restarts(site, async { platform.bus.kill() }, platform.bus.start()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn multicast() {
    let zookeeper = harness::own_zookeeper().await;
    let site = Site::on_zookeeper(Kind::Multicast, &zookeeper);
    let (consumer, producer, topic) = (site.start().await, site.start().await, site.topic("a"));
    let mut inbox = Inbox::of(&consumer, site.to("a")).await;
    publish(&producer, &topic, "before").await;
    assert_eq!(inbox.next_text().await, "before");
    let back = consumer.reconnected(&site.root).unwrap();

    zookeeper.stop().await;
    zookeeper.start().await;
    in_time("the signal", back).await;
    publish(&producer, &topic, "after").await;

    assert!(inbox.until("after").await.iter().all(|text| text == "before"));
    tokio::join!(producer.shutdown(), consumer.shutdown());
}

#[tokio::test(flavor = "multi_thread")]
async fn direct() {
    let zookeeper = harness::own_zookeeper().await;
    let site = Site::on_zookeeper(Kind::Direct, &zookeeper);
    let (consumer, producer, topic) = (site.start().await, site.start().await, site.topic("a"));
    let mut inbox = Inbox::of(&consumer, site.to("a")).await;
    publish_once_found(&producer, &topic, Message::new("before")).await;
    assert_eq!(inbox.next_text().await, "before");

    zookeeper.stop().await;
    publish(&producer, &topic, "without discovery").await;
    assert_eq!(inbox.next_text().await, "without discovery");

    // It goes without a word, and its successor has another id and port.
    drop(consumer);
    assert_eq!(in_time("the consumer's end", inbox.received.recv()).await, None);
    zookeeper.start().await;
    let consumer = site.start().await;
    let mut inbox = Inbox::of(&consumer, site.to("a")).await;
    publish_once_found(&producer, &topic, Message::new("after")).await;

    assert_eq!(inbox.next_text().await, "after");
    tokio::join!(producer.shutdown(), consumer.shutdown());
}
