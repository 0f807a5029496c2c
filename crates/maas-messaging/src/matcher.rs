use std::collections::{BTreeMap, HashMap};

use compact_str::CompactString;

use crate::pattern::{first_level, next_level, tail_matches};
use crate::{Level, Pattern, Topic};

/// Values under patterns, as a tree of levels. A match costs by the topic's depth, and not by the number of patterns.
///
/// ```
/// use maas_messaging::Matcher;
///
/// let mut matcher = Matcher::new();
/// matcher.insert(&"fleet/*/van*".parse()?, "vans");
/// matcher.insert(&"fleet/york/>".parse()?, "york");
/// assert_eq!(matcher.matches(&"fleet/leeds/van-17".parse()?), [&"vans"]);
/// # Ok::<_, maas_messaging::Error>(())
/// ```
#[derive(Debug)]
pub struct Matcher<T>(Node<T>);

#[derive(Debug)]
enum Node<T> {
    Empty,
    /// The tail of the only pattern from here on. A chain of levels would cost a cache miss for each.
    Single(CompactString, T),
    Fork(Box<Fork<T>>),
}

#[derive(Debug)]
struct Fork<T> {
    /// Of the patterns that end here, and of those that end with `>` next. Both are sorted.
    values: Vec<T>,
    rest: Vec<T>,
    exact: Children<T>,
    /// By length, so that a level is looked up once for each length in use.
    prefixes: BTreeMap<usize, Children<T>>,
}

/// Short keys and tails lie in the table itself, so that a large tree costs about one cache miss.
type Children<T> = HashMap<CompactString, Node<T>>;

impl<T> Default for Matcher<T> {
    fn default() -> Self {
        Self(Node::Empty)
    }
}

impl<T: Ord> Matcher<T> {
    /// With no pattern.
    pub fn new() -> Self {
        Self::default()
    }

    /// A value may stand under many patterns, and a pattern may have many values.
    pub fn insert(&mut self, pattern: &Pattern, value: T) {
        self.0.insert(pattern.as_str(), value);
    }

    /// Takes the value from under this pattern, if it is there.
    pub fn remove(&mut self, pattern: &Pattern, value: &T) {
        self.0.remove(pattern.as_str(), value);
    }

    /// In order, and each once however many of its patterns match.
    pub fn matches(&self, topic: &Topic) -> Vec<&T> {
        let mut found = Vec::new();
        self.0.collect(Some(topic.as_str()), &mut found);
        found.sort_unstable();
        found.dedup();
        found
    }
}

impl<T: Ord> Node<T> {
    fn insert(&mut self, tail: &str, value: T) {
        let mut fork = match std::mem::replace(self, Self::Empty) {
            Self::Empty => return *self = Self::Single(tail.into(), value),
            Self::Single(first, first_value) => {
                let (values, rest, exact, prefixes) = Default::default();
                let mut fork = Box::new(Fork { values, rest, exact, prefixes });
                fork.insert(&first, first_value);
                fork
            }
            Self::Fork(fork) => fork,
        };
        fork.insert(tail, value);
        *self = Self::Fork(fork);
    }

    fn remove(&mut self, tail: &str, value: &T) {
        let is_emptied = match self {
            Self::Empty => false,
            Self::Single(held, held_value) => held == tail && held_value == value,
            Self::Fork(fork) => {
                fork.remove(tail, value);
                fork.values.is_empty() && fork.rest.is_empty() && fork.exact.is_empty() && fork.prefixes.is_empty()
            }
        };
        if is_emptied {
            *self = Self::Empty;
        }
    }

    /// `levels` are those of the topic that are still to be matched.
    fn collect<'a>(&'a self, levels: Option<&str>, found: &mut Vec<&'a T>) {
        match (self, levels) {
            (Self::Empty, _) => {}
            (Self::Single(tail, value), _) => found.extend(tail_matches(tail, levels).then_some(value)),
            (Self::Fork(fork), None) => found.extend(&fork.values),
            (Self::Fork(fork), Some(levels)) => {
                let (level, after) = first_level(levels);
                found.extend(&fork.rest);
                let by_prefix = fork.prefixes.iter().filter_map(|(length, nodes)| nodes.get(level.get(..*length)?));
                for node in fork.exact.get(level).into_iter().chain(by_prefix) {
                    node.collect(after, found);
                }
            }
        }
    }
}

impl<T: Ord> Fork<T> {
    fn insert(&mut self, tail: &str, value: T) {
        let (nodes, text, after) = match next_level(tail) {
            Some((Level::Exact(text), after)) => (&mut self.exact, text, after),
            Some((Level::Prefix(text), after)) => (self.prefixes.entry(text.len()).or_default(), text, after),
            end => {
                let values = if end.is_some() { &mut self.rest } else { &mut self.values };
                return values.binary_search(&value).map_or_else(|place| values.insert(place, value), drop);
            }
        };
        nodes.entry(text.into()).or_insert(Node::Empty).insert(after, value);
    }

    fn remove(&mut self, tail: &str, value: &T) {
        let (nodes, text, after) = match next_level(tail) {
            Some((Level::Exact(text), after)) => (&mut self.exact, text, after),
            Some((Level::Prefix(text), after)) => (self.prefixes.entry(text.len()).or_default(), text, after),
            Some((Level::Rest, _)) => return self.rest.retain(|held| held != value),
            None => return self.values.retain(|held| held != value),
        };
        if let Some(node) = nodes.get_mut(text) {
            node.remove(after, value);
            if matches!(node, Node::Empty) {
                nodes.remove(text);
            }
        }
        self.prefixes.retain(|_, nodes| !nodes.is_empty());
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const TEXT: &str = r"(a|é|aé|\*|a\*|é\*|>)(/(a|é|aé|\*|a\*|é\*|\*\*|>|a>)){1,3}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_tree_agrees_with_each_pattern_and_shrinks_to_nothing(texts in vec(TEXT, 0..40), topics in vec(TEXT, 8)) {
            let patterns: Vec<Pattern> = texts.iter().map(|text| text.parse().unwrap()).collect();
            let mut matcher = Matcher::new();
            patterns.iter().enumerate().for_each(|(number, pattern)| matcher.insert(pattern, number));

            for gone in 0..patterns.len() {
                for topic in topics.iter().map(|text| Topic::new(text).unwrap()) {
                    let expected: Vec<usize> = (gone..patterns.len()).filter(|number| patterns[*number].matches(&topic)).collect();
                    prop_assert_eq!(matcher.matches(&topic), expected.iter().collect::<Vec<_>>());
                }
                matcher.remove(&patterns[gone], &gone);
            }
            prop_assert!(matches!(matcher.0, Node::Empty));
        }
    }
}
