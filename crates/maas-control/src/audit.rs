//! The request audit: who asks for which topic and vhost. Counted in memory, and added to the database every second.

use std::collections::HashMap;
use std::time::Duration;

use maas_domain::instance::BrokerKind;
use maas_store::RequestKey;
use parking_lot::Mutex;

use crate::{Control, Mode, Op, Result};

pub(crate) const FLUSH_INTERVAL: Duration = Duration::from_secs(1);
/// Bounds memory while the database is away. Past it, new combinations are not counted.
const MAX_UNFLUSHED: usize = 100_000;

#[derive(Default)]
pub(crate) struct Audit {
    unflushed: Mutex<HashMap<RequestKey, i64>>,
    /// So that a flush that has returned leaves none under way.
    flushing: tokio::sync::Mutex<()>,
}

impl Audit {
    fn add(&self, key: RequestKey, count: i64) {
        let mut unflushed = self.unflushed.lock();
        if unflushed.len() < MAX_UNFLUSHED || unflushed.contains_key(&key) {
            *unflushed.entry(key).or_default() += count;
        }
    }
}

impl Control {
    pub async fn request_counts(&self) -> Result<Vec<(RequestKey, i64)>> {
        Ok(self.store.request_counts().await?)
    }

    /// Also the last thing before the process exits.
    pub async fn flush_audit(&self) {
        let _flushing = self.audit.flushing.lock().await;
        if self.live.fault().is_some() {
            return;
        }
        self.flush_refusals().await;
        let counts: Vec<_> = std::mem::take(&mut *self.audit.unflushed.lock()).into_iter().collect();
        if !counts.is_empty()
            && let Err(error) = self.store.add_requests(&counts).await
        {
            tracing::debug!("keeping the request counts for later: {error}");
            counts.into_iter().for_each(|(key, count)| self.audit.add(key, count));
        }
    }

    pub(crate) fn count_request(&self, op: &Op, broker: BrokerKind, entity: &str, instance: &str) {
        if self.settings.mode == Mode::Active {
            let key = RequestKey {
                broker,
                namespace: op.caller.namespace.clone().unwrap_or_default(),
                microservice: op.caller.microservice.clone(),
                entity: entity.to_owned(),
                instance: instance.to_owned(),
            };
            self.audit.add(key, 1);
        }
    }
}
