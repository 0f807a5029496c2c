//! A budget against a plain count.

use std::collections::BTreeSet;

use maas_domain::quota::{Budget, DEFAULT, Quota, Resource};
use maas_domain::{Change, Record, Registry};
use proptest::collection::{btree_set, vec};
use proptest::option;
use proptest::prelude::*;
use uuid::Uuid;

use crate::fixtures::{self, NAMESPACE, classifier};

fn topic(number: u8, namespace: &str, is_applied: bool) -> Record {
    let (id, name) = (Uuid::from_u128(number.into()), format!("t{number}"));
    Record::Topic(fixtures::topic(id, &classifier(&name, namespace, ""), &name, is_applied).into())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn only_growth_past_the_limit_in_force_is_refused(
        default in option::of(0..8u64),
        own in option::of(0..8u64),
        mut held in btree_set(0..10u8, 0..6),
        batches in vec(btree_set(0..10u8, 1..4), 1..6),
    ) {
        let mut registry = Registry::default().with([&Change::Put(topic(99, "other", true))]);
        held.iter().for_each(|number| registry.apply(Change::Put(topic(*number, NAMESPACE, true))));
        for (namespace, limit) in [(DEFAULT, default), (NAMESPACE, own)] {
            let limits = limit.map(|limit| (Resource::Topics, limit)).into_iter().collect();
            registry.apply(Quota::change(&registry, namespace, limits).unwrap());
        }
        let mut budget = Budget::new(&registry);

        for batch in batches {
            let after: BTreeSet<_> = held.union(&batch).copied().collect();
            let fits = after == held || own.or(default).is_none_or(|limit| after.len() as u64 <= limit);
            let intents: Vec<_> = batch.iter().map(|number| topic(*number, NAMESPACE, false)).collect();
            prop_assert_eq!(budget.admit(&intents).is_ok(), fits);
            if fits {
                held = after;
            }
        }
    }
}
