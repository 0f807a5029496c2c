//! Solace's syntax for subscriptions.

/// The one topic that a subscription matches, if it has no wildcard and is not an exception (`!`).
pub fn only_topic(subscription: &str) -> Option<&str> {
    let pattern = subscription.strip_prefix("#noexport/").unwrap_or(subscription);
    let pattern = match pattern.strip_prefix("#share/") {
        Some(shared) => shared.split_once('/')?.1,
        None => pattern,
    };
    // Anywhere else, these two are ordinary characters.
    let is_wild = pattern.split('/').any(|level| level.ends_with('*')) || pattern.rsplit('/').next() == Some(">");
    (!is_wild && !pattern.is_empty() && !pattern.starts_with('!')).then_some(pattern)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(9), ..ProptestConfig::default() })]

        #[test]
        fn only_a_wildcard_in_its_place_counts(
            prefix in "(#noexport/)?(#share/group/)?",
            topic in "([*>]?[aé]>?/|>/){0,3}[*>]?[aé]>?",
            wildcard in "\\*|/\\*|/>|\\*/a",
        ) {
            let (plain, wild, exception) = (prefix.clone() + &topic, prefix + &topic + &wildcard, format!("!{topic}"));
            prop_assert_eq!(only_topic(&plain), Some(topic.as_str()));
            prop_assert_eq!(only_topic(&wild), None);
            prop_assert_eq!(only_topic(&exception), None);
        }
    }
}
