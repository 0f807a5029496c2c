use std::collections::{BTreeMap, HashMap};

use crate::pattern::first_level;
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
struct Node<T> {
    /// Of the patterns that end here.
    values: Vec<T>,
    below: Option<Box<Branches<T>>>,
}

#[derive(Debug)]
struct Branches<T> {
    exact: HashMap<Box<str>, Node<T>>,
    /// By length, so that a level is looked up once for each length in use.
    prefixes: BTreeMap<usize, HashMap<Box<str>, Node<T>>>,
    /// Where `>` leads.
    rest: Node<T>,
}

impl<T> Default for Matcher<T> {
    fn default() -> Self {
        Self(Node::new())
    }
}

impl<T: Ord> Matcher<T> {
    /// With no pattern.
    pub fn new() -> Self {
        Self::default()
    }

    /// A value may stand under many patterns, and a pattern may have many values.
    pub fn insert(&mut self, pattern: &Pattern, value: T) {
        let node = pattern.levels().fold(&mut self.0, Node::child);
        if let Err(place) = node.values.binary_search(&value) {
            node.values.reserve_exact(usize::from(node.values.is_empty()));
            node.values.insert(place, value);
        }
    }

    /// Takes the value from under this pattern, if it is there.
    pub fn remove(&mut self, pattern: &Pattern, value: &T) {
        self.0.remove(&mut pattern.levels(), value);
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

impl<T> Node<T> {
    fn new() -> Self {
        Self { values: Vec::new(), below: None }
    }

    fn is_empty(&self) -> bool {
        self.values.is_empty() && self.below.is_none()
    }

    fn child(&mut self, level: Level<'_>) -> &mut Self {
        let empty = || Box::new(Branches { exact: HashMap::new(), prefixes: BTreeMap::new(), rest: Self::new() });
        let below = self.below.get_or_insert_with(empty);
        match level {
            Level::Exact(text) => below.exact.entry(text.into()).or_insert_with(Self::new),
            Level::Prefix(text) => {
                below.prefixes.entry(text.len()).or_default().entry(text.into()).or_insert_with(Self::new)
            }
            Level::Rest => &mut below.rest,
        }
    }

    fn collect<'a>(&'a self, levels: Option<&str>, found: &mut Vec<&'a T>) {
        let Some((level, after)) = levels.map(first_level) else { return found.extend(&self.values) };
        let Some(below) = &self.below else { return };
        found.extend(&below.rest.values);
        let by_prefix = below.prefixes.iter().filter_map(|(length, nodes)| nodes.get(level.get(..*length)?));
        for node in below.exact.get(level).into_iter().chain(by_prefix) {
            node.collect(after, found);
        }
    }

    fn remove<'a>(&mut self, levels: &mut impl Iterator<Item = Level<'a>>, value: &T)
    where
        T: Ord,
    {
        let Some(level) = levels.next() else { return self.values.retain(|held| held != value) };
        let child = self.child(level);
        child.remove(levels, value);
        let (true, Some(below)) = (child.is_empty(), &mut self.below) else { return };
        match level {
            Level::Exact(text) => drop(below.exact.remove(text)),
            Level::Prefix(text) => below.prefixes.retain(|_, nodes| {
                nodes.remove(text);
                !nodes.is_empty()
            }),
            Level::Rest => {}
        }
        if below.exact.is_empty() && below.prefixes.is_empty() && below.rest.is_empty() {
            self.below = None;
        }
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
            prop_assert!(matcher.0.is_empty());
        }
    }
}
