//! From what is wanted of a topic and what the broker shows to the steps between them.

use super::{BrokerId, BrokerTopic, Configs, NewTopic, Settings, TopicStep};
use crate::Refusal;

/// `applied` is what was wanted before. It tells our config keys from other people's, and a caller's wish
/// for fewer partitions from partitions that an operator added. Irreversible steps come last.
pub fn plan_topic(
    want: &Settings,
    applied: Option<&Settings>,
    seen: Option<&BrokerTopic>,
) -> Result<Vec<TopicStep>, Refusal> {
    let Some(seen) = seen else { return Ok(vec![TopicStep::Create(new_topic(want, applied)?)]) };
    Ok(alter_configs(want, applied, seen).into_iter().chain(grow(want, applied, seen)?).collect())
}

/// Whether the broker shows the steps as carried out.
pub fn has_converged(steps: &[TopicStep], seen: Option<&BrokerTopic>) -> bool {
    steps.iter().all(|step| match (step, seen) {
        (TopicStep::Delete, seen) => seen.is_none(),
        (_, None) => false,
        (TopicStep::Create(new), Some(seen)) => new.configs.keys().all(|key| seen.overrides.contains_key(key)),
        (TopicStep::AlterConfigs { set, reset }, Some(seen)) => {
            set.iter().all(|(key, value)| is_set(seen, key, value))
                && !reset.iter().any(|key| seen.overrides.contains_key(key))
        }
        (TopicStep::Grow { total, .. }, Some(seen)) => partition_count(seen) >= *total,
    })
}

/// The step that puts back the configs that `step` changed on a topic that looked like `before`.
pub fn undo_configs(step: &TopicStep, before: &BrokerTopic) -> Option<TopicStep> {
    let TopicStep::AlterConfigs { set, reset } = step else { return None };
    let (had, lacked): (Vec<_>, Vec<_>) =
        set.keys().chain(reset).cloned().partition(|key| before.overrides.contains_key(key));
    let set = before.overrides.clone().into_iter().filter(|(key, _)| had.contains(key)).collect();
    Some(TopicStep::AlterConfigs { set, reset: lacked })
}

fn new_topic(want: &Settings, applied: Option<&Settings>) -> Result<NewTopic, Refusal> {
    let configs = want.configs.clone();
    // An update may have assigned only its new partitions. Such a topic comes back with the same counts.
    if let Some(total) =
        want.least_partitions().filter(|total| applied == Some(want) && assigned(want, 0, *total).is_err())
        && let Some(replicas) = want.assignment.values().next()
    {
        let replication_factor = i16::try_from(replicas.len()).ok();
        return Ok(NewTopic { partitions: Some(total), replication_factor, replicas: None, configs });
    }
    Ok(match want.least_partitions().filter(|_| !want.assignment.is_empty()) {
        Some(total) => NewTopic { replicas: Some(assigned(want, 0, total)?), configs, ..NewTopic::default() },
        None => NewTopic {
            partitions: want.least_partitions(),
            replication_factor: want.exact_factor(),
            replicas: None,
            configs,
        },
    })
}

fn alter_configs(want: &Settings, applied: Option<&Settings>, seen: &BrokerTopic) -> Option<TopicStep> {
    let set: Configs = want.configs.clone().into_iter().filter(|(key, value)| !is_set(seen, key, value)).collect();
    let ours = applied.into_iter().flat_map(|applied| applied.configs.keys());
    let dropped = ours.filter(|key| !want.configs.contains_key(*key) && seen.overrides.contains_key(*key));
    let reset: Vec<_> = dropped.cloned().collect();
    (!set.is_empty() || !reset.is_empty()).then_some(TopicStep::AlterConfigs { set, reset })
}

fn grow(want: &Settings, applied: Option<&Settings>, seen: &BrokerTopic) -> Result<Option<TopicStep>, Refusal> {
    let actual = partition_count(seen);
    let is_new_wish = applied.is_none_or(|applied| applied.partitions != want.partitions);
    if let Some(exact) = want.exact_partitions().filter(|exact| *exact < actual && is_new_wish) {
        return Err(Refusal::Invalid(format!(
            "the topic has {actual} partitions, and Kafka cannot reduce them to {exact}; \
             ask for {actual} or more, or use minNumPartitions"
        )));
    }
    let Some(total) = want.least_partitions().filter(|total| *total > actual) else { return Ok(None) };
    let replicas = (!want.assignment.is_empty()).then(|| assigned(want, actual, total)).transpose()?;
    // Kafka makes new partitions only with the factor that the topic has now.
    let replicas = replicas.filter(|new| new.iter().all(|each| each.len() == seen.replication_factor()));
    Ok(Some(TopicStep::Grow { total, replicas }))
}

fn assigned(want: &Settings, first: i32, total: i32) -> Result<Vec<Vec<BrokerId>>, Refusal> {
    (first..total)
        .map(|partition| {
            want.assignment.get(&partition).cloned().ok_or_else(|| {
                Refusal::Invalid(format!("replicaAssignment lacks partition {partition}; list every new partition"))
            })
        })
        .collect()
}

pub(super) fn partition_count(seen: &BrokerTopic) -> i32 {
    i32::try_from(seen.replicas.len()).unwrap_or(i32::MAX)
}

/// Kafka parses a value and prints it its own way: `0.50` comes back as `0.5`, `a, b` as `a,b`, `TRUE` as `true`.
pub(super) fn is_set(seen: &BrokerTopic, key: &str, wanted: &str) -> bool {
    fn same(a: &str, b: &str) -> bool {
        match (a.parse::<i64>(), b.parse::<i64>(), a.parse::<f64>(), b.parse::<f64>()) {
            (Ok(a), Ok(b), ..) => a == b,
            (_, _, Ok(a), Ok(b)) => a.total_cmp(&b).is_eq(),
            _ => a == b || (["true", "false"].contains(&a) && a.eq_ignore_ascii_case(b)),
        }
    }
    fn items(value: &str) -> Vec<&str> {
        value.split(',').map(str::trim).collect()
    }
    seen.overrides.get(key).is_some_and(|actual| {
        let (actual, wanted) = (items(actual), items(wanted));
        actual.len() == wanted.len() && actual.iter().zip(&wanted).all(|(actual, wanted)| same(actual, wanted))
    })
}
