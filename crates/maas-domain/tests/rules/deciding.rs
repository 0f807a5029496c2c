//! Histories of get-or-create requests, each decided and taken as applied.

use std::collections::{BTreeSet, HashSet};

use maas_domain::access::Scope;
use maas_domain::kafka::{Origin, Settings, Topic, TopicRequest};
use maas_domain::{Provenance, Record, Refusal, Registry};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use uuid::Uuid;

use crate::fixtures::{NAMESPACE, classifier, request, template, with_kafka};
use crate::planner::settings;

/// The names collide on the broker in every way: as they are, across the tenant, and by `.` and `_`.
fn any_request() -> impl Strategy<Value = TopicRequest> {
    let named = (select(&["a", "t.a", "t_a"][..]), select(&["", "", "t"][..]), select(&["", "", "", "fixed"][..]));
    let instance = prop::option::weighted(0.2, select(&["east", "west"][..]));
    let template = prop::option::weighted(0.3, select(&["small", "large", "unknown"][..]));
    let origin = select(&[Origin::Rest, Origin::Document][..]);
    (named, settings(), instance, template, origin, prop::bool::weighted(0.2)).prop_map(
        |((name, tenant, name_template), settings, instance, template, origin, versioned)| TopicRequest {
            name_template: name_template.into(),
            instance: instance.map(Into::into),
            template: template.map(Into::into),
            origin,
            versioned,
            ..request(classifier(name, NAMESPACE, tenant), settings)
        },
    )
}

fn start() -> impl Strategy<Value = [Settings; 2]> {
    [settings(), settings()]
}

fn registry([small, large]: [Settings; 2]) -> Registry {
    let registry = with_kafka(&["east", "west"]);
    registry.with(&[template(&registry, "small", small).into(), template(&registry, "large", large).into()])
}

fn apply(registry: &mut Registry, request: &TopicRequest) -> Result<Topic, Refusal> {
    let id = Uuid::from_u128(registry.records().count().try_into().unwrap());
    let decision = request.decide(registry, id, &Provenance::default())?;
    let topic = decision.topic.settled(decision.spec, None);
    registry.apply(topic.clone().into());
    Ok(topic)
}

fn config_keys(topic: &Topic) -> BTreeSet<String> {
    topic.served().unwrap().settings.configs.keys().cloned().collect()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_repeated_request_changes_nothing_and_is_a_look_up(templates in start(), history in vec(any_request(), 1..10)) {
        let mut registry = registry(templates);
        for request in history {
            let Ok(topic) = apply(&mut registry, &request) else { continue };

            prop_assert_eq!(&apply(&mut registry, &request).unwrap(), &topic);
            prop_assert!(!topic.lags(&registry));
            // A declaration always observes the broker.
            let from_memory = (request.origin == Origin::Rest).then_some(&topic);
            prop_assert_eq!(request.look_up(&registry).map(AsRef::as_ref), from_memory);
        }
    }

    #[test]
    fn a_look_up_answers_what_deciding_would(templates in start(), history in vec(any_request(), 1..10)) {
        let mut registry = registry(templates);
        for request in history.iter().chain(&history) {
            let found = request.look_up(&registry).map(|topic| Topic::clone(topic));
            let decided = apply(&mut registry, request).ok();

            prop_assert!(found.is_none() || found == decided, "{found:?} is not {decided:?}");
        }
    }

    #[test]
    fn a_bare_request_keeps_whatever_was_asked_before(templates in start(), history in vec(any_request(), 1..10)) {
        let mut registry = registry(templates);
        for request in history {
            let Ok(topic) = apply(&mut registry, &request) else { continue };

            prop_assert_eq!(apply(&mut registry, &TopicRequest::bare(request.classifier)), Ok(topic));
        }
    }

    #[test]
    fn a_topic_keeps_its_place_and_shares_it_with_none(templates in start(), history in vec(any_request(), 1..10)) {
        let mut registry = registry(templates);
        for request in history {
            let before = registry.topic(&request.classifier).cloned();
            if let (Some(before), Ok(after)) = (before, apply(&mut registry, &request)) {
                prop_assert_eq!((before.id, &before.instance, &before.name), (after.id, &after.instance, &after.name));
            }
        }
        let topics = registry.topics(&Scope::Everywhere);
        let places: HashSet<_> = topics.iter().map(|topic| (&topic.instance, topic.name.replace('_', "."))).collect();
        prop_assert_eq!(places.len(), registry.records().filter(|record| matches!(record, Record::Topic(_))).count());
    }

    #[test]
    fn only_a_declaration_drops_a_config_and_only_one_that_the_last_declared(
        history in vec((settings(), any::<bool>()), 1..8),
    ) {
        let mut registry = with_kafka(&["east"]);
        let (mut expected, mut declared) = (BTreeSet::new(), BTreeSet::new());
        for (settings, is_declaration) in history {
            let keys: BTreeSet<_> = settings.configs.keys().cloned().collect();
            let mut request = request(classifier("orders", NAMESPACE, ""), settings);
            if is_declaration {
                request.origin = Origin::Document;
                expected = &expected - &std::mem::replace(&mut declared, keys.clone());
            }
            expected.extend(keys);

            prop_assert_eq!(&config_keys(&apply(&mut registry, &request).unwrap()), &expected);
        }
    }
}
