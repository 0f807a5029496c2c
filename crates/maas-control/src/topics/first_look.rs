//! Observing a topic that has no observation yet, as after an import, when it is first looked up.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use maas_domain::access::Scope;
use maas_domain::drift::Mandate;
use maas_domain::instance::BrokerKind;
use maas_domain::kafka::Topic;
use maas_domain::outcome::TopicView;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use uuid::Uuid;

use crate::drift::{Scan, Survey};
use crate::{Control, Mode};

/// After it the look-up is answered without `actualSettings`.
const PATIENCE: Duration = Duration::from_secs(3);

/// The observations under way, by topic. Pods that start together share one.
#[derive(Default)]
pub(crate) struct FirstLooks(Mutex<HashMap<Uuid, Arc<OnceCell<()>>>>);

impl Control {
    /// It never fails, and waits only for a topic that neither a look-up nor a scan has seen.
    pub(super) async fn observed(&self, view: TopicView) -> TopicView {
        if is_unseen(&view.topic) {
            // Boxed, so that no other look-up carries it around.
            return Box::pin(self.look_first(view)).await;
        }
        view
    }

    async fn look_first(&self, view: TopicView) -> TopicView {
        let (id, health) = (view.topic.id, self.health());
        let broker = health.brokers.get(&(BrokerKind::Kafka, view.topic.instance.clone()));
        let is_away = broker.into_iter().chain([&health.postgres]).any(|verdict| verdict.problem().is_some());
        if is_away || self.settings.mode != Mode::Active {
            return view;
        }
        let shared = self.first_looks.0.lock().entry(id).or_default().clone();
        let looking = async {
            let _ = tokio::time::timeout(PATIENCE, self.scan_one(id)).await;
            self.first_looks.0.lock().remove(&id);
        };
        shared.get_or_init(|| looking).await;
        let registry = self.live.snapshot();
        let seen = registry.topic_by_id(id).filter(|topic| topic.served().is_some());
        TopicView { topic: seen.cloned().unwrap_or(view.topic), ..view }
    }

    /// A scan that only reports, and so stores what it sees and changes nothing on the broker.
    async fn scan_one(&self, id: Uuid) {
        let op = &self.system_op(None);
        let Some(topic) = op.registry.topic_by_id(id).filter(|topic| is_unseen(topic)) else { return };
        let (instance, scope) = (topic.instance.as_str(), &Scope::only(topic.classifier.namespace()));
        let (broker, mandate) = (BrokerKind::Kafka, Mandate::Report);
        let scan = Scan { control: self, op, broker, instance, scope, mandate, has_reader: false };
        if let Err(error) = scan.survey_some(vec![topic], &mut Survey::default()).await {
            tracing::debug!("observing a topic at its first look-up: {error}");
        }
    }
}

/// One that is marked has been looked for, and one with an intent is somebody's work already.
fn is_unseen(topic: &Topic) -> bool {
    topic.observed.is_none() && topic.mark.is_none() && topic.pending.is_none()
}
