//! Brokers for the tests that restart them.

use std::fs::File;
use std::ops::Deref;
use std::sync::Arc;

use maas_sandbox::{Kafka, Rabbit, Service, ZooKeeper, testing};

use super::blocking;

/// A broker that one test at a time may stop and start. It is stopped when this is dropped, so drop its platform first.
pub struct Own<S: Service> {
    service: Arc<S>,
    kind: maas_sandbox::Kind,
    _turn: File,
}

pub async fn own_kafka() -> Own<Kafka> {
    Own::take(maas_sandbox::Kind::Kafka, || testing::kafka_with(5, |kafka| kafka)).await
}

pub async fn own_rabbit() -> Own<Rabbit> {
    Own::take(maas_sandbox::Kind::Rabbit, || testing::rabbit_number(3)).await
}

pub async fn own_zookeeper() -> Own<ZooKeeper> {
    Own::take(maas_sandbox::Kind::ZooKeeper, || testing::zookeeper_number(2)).await
}

impl<S: Service + Send + Sync + 'static> Own<S> {
    async fn take(kind: maas_sandbox::Kind, start: fn() -> S) -> Self {
        blocking(move || {
            let turn = File::create(testing::postgres().dir.with_file_name(format!("own-{}.lock", kind.id()))).unwrap();
            turn.lock().unwrap();
            Self { service: Arc::new(start()), kind, _turn: turn }
        })
        .await
    }

    pub async fn stop(&self) {
        let daemon = self.service.daemon();
        blocking(move || daemon.down().unwrap()).await;
    }

    pub async fn start(&self) {
        let service = Arc::clone(&self.service);
        blocking(move || service.up(&|_| {}).unwrap()).await;
    }
}

impl<S: Service> Deref for Own<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.service
    }
}

impl<S: Service> Drop for Own<S> {
    fn drop(&mut self) {
        self.kind.down(self.service.daemon().dir()).ok();
    }
}
