//! Brokers that refuse us, cannot be reached, or stand still.

use std::fs;
use std::net::TcpListener;
use std::time::Instant;

use maas_domain::kafka::{Identity, Tls};
use maas_kafka::KafkaError;
use maas_sandbox::{ADMIN, Service};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::net::TcpSocket;

use super::*;

/// Refuses connections for as long as the socket is kept.
fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

/// The cause that the check gives, long before its timeout; a second check must give it too.
async fn cause_of_failure(connection: Connection, cause: &str) -> String {
    let cluster = cluster_with(connection, 5 * PATIENCE);
    let mut messages = String::new();
    for _ in 0..2 {
        let outcome = tokio::time::timeout(PATIENCE, cluster.check()).await.unwrap();
        let Err(KafkaError::Unavailable(message)) = outcome else { panic!("{outcome:?}") };
        assert!(message.contains(cause), "{message}");
        messages += &message;
    }
    messages
}

#[tokio::test]
async fn a_closed_port_is_named() {
    let (_socket, address) = closed_port();
    assert!(cause_of_failure(connection(address.clone()), "Connection refused").await.contains(&address));
}

#[tokio::test]
async fn a_wrong_password_is_named_but_not_shown() {
    let address = testing::kafka().scram_address();
    let wrong = login(address.clone(), Mechanism::ScramSha512, ADMIN, "not-the-password");
    assert!(!cause_of_failure(wrong, "invalid credentials").await.contains("not-the-password"));

    let right = login(address, Mechanism::ScramSha512, ADMIN, testing::PASSWORD);
    assert_eq!(cluster_at(right).check().await, Ok(()));
}

#[tokio::test]
async fn the_wrong_protocol_for_a_listener_is_named() {
    let kafka = testing::kafka();
    let tls = Some(Tls { ca_cert: None, identity: None });
    cause_of_failure(Connection { tls, ..connection(kafka.address()) }, "this listener uses TLS").await;
    cause_of_failure(connection(kafka.scram_address()), "SASL").await;
}

#[tokio::test]
async fn unreadable_certificates_are_refused_before_dialling() {
    let (_socket, address) = closed_port();
    let identity = |key| Some(Identity { cert: "Y2E=".into(), key: Secret::new(key) });
    for (ca_cert, identity, cause) in [
        (Some("not base64!"), None, "caCert"),
        (Some("Y2E="), None, "caCert"),
        (None, identity("a2V5"), "clientKey"),
        (None, identity("MAUCAQAwAA=="), "clientCert"),
    ] {
        let tls = Some(Tls { ca_cert: ca_cert.map(Into::into), identity });
        let outcome = cluster_at(Connection { tls, ..connection(address.clone()) }).check().await;
        assert!(matches!(&outcome, Err(KafkaError::BadConnection(message)) if message.contains(cause)), "{outcome:?}");
    }
}

#[tokio::test]
async fn one_live_bootstrap_address_is_enough() {
    let ((_socket, closed), silent) = (closed_port(), TcpListener::bind("127.0.0.1:0").unwrap());
    let live = format!("localhost:{}", testing::kafka().port);
    let bootstrap = vec![closed, silent.local_addr().unwrap().to_string(), live];
    for _ in 0..3 {
        let connection = Connection { bootstrap: bootstrap.clone(), tls: None, sasl: None };
        assert_eq!(cluster_at(connection).check().await, Ok(()));
    }
}

#[tokio::test]
async fn a_user_without_rights_is_healthy_and_denied_everything() {
    let (kafka, _turn) = awkward_kafka().await;
    let (admin, topic) = (cluster_at(connection(kafka.address())), unique());
    let guest = cluster_at(login(kafka.scram_address(), Mechanism::Plain, "guest", "guest-secret"));
    made(&admin, &topic, &create(1, &[])).await;

    assert_eq!(guest.check().await, Ok(()));
    for topic in [&topic, &unique()] {
        assert!(matches!(guest.observe(topic).await, Err(KafkaError::Denied(_))));
        for step in [create(1, &[]), alter(&[("retention.ms", "1")], &[]), grow(2), TopicStep::Delete] {
            let outcome = guest.apply(topic, &step).await;
            assert!(matches!(outcome, Err(KafkaError::Denied(_))), "{step:?}: {outcome:?}");
        }
    }
}

#[tokio::test]
async fn looking_creates_nothing_and_disabled_deletion_is_a_denial() {
    let (kafka, _turn) = awkward_kafka().await;
    let (cluster, topic) = (cluster_at(connection(kafka.address())), unique());
    cluster.check().await.unwrap();
    assert_eq!(cluster.observe(&topic).await, Ok(None));

    assert_eq!(made(&cluster, &topic, &create(1, &[])).await.replicas.len(), 1);
    assert_eq!(cluster.observe("maas-health-check").await, Ok(None));
    assert!(matches!(cluster.apply(&topic, &TopicStep::Delete).await, Err(KafkaError::Denied(_))));
}

struct Frozen(Pid);

impl Frozen {
    fn new(kafka: &Kafka) -> Self {
        let pid = Pid::from_raw(kafka.daemon().pid().unwrap());
        kill(pid, Signal::SIGSTOP).unwrap();
        let (frozen, deadline) = (Self(pid), Instant::now() + PATIENCE);
        // One thread takes the signal, when it next gets a core. The others answer until then.
        while !frozen.stands_still() {
            assert!(Instant::now() < deadline, "the broker did not stop");
            std::thread::sleep(Duration::from_millis(5));
        }
        frozen
    }

    fn stands_still(&self) -> bool {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0)).unwrap();
        let mut states = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("status")).ok());
        states.all(|status| status.contains("State:\tT"))
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        kill(self.0, Signal::SIGCONT).unwrap();
    }
}

#[tokio::test]
async fn calls_to_a_frozen_broker_end_and_work_again_after_it_thaws() {
    let (kafka, _turn) = awkward_kafka().await;
    let cluster = cluster_with(connection(kafka.address()), Duration::from_secs(2));
    let (abandoned, later, step) = (unique(), unique(), create(1, &[]));
    let healthy = async || while cluster.check().await.is_err() {};
    tokio::time::timeout(PATIENCE, healthy()).await.unwrap();

    let frozen = Frozen::new(&kafka);
    for _ in 0..2 {
        let outcomes = tokio::join!(cluster.check(), cluster.apply(&abandoned, &step));
        assert!(matches!(outcomes, (Err(KafkaError::Unavailable(_)), Err(KafkaError::Unavailable(_)))), "{outcomes:?}");
    }
    drop(frozen);

    tokio::time::timeout(PATIENCE, healthy()).await.unwrap();
    let patient = cluster_at(connection(kafka.address()));
    made(&patient, &later, &step).await;
    assert_eq!(patient.observe(&abandoned).await, Ok(None));
}
