//! The registry's indexes, when one commit passes classifiers, names and members from record to record.

use maas_domain::access::Scope;
use maas_domain::{Change, Classifier, Record, Registry};
use proptest::prelude::*;
use uuid::Uuid;

use crate::fixtures::{classifier, composite, domain, topic, vhost};

const SLOTS: [usize; 4] = [0, 1, 2, 3];

fn classifier_of(slot: usize) -> Classifier {
    classifier(["a", "b"][slot % 2], ["shop", "shop-b"][slot / 2], "")
}

fn name_of(slot: usize) -> String {
    format!("name-{slot}")
}

/// Records with the same few keys, which hold the same few things in any distribution, and nothing twice.
fn state() -> impl Strategy<Value = Vec<Change>> {
    let shuffled = || Just(SLOTS).prop_shuffle();
    let all = (shuffled(), shuffled(), any::<[bool; 4]>()).prop_map(|(classifiers, names, is_applied)| {
        let records = SLOTS.into_iter().flat_map(|slot| {
            let (id, name) = (Uuid::from_u128(slot.try_into().unwrap()), name_of(names[slot]));
            [
                topic(id, &classifier_of(classifiers[slot]), &name, is_applied[slot]).into(),
                vhost(&classifier_of(slot), &name).into(),
                composite(&format!("baseline-{slot}"), &name).into(),
                domain(&format!("origin-{slot}"), &name).into(),
            ]
        });
        records.collect::<Vec<Change>>()
    });
    all.prop_flat_map(|all| prop::sample::subsequence(all, 0..=16))
}

/// A state, the next one, and the changes between them in any order.
fn commit() -> impl Strategy<Value = (Vec<Change>, Vec<Change>, Vec<Change>)> {
    (state(), state()).prop_flat_map(|(before, after)| {
        let gone = before.iter().map(Change::key).filter(|key| after.iter().all(|kept| kept.key() != *key));
        let written = after.iter().filter(|record| !before.contains(record)).cloned();
        let changes: Vec<_> = gone.map(Change::Remove).chain(written).collect();
        (Just(before), Just(after), Just(changes).prop_shuffle())
    })
}

fn answers(registry: &Registry) -> impl PartialEq + std::fmt::Debug {
    let by_slot = SLOTS.map(|slot| {
        let (classifier, name) = (classifier_of(slot), name_of(slot));
        (
            (registry.topic(&classifier), registry.topic_holding(&("east".into(), name.clone()))),
            (registry.vhost(&classifier), registry.vhost_named("east", &name)),
            (registry.composite_of(&name), registry.domain_of(&name)),
        )
    });
    let scoped =
        [Scope::Everywhere, Scope::only("shop")].map(|scope| (registry.topics(&scope), registry.vhosts(&scope)));
    (by_slot, scoped, Vec::from_iter(registry.records()), Vec::from_iter(registry.unsettled()))
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_commit_in_any_order_answers_as_a_fresh_load_does((before, after, changes) in commit()) {
        let followed = Registry::default().with(&before).with(&changes);
        let loaded = Registry::default().with(&after);

        prop_assert_eq!(answers(&followed), answers(&loaded));
    }

    #[test]
    fn a_namespace_holds_what_a_scan_finds(state in state()) {
        let registry = Registry::default().with(&state);
        let scanned = registry.records().filter_map(|record| match record {
            Record::Topic(topic) if topic.classifier.namespace() == "shop" => Some(topic),
            _ => None,
        });
        let mut indexed = registry.topics(&Scope::only("shop"));
        indexed.sort_by_key(|topic| topic.id);

        prop_assert_eq!(indexed, scanned.collect::<Vec<_>>());
    }
}
