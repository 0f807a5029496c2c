//! How a topic on the broker differs from its record. Only what we set counts, and replicas never do.

use super::plan::{is_set, partition_count};
use super::{BrokerTopic, Topic};
use crate::Field;
use crate::drift::Difference;

impl Topic {
    pub fn difference(&self, seen: Option<&BrokerTopic>) -> Option<Difference> {
        let want = &self.applied.as_ref()?.settings;
        let Some(seen) = seen else {
            return Some(Difference { is_repairable: !self.external, ..Difference::lost("topic", &self.name) });
        };
        if self.external {
            return None;
        }
        let changed = want.configs.iter().filter(|(key, value)| !is_set(seen, key, value));
        let mut fields: Vec<_> = changed
            .map(|(key, value)| Field::new(format!("configs.{key}"), seen.overrides.get(key), Some(value)))
            .collect();
        let actual = partition_count(seen);
        let too_few = want.least_partitions().filter(|least| *least > actual);
        let is_repairable = too_few.is_some() || !fields.is_empty();
        let wanted = too_few.or(want.exact_partitions().filter(|exact| *exact < actual));
        fields.extend(wanted.map(|wanted| Field::new("numPartitions", Some(actual), Some(wanted))));
        (!fields.is_empty()).then(|| Difference::drifted("topic", &self.name, fields, is_repairable))
    }
}
