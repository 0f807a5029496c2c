//! Running a use case with nothing committed. It reads the brokers and has Kafka check values, as any change does;
//! what it would write goes to a forecast instead.

use std::sync::Arc;

use maas_domain::kafka::{NewTopic, TopicStep};
use maas_domain::plan::Forecast;
use maas_domain::{Record, Registry};
use maas_kafka::{Cluster, KafkaError};
use parking_lot::{Mutex, MutexGuard};

use crate::{Control, Error, Op};

pub struct Rehearsal(Mutex<Forecast>);

impl Rehearsal {
    pub(crate) fn new(start: Arc<Registry>) -> Self {
        Self(Mutex::new(Forecast::new(start)))
    }

    pub(crate) fn forecast(&self) -> MutexGuard<'_, Forecast> {
        self.0.lock()
    }
}

impl Control {
    /// The same request, seeing what it has done so far.
    pub(crate) async fn caught_up(&self, op: &Op) -> Op {
        let registry = match &op.rehearsal {
            Some(rehearsal) => rehearsal.forecast().registry(),
            None => self.registry().await.unwrap_or_else(|_| op.registry.clone()),
        };
        Op { registry, ..op.clone() }
    }
}

/// An apply would finish that change first, and nobody can tell how it ends.
pub(crate) fn unfinished(record: Record) -> Error {
    Error::Unavailable(format!("{record} is still being changed by an earlier request; plan again in a moment"))
}

/// For a topic that the broker does not have as the plan has it by now: the values are checked on an unused name.
pub(crate) async fn validate_apart(cluster: &Cluster, step: &TopicStep) -> Result<(), KafkaError> {
    let trial = match step {
        TopicStep::Create(new) => new.clone(),
        TopicStep::AlterConfigs { set, .. } => NewTopic { configs: set.clone(), ..NewTopic::default() },
        TopicStep::Grow { .. } | TopicStep::Delete => return Ok(()),
    };
    cluster.validate(&format!("maas-trial-{}", uuid::Uuid::new_v4()), &TopicStep::Create(trial)).await
}
