//! The name that a topic gets on the broker.

use maas_domain::kafka::{names_namespace, topic_name};
use proptest::prelude::*;
use proptest::sample::select;

use crate::fixtures::classifier;

const PLACEHOLDERS: [&str; 6] = ["{{name}}", "%name%", "{{namespace}}", "%namespace%", "{{tenantId}}", "%tenantId%"];

fn if_kafka_allows(name: String) -> Option<String> {
    let is_legal =
        name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'.' | b'_' | b'-'));
    (is_legal && (1..=249).contains(&name.len()) && name != "." && name != "..").then_some(name)
}

/// Mostly legal. A placeholder in a field is not filled again, and so makes the name illegal.
fn field() -> impl Strategy<Value = String> {
    prop_oneof![
        12 => "[a-zA-Z0-9._-]{1,8}",
        2 => "[a-z]{70,130}",
        1 => "[a/ é]{1,3}",
        1 => select(&PLACEHOLDERS[..]).prop_map(String::from),
    ]
}

fn tenant() -> impl Strategy<Value = String> {
    prop_oneof![Just(String::new()), field()]
}

fn piece() -> impl Strategy<Value = String> {
    prop_oneof![
        8 => select(&PLACEHOLDERS[..]).prop_map(String::from),
        8 => "[a-c._-]{1,2}",
        1 => select(&["{{other}}", "{{Name}}", "%tenantid%", "é"][..]).prop_map(String::from),
    ]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_default_name_joins_the_fields(name in field(), namespace in field(), tenant in tenant()) {
        let parts = ["maas", &namespace, &tenant, &name].into_iter().filter(|part| !part.is_empty());
        let expected = if_kafka_allows(parts.collect::<Vec<_>>().join("."));

        prop_assert_eq!(topic_name("", &classifier(&name, &namespace, &tenant)).ok(), expected);
    }

    #[test]
    fn a_template_is_filled_piece_by_piece(
        pieces in prop::collection::vec(piece(), 1..6),
        (name, namespace, tenant) in (field(), field(), tenant()),
    ) {
        let values = [&name, &namespace, &tenant];
        let places: Vec<_> = pieces.iter().map(|piece| PLACEHOLDERS.iter().position(|known| known == piece)).collect();
        let filled = pieces.iter().zip(&places).map(|(piece, place)| place.map_or(piece, |at| values[at / 2]).as_str());
        let (template, expected) = (pieces.concat(), if_kafka_allows(filled.collect()));

        prop_assert_eq!(topic_name(&template, &classifier(&name, &namespace, &tenant)).ok(), expected);
        prop_assert_eq!(names_namespace(&template), places.iter().flatten().any(|at| at / 2 == 1));
    }

    #[test]
    fn no_template_gives_a_name_that_kafka_refuses(template in "[a.%{}]{0,6}|\\PC{0,20}", name in field()) {
        if let Ok(name) = topic_name(&template, &classifier(&name, "shop", "")) {
            prop_assert!(if_kafka_allows(name).is_some());
        }
    }
}

#[test]
fn a_name_may_have_249_bytes() {
    let of_length = |length| topic_name("%name%", &classifier(&"a".repeat(length), "shop", ""));

    assert!(of_length(249).is_ok());
    assert!(of_length(250).unwrap_err().to_string().contains("249"));
}
