//! Requests that wait for a topic, by the name in its classifier. A wake-up carries no data.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use maas_domain::{Change, Record};
use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Watchers {
    waiting: Mutex<BTreeMap<(String, u64), Arc<Notify>>>,
    next_id: AtomicU64,
}

pub(crate) enum Concerned {
    Everyone,
    Names(HashSet<String>),
}

/// Dropping it, as when the caller hangs up, frees everything.
pub(crate) struct Subscription<'a> {
    watchers: &'a Watchers,
    keys: Vec<(String, u64)>,
    bell: Arc<Notify>,
}

impl Watchers {
    pub(crate) fn subscribe<'a>(&self, names: impl Iterator<Item = &'a str>) -> Subscription<'_> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let keys: Vec<_> = names.map(|name| (name.to_owned(), id)).collect();
        let bell = Arc::new(Notify::new());
        self.waiting.lock().extend(keys.iter().map(|key| (key.clone(), bell.clone())));
        Subscription { watchers: self, keys, bell }
    }

    pub(crate) fn concerned(&self, changes: &[Change], is_whole: bool) -> Concerned {
        if is_whole || changes.iter().any(|change| matches!(change, Change::Put(Record::Domain(_)))) {
            return Concerned::Everyone;
        }
        let names = changes.iter().filter_map(|change| match change {
            Change::Put(Record::Topic(topic)) => topic.served().map(|_| topic.classifier.name().to_owned()),
            _ => None,
        });
        Concerned::Names(names.collect())
    }

    pub(crate) fn wake(&self, concerned: Concerned) {
        let waiting = self.waiting.lock();
        let Concerned::Names(names) = concerned else { return waiting.values().for_each(|bell| bell.notify_one()) };
        for name in names {
            waiting.range((name.clone(), 0)..=(name, u64::MAX)).for_each(|(_, bell)| bell.notify_one());
        }
    }
}

impl Subscription<'_> {
    /// Returns at once if there was a change since the last call.
    pub(crate) async fn changed(&self) {
        self.bell.notified().await;
    }
}

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        let mut waiting = self.watchers.waiting.lock();
        for key in &self.keys {
            waiting.remove(key);
        }
    }
}
