//! Which instance a designator chooses.

use maas_domain::designator::Choice;
use maas_domain::kafka::KafkaEndpoint;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::fixtures::{NAMESPACE, classifier, designator, with_kafka};

const ALPHABET: [char; 6] = ['a', 'b', 'c', '/', '*', 'é'];
const INSTANCES: [&str; 4] = ["east", "west", "north", "south"];

/// Each piece of a glob, with the characters of the alphabet that it takes.
const PIECES: [(&str, &str); 10] = [
    ("*", "abc*é"),
    ("?", "abc*é"),
    ("a", "a"),
    ("/", "/"),
    ("é", "é"),
    (r"\*", "*"),
    ("[a-b]", "ab"),
    ("[ac/]", "ac/"),
    ("[^a-b]", "c/*é"),
    (r"[\]*]", "*"),
];

type Piece = (&'static str, &'static str);

fn backtracks_to_a_match(glob: &[Piece], text: &[char]) -> bool {
    let Some(((written, takes), rest)) = glob.split_first() else { return text.is_empty() };
    let after_one = text.split_first().filter(|(first, _)| takes.contains(**first)).map(|(_, after)| after);
    match *written {
        "*" => backtracks_to_a_match(rest, text) || after_one.is_some_and(|after| backtracks_to_a_match(glob, after)),
        _ => after_one.is_some_and(|after| backtracks_to_a_match(rest, after)),
    }
}

fn selects(pattern: &str, tenant: &str) -> bool {
    designator(&[["", "", pattern, "west"]], None).choose(&classifier("orders", NAMESPACE, tenant)).is_some()
}

fn all_texts_up_to(length: usize) -> Vec<Vec<char>> {
    let longer = |texts: &Vec<Vec<char>>| {
        Some(texts.iter().flat_map(|text| ALPHABET.map(|c| [text.as_slice(), &[c]].concat())).collect())
    };
    std::iter::successors(Some(vec![Vec::new()]), longer).take(length + 1).flatten().collect()
}

fn selector() -> impl Strategy<Value = [&'static str; 4]> {
    let name = select(&["", "*", "audit", "a*", "orders"][..]);
    let namespace = select(&["", "", "s*", "other"][..]);
    (name, namespace, select(&["", "*", "t1", "t*"][..]), select(&INSTANCES[..])).prop_map(Into::into)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_glob_matches_what_backtracking_does(
        glob in vec(prop_oneof![1 => Just(PIECES[0]), 3 => select(&PIECES[..])], 1..5),
    ) {
        let pattern: String = glob.iter().map(|(written, _)| *written).collect();
        let designator = designator(&[["", "", &pattern, "west"]], None);
        for chars in all_texts_up_to(3) {
            let text = String::from_iter(&chars);
            let is_chosen = designator.choose(&classifier("orders", NAMESPACE, &text)).is_some();
            prop_assert_eq!(is_chosen, text == pattern || backtracks_to_a_match(&glob, &chars), "{}", text);
        }
    }

    #[test]
    fn any_pattern_matches_its_own_text(pattern in r"[ab*?^\[\]\\/-]{1,8}") {
        prop_assert!(selects(&pattern, &pattern));
    }

    #[test]
    fn the_first_selector_that_fits_decides_whatever_is_requested(
        selectors in vec(selector(), 0..5),
        fallback in prop::option::of(select(&INSTANCES[..])),
        requested in prop::option::of(select(&["south", "unknown"][..])),
        (name, tenant) in (select(&["audit", "alerts", "orders"][..]), select(&["", "t1", "t2"][..])),
    ) {
        let fits = |(given, actual): (&&str, &str)| match given.strip_suffix('*') {
            Some(prefix) => actual.starts_with(prefix),
            None => given.is_empty() || *given == actual,
        };
        let first = selectors.iter().find(|selector| selector.iter().zip([name, NAMESPACE, tenant]).all(fits));
        let designated = first.map(|selector| selector[3]).or(fallback);
        let expected = designated.map_or(Choice::Default("east"), Choice::Designated);
        let registry = with_kafka(&INSTANCES).with([&designator(&selectors, fallback).into()]);

        let choose =
            |namespace| Choice::make::<KafkaEndpoint>(&registry, &classifier(name, namespace, tenant), requested);
        prop_assert_eq!(choose(NAMESPACE), Ok(expected));
        prop_assert!(!matches!(choose("other"), Ok(Choice::Designated(_))));
    }
}

#[test]
fn a_malformed_glob_matches_nothing_else() {
    for pattern in ["[a", "a[", "[]", "[^]", "[a-]", "[-a]", "*[", "*\\"] {
        assert!(!all_texts_up_to(2).iter().any(|text| selects(pattern, &String::from_iter(text))), "{pattern}");
    }
}
