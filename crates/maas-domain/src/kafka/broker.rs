//! What a cluster shows of a topic, and the steps that change one.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub type BrokerId = i32;
pub type Configs = BTreeMap<String, String>;
/// The replicas of each partition, preferred leader first.
pub type Assignment = BTreeMap<i32, Vec<BrokerId>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Broker {
    pub id: BrokerId,
    pub rack: Option<String>,
}

/// One observation of a topic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BrokerTopic {
    /// The replicas, indexed by partition.
    pub replicas: Vec<Vec<BrokerId>>,
    /// The configs that are set on the topic itself.
    pub overrides: Configs,
    /// Every other effective config. Nearly all topics have the same ones, so they share the map,
    /// in memory and in the store.
    #[serde(skip)]
    pub defaults: Arc<Configs>,
}

impl BrokerTopic {
    /// That of the first partition.
    pub fn replication_factor(&self) -> usize {
        self.replicas.first().map_or(0, Vec::len)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NewTopic {
    /// `None` is the broker's default. Both counts are `None` beside an assignment.
    pub partitions: Option<i32>,
    pub replication_factor: Option<i16>,
    /// The replicas, indexed by partition.
    pub replicas: Option<Vec<Vec<BrokerId>>>,
    pub configs: Configs,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TopicStep {
    Create(NewTopic),
    /// Leaves every other override alone.
    AlterConfigs {
        set: Configs,
        reset: Vec<String>,
    },
    /// `replicas`, if given, has one entry for each new partition.
    Grow {
        total: i32,
        replicas: Option<Vec<Vec<BrokerId>>>,
    },
    Delete,
}
