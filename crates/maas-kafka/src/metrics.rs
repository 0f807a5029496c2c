//! The `maas_kafka_helper` histogram.

use prometheus::{HistogramOpts, HistogramTimer, HistogramVec, Registry};

#[derive(Clone)]
pub struct Metrics {
    calls: HistogramVec,
}

#[derive(Clone, Copy)]
pub(crate) enum Method {
    Check,
    Observe,
    Create,
    Update,
    Delete,
}

impl Metrics {
    pub fn new(registry: &Registry) -> Result<Self, prometheus::Error> {
        let help = "Seconds that a call to Kafka took, queueing included";
        let options = HistogramOpts::new("maas_kafka_helper", help).buckets(vec![0.5, 1.0, 5.0]);
        let calls = HistogramVec::new(options, &["method"])?;
        registry.register(Box::new(calls.clone()))?;
        Ok(Self { calls })
    }

    /// The timer records when it is dropped.
    pub(crate) fn time(&self, method: Method) -> HistogramTimer {
        // Existing dashboards read these names.
        let label = match method {
            Method::Check => "isTopicExists",
            Method::Observe => "topicSettings",
            Method::Create => "createTopic",
            Method::Update => "updateTopic",
            Method::Delete => "deleteTopic",
        };
        self.calls.with_label_values(&[label]).start_timer()
    }
}
