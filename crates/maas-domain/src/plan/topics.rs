//! What steps would make of a topic, and that as a change of a plan.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Action, Effect, changed, merged};
use crate::kafka::{BrokerId, BrokerTopic, Topic, TopicStep};
use crate::{Field, Record, Registry};

/// Where the broker would choose.
const ANY_BROKER: BrokerId = -1;

pub(super) struct TopicModel {
    before: Option<BrokerTopic>,
    pub now: Option<BrokerTopic>,
    was_deleted: bool,
    /// The configs that could lose messages at some step, even if a later one undoes them.
    losses: Vec<Field>,
}

impl TopicModel {
    pub fn new(seen: Option<BrokerTopic>) -> Self {
        Self { now: seen.clone(), before: seen, was_deleted: false, losses: Vec::new() }
    }

    /// A count that is left to the broker is taken for 1.
    pub fn take(&mut self, step: &TopicStep) {
        let count = |count: i32| usize::try_from(count).unwrap_or(1);
        match (step, &mut self.now) {
            (TopicStep::Delete, _) => (self.now, self.was_deleted) = (None, true),
            (TopicStep::Create(new), _) => {
                let replicas = vec![ANY_BROKER; count(new.replication_factor.unwrap_or(1).into())];
                let replicas =
                    new.replicas.clone().unwrap_or_else(|| vec![replicas; count(new.partitions.unwrap_or(1))]);
                self.now = Some(BrokerTopic { replicas, overrides: new.configs.clone(), defaults: Arc::default() });
            }
            (TopicStep::AlterConfigs { set, reset }, Some(topic)) => {
                topic.overrides.retain(|key, _| !reset.contains(key));
                topic.overrides.extend(set.clone());
            }
            (TopicStep::Grow { total, .. }, Some(topic)) => {
                let replicas = vec![ANY_BROKER; topic.replication_factor()];
                topic.replicas.resize(count(*total), replicas);
            }
            (_, None) => {}
        }
        let mut losses = self.fields();
        losses.retain(can_lose_messages);
        self.losses.append(&mut losses);
    }

    /// From the values that hold now, the broker's defaults included.
    fn fields(&self) -> Vec<Field> {
        let (Some(before), Some(now)) = (&self.before, &self.now) else { return Vec::new() };
        let keys: BTreeSet<_> = before.overrides.keys().chain(now.overrides.keys()).collect();
        let configs = keys.into_iter().filter(|key| before.overrides.get(*key) != now.overrides.get(*key)).map(|key| {
            let from = before.overrides.get(key).or(before.defaults.get(key));
            Field::new(format!("configs.{key}"), from, now.overrides.get(key))
        });
        configs.chain(changed("numPartitions", Some(before.replicas.len()), Some(now.replicas.len()))).collect()
    }
}

/// `before` and `after` are the records that hold one name on one broker.
pub(super) fn effect(
    start: &Registry,
    before: Option<&Arc<Topic>>,
    after: Option<&Arc<Topic>>,
    model: Option<&TopicModel>,
) -> Option<Effect> {
    let topic = after.or(before)?;
    let was_deleted = model.is_some_and(|model| model.was_deleted);
    let was_there = model.is_none_or(|model| model.before.is_some());
    let action = match (before, after) {
        (None, _) => Action::Create,
        (_, None) => Action::Delete,
        _ if was_deleted => Action::Replace,
        _ if was_there => Action::Update,
        _ => Action::Create,
    };
    let mut fields = model.map(TopicModel::fields).unwrap_or_default();
    let passing = model.iter().flat_map(|model| &model.losses).filter(|loss| !fields.contains(loss));
    let passing: Vec<_> =
        passing.map(|it| Field { field: format!("{} (for a moment)", it.field), ..it.clone() }).collect();
    let destructive = !passing.is_empty()
        || matches!(action, Action::Delete | Action::Replace)
        || fields.iter().any(can_lose_messages);
    fields.extend(passing);
    let flag = |name| Field::new(name, None::<bool>, Some(true));
    if action == Action::Delete {
        fields.extend((!was_deleted).then(|| flag("keptOnBroker")));
    } else {
        // With an id that the registry lacks, every setting is new.
        let id = before.filter(|_| action != Action::Create).map_or_else(uuid::Uuid::nil, |before| before.id);
        let declared = Record::Topic(Arc::new(Topic { id, ..Topic::clone(topic) })).changed_fields(start);
        fields.extend(declared.into_iter().filter(|each| each.field != "instance"));
        fields.extend((before.is_none() && was_there && !topic.external).then(|| flag("adopted")));
        fields.extend((before.is_some() && action == Action::Create).then(|| flag("lost")));
        fields
            .extend(before.and_then(|before| changed("classifier", Some(&before.classifier), Some(&topic.classifier))));
    }
    (action != Action::Update || !fields.is_empty()).then(|| Effect {
        action,
        kind: "topic",
        name: topic.name.clone(),
        namespace: topic.classifier.namespace().to_owned(),
        instance: Some(topic.instance.clone()),
        vhost: None,
        destructive,
        fields: merged(fields),
    })
}

/// Kafka does not tell the default of a config that is set, so going back to it counts too.
fn can_lose_messages(Field { field, from, to }: &Field) -> bool {
    let [from, to] = [from, to].map(Option::as_deref);
    match field.as_str() {
        "configs.retention.ms" | "configs.retention.bytes" => {
            // A negative one is no limit.
            let limit = |text: Option<&str>| Some(u64::try_from(text?.trim().parse::<i64>().ok()?).unwrap_or(u64::MAX));
            limit(to).is_none_or(|to| to < limit(from).unwrap_or(u64::MAX))
        }
        "configs.cleanup.policy" => {
            let [from, to] = [from, to].map(|text| Some(text?.split(',').map(str::trim).collect::<BTreeSet<_>>()));
            from != to
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_less_retention_or_another_cleanup_can_lose_messages() {
        let cases = [
            ("retention.ms", "1000", Some("999"), true),
            ("retention.ms", "1000", Some("1000"), false),
            ("retention.ms", "900", Some("1000"), false),
            ("retention.ms", "1000", Some("-1"), false),
            ("retention.bytes", "-1", Some("9223372036854775807"), true),
            ("retention.ms", "1000", None, true),
            ("cleanup.policy", "delete", Some("compact"), true),
            ("cleanup.policy", "compact,delete", Some("delete, compact"), false),
            ("segment.ms", "1000", Some("1"), false),
        ];
        for (key, from, to, loses) in cases {
            assert_eq!(can_lose_messages(&Field::new(format!("configs.{key}"), Some(from), to)), loses, "{key} {to:?}");
        }
    }
}
