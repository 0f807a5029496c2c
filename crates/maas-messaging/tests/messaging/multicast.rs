//! What the multicast transport guarantees, on a real ZooKeeper.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use maas_messaging::{Config, Error, Instance, Message, Messaging, Subscription};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use zookeeper_client::{Acls, Client, CreateMode};

use crate::harness::{Inbox, Kind, Site, eventually, free_port, in_time, own_zookeeper, publish, text};

/// A plain client of the site's ZooKeeper, and the folder of its root context.
async fn look_into(site: &Site) -> (Client, String) {
    (Client::connect(site.zookeeper.as_ref().unwrap()).await.unwrap(), format!("/test-{0}/{0}", site.root))
}

async fn until_empty(client: &Client, folder: &str) {
    let emptied = async {
        while !client.list_children(folder).await.unwrap().is_empty() {
            sleep(Duration::from_millis(50)).await;
        }
    };
    in_time("an empty folder", emptied).await;
}

#[tokio::test]
async fn every_matching_subscriber_gets_each_message_in_order_without_the_direct_transport() {
    let site = Site::new(Kind::Multicast).await;
    let (sender, other) = (site.start().await, site.start().await);
    publish(&sender, &site.topic("a"), "too early").await;
    let mut inboxes = Vec::new();
    for messaging in [&sender, &other, &other] {
        inboxes.push(Inbox::of(messaging, site.to("a").and(site.topic("*")).group("ignored")).await);
    }
    let mut elsewhere = Inbox::of(&other, site.to("end")).await;

    let (texts, mut receipts): (Vec<String>, _) = ((0..500).map(|number| number.to_string()).collect(), Vec::new());
    for text in &texts {
        receipts.push(sender.send(site.topic("a"), Message::new(text.clone())).await.unwrap());
    }
    try_join_all(receipts).await.unwrap();
    publish(&sender, &site.topic("end"), "end").await;

    for inbox in &mut inboxes {
        assert_eq!(inbox.until("end").await, texts);
    }
    assert_eq!(elsewhere.next_text().await, "end");
}

#[tokio::test]
async fn a_hundred_publishers_at_once_are_all_seen() {
    let site = Site::new(Kind::Multicast).await;
    let all = join_all((0..100).map(|_| site.start())).await;
    let mut inbox = Inbox::of(&all[0], site.to("a")).await;

    let publishes =
        all.iter().enumerate().map(|(number, one)| one.publish(site.topic("a"), Message::new(number.to_string())));
    try_join_all(publishes).await.unwrap();
    publish(&all[0], &site.topic("a"), "end").await;

    let mut seen: Vec<usize> = inbox.until("end").await.iter().map(|text| text.parse().unwrap()).collect();
    seen.sort_unstable();
    assert_eq!(seen, Vec::from_iter(0..100));
}

#[tokio::test]
async fn after_an_outage_it_subscribes_again_and_says_so() {
    let zookeeper = own_zookeeper().await;
    let site = Site::on_zookeeper(Kind::Multicast, &zookeeper);
    let (sender, receiver) = (site.start().await, site.start().await);
    let mut before = Inbox::of(&receiver, site.to("a")).await;
    let back = receiver.reconnected(&site.root).unwrap();

    zookeeper.stop().await;
    let refusal = sender.send(site.topic("a"), Message::new("refused")).await.unwrap().await;
    assert!(matches!(refusal, Err(Error::Unavailable(_))), "{refusal:?}");
    drop(sender.send(site.topic("a"), Message::new("nobody waits for this")).await.unwrap());
    eventually("the failure is counted", || sender.counts()[&site.root].dropped == 1).await;
    let mut meanwhile = Inbox::of(&receiver, site.to("a")).await;
    zookeeper.start().await;

    in_time("the signal", back).await;
    publish(&sender, &site.topic("a"), "after").await;
    assert_eq!([before.next_text().await, meanwhile.next_text().await], ["after", "after"]);
}

#[tokio::test]
async fn a_deleted_folder_is_made_again_and_foreign_nodes_do_no_harm() {
    let site = Site::new(Kind::Multicast).await;
    let (messaging, (client, folder)) = (site.start().await, look_into(&site).await);
    let mut inbox = Inbox::of(&messaging, site.to("a")).await;
    let back = messaging.reconnected(&site.root).unwrap();

    client.delete(&folder, None).await.unwrap();
    in_time("the signal", back).await;
    let options = CreateMode::PersistentSequential.with_acls(Acls::anyone_all());
    for (name, data) in [("note", &b"x"[..]), ("0-", b""), ("2-", b"\x09x"), ("3-", b"\x01\xffx")] {
        client.create(&format!("{folder}/{name}"), data, &options).await.unwrap();
    }
    publish(&messaging, &site.topic("a"), "good").await;

    assert_eq!(inbox.next_text().await, "good");
    assert_eq!(messaging.counts()[&site.root].dropped, 3);
}

#[tokio::test]
async fn old_messages_are_deleted_also_after_their_publisher_has_gone() {
    let site = Site::new(Kind::Multicast).await;
    let (brief, (client, folder)) = (site.start().await, look_into(&site).await);
    publish(&brief, &site.topic("a"), "left behind").await;
    brief.shutdown().await;

    let patient = site.start().await;
    publish(&patient, &site.topic("a"), "young").await;
    assert_eq!(client.list_children(&folder).await.unwrap().len(), 2);

    let _tidy = site.start_with(site.instance().property("retentionSecs", 1)).await;
    until_empty(&client, &folder).await;
}

#[tokio::test]
async fn a_flood_leaves_a_bounded_folder_however_long_the_retention() {
    let site = Site::new(Kind::Multicast).await;
    let flooder = site.start_with(site.instance().property("retentionSecs", 3_600)).await;
    let (client, folder) = look_into(&site).await;

    for _ in 0..10_000 {
        drop(flooder.send(site.topic("a"), Message::new("")).await.unwrap());
    }
    flooder.flush().await;

    assert_eq!(flooder.counts()[&site.root].dropped, 0);
    let kept = client.list_children(&folder).await.unwrap();
    assert!((8_192..9_400).contains(&kept.len()), "{}", kept.len());
    assert!(
        kept.iter().any(|name| name.ends_with("-0000009999")) && !kept.iter().any(|name| name.ends_with("-0000000000"))
    );
    let _tidy = site.start_with(site.instance().property("retentionSecs", 1)).await;
    until_empty(&client, &folder).await;
}

#[tokio::test]
async fn a_stuck_or_dead_subscriber_blocks_nobody_and_its_losses_are_reported() {
    let site = Site::new(Kind::Multicast).await;
    let (reported, gate) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Semaphore::new(0)));
    let report = Arc::clone(&reported);
    let builder =
        site.builder().on_undelivered(move |lost, cause| report.lock().push((text(&lost.message), cause.clone())));
    let messaging = builder.start(site.config_with(site.instance().property("queueSize", 3))).await.unwrap();
    let held = Arc::clone(&gate);
    let stuck = move |_| {
        let held = Arc::clone(&held);
        async move {
            held.acquire().await.ok();
            Ok(())
        }
    };
    let _stuck = messaging.subscribe(site.to("a"), stuck).await.unwrap();
    let mut quick = Inbox::of(&messaging, site.to("a")).await;
    let dead = site.start().await;
    let _dead = Inbox::of(&dead, site.to("a")).await;
    drop(dead);

    for number in 0..10 {
        publish(&messaging, &site.topic("a"), &number.to_string()).await;
        assert_eq!(quick.next_text().await, number.to_string());
    }

    let expected = (4..10).map(|number| (number.to_string(), Error::QueueFull(site.root.clone())));
    assert_eq!(*reported.lock(), Vec::from_iter(expected));
    gate.close();
    messaging.shutdown().await;
    let counts = messaging.counts()[&site.root];
    assert_eq!((counts.sent, counts.received, counts.dropped), (10, 14, 6));
}

#[tokio::test]
async fn any_root_has_a_folder_and_a_message_has_a_limit() {
    let site = Site::new(Kind::Multicast).await;
    let roots = ["..", "é \u{1}%", "\u{e000}"];
    let messaging = site.start_with(roots.into_iter().fold(site.instance(), Instance::root)).await;
    let mut inbox = Inbox::of(&messaging, Subscription::to("*/a")).await;

    for root in roots {
        let message = Message::new(vec![0xff; 65_000]).with_key("k").with_header("h", "v");
        messaging.publish(format!("{root}/a"), message.clone()).await.unwrap();
        let received = inbox.next().await;
        assert_eq!((received.topic.root(), received.message), (root, message));
    }
    let refusal = messaging.publish(site.topic("a"), Message::new(vec![0; 64 << 10])).await;
    assert!(matches!(&refusal, Err(Error::Message(cause)) if cause.contains("64 KiB")), "{refusal:?}");
}

#[tokio::test]
async fn bad_properties_and_an_absent_server_are_named() {
    let absent = format!("127.0.0.1:{}", free_port());
    let start = |name: &str, value: &str| {
        let instance = Instance::new("main", "multicast").property("servers", &*absent).property(name, value);
        Messaging::builder().start(Config::new().with(instance))
    };

    let servers = ["", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:1,", "127.0.0.1:1/a"].map(|value| ("servers", value));
    let paths = ["a", "/", "/a/", "/a/..", "/a b"].map(|value| ("path", value));
    for (name, value) in servers.into_iter().chain(paths).chain([("retentionSecs", "0")]) {
        let refusal = start(name, value).await;
        assert!(matches!(&refusal, Err(Error::Config(cause)) if cause.contains(name)), "{value}: {refusal:?}");
    }
    let failure = start("path", "/a").await;
    assert!(matches!(&failure, Err(Error::Unavailable(cause)) if cause.contains("Rtbdpod.Messaging")), "{failure:?}");
}
