use std::str::FromStr;

use crate::error::quoted;
use crate::{Error, Message, Result, Topic, encode_level, topic};

/// Where a message goes: a [`Topic`], its text, or a [`Template`].
///
/// Text is never taken for a template, so brackets in data stay what they are.
pub trait Destination {
    /// The topic of this message.
    fn topic_of(&self, message: &Message) -> Result<Topic>;
}

/// A topic in which `[Name]` takes the value of that header, [encoded](encode_level), at each publish.
///
/// ```
/// use maas_messaging::{Destination, Message, Template};
///
/// let template = Template::new("fleet/[Depot]/van-[Van]")?;
/// let message = Message::new("left").with_header("Depot", "leeds/north").with_header("Van", 17);
/// assert_eq!(template.topic_of(&message)?.as_str(), "fleet/leeds%2Fnorth/van-17");
/// # Ok::<_, maas_messaging::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Template {
    /// Text, and the name of the header that follows it.
    pieces: Vec<(String, String)>,
    end: String,
}

impl Template {
    /// Refuses unbalanced brackets, `[]`, a placeholder in the root, and what could never be a topic.
    pub fn new(text: &str) -> Result<Self> {
        let refuse = |problem: &str| Error::Template(format!("the template {} {problem}", quoted(text)));
        let unbalanced = || refuse("has unbalanced brackets; write each placeholder as [Name]");
        let (mut pieces, mut rest, mut shortest) = (Vec::new(), text, String::new());
        while let Some((before, after)) = rest.split_once('[') {
            let (name, after) = after.split_once(']').filter(|(name, _)| !name.contains('[')).ok_or_else(unbalanced)?;
            if name.is_empty() {
                return Err(refuse("has an empty placeholder; put a header's name between the brackets"));
            }
            if pieces.is_empty() && !before.contains('/') {
                return Err(refuse("has a placeholder in its root, which chooses the transport; write the root out"));
            }
            shortest.extend([before, "x"]);
            pieces.push((before.to_owned(), name.to_owned()));
            rest = after;
        }
        shortest.push_str(rest);
        if shortest.contains(']') {
            return Err(unbalanced());
        }
        topic::problem(&shortest).map_or(Ok(Self { pieces, end: rest.to_owned() }), |problem| Err(refuse(&problem)))
    }
}

impl FromStr for Template {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(text)
    }
}

impl Destination for Template {
    fn topic_of(&self, message: &Message) -> Result<Topic> {
        let mut text = String::new();
        for (before, name) in &self.pieces {
            let value = message.header(name).filter(|value| !value.is_empty());
            text.push_str(before);
            text.push_str(&encode_level(value.ok_or_else(|| Error::MissingHeader(name.clone()))?));
        }
        Topic::new(&(text + &self.end))
    }
}

impl Destination for Topic {
    fn topic_of(&self, _: &Message) -> Result<Topic> {
        Ok(self.clone())
    }
}

impl Destination for str {
    fn topic_of(&self, _: &Message) -> Result<Topic> {
        Topic::new(self)
    }
}

impl Destination for String {
    fn topic_of(&self, _: &Message) -> Result<Topic> {
        Topic::new(self)
    }
}

impl<T: Destination + ?Sized> Destination for &T {
    fn topic_of(&self, message: &Message) -> Result<Topic> {
        T::topic_of(self, message)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Pattern;

    fn filled(value: &str) -> Result<Topic> {
        Template::new("f/[V]/end")?.topic_of(&Message::new("").with_header("V", value))
    }

    #[test]
    fn a_bad_template_names_its_fault() {
        let cases = [
            ("f/[a", "unbalanced"),
            ("f/a]", "unbalanced"),
            ("f/]a[b]", "unbalanced"),
            ("f/[[a]]", "unbalanced"),
            ("f/[]", "empty placeholder"),
            ("[a]/b", "in its root"),
            ("f[a/b]", "in its root"),
            ("f//[a]", "empty level"),
            ("f", "two levels"),
        ];
        for (text, fault) in cases {
            assert!(matches!(Template::new(text), Err(Error::Template(cause)) if cause.contains(fault)), "{text}");
        }
    }

    #[test]
    fn a_value_must_be_there_and_fit_and_is_not_expanded_again() {
        assert_eq!(filled(""), Err(Error::MissingHeader("V".into())));
        assert!(matches!(filled(&"/".repeat(82)), Err(Error::Topic(cause)) if cause.contains("252 bytes")));
        assert_eq!(filled("[V]é%\n\u{85}>").unwrap().as_str(), "f/[V]é%25%0A%C2%85%3E/end");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_subscriber_to_one_value_gets_no_other(wanted in r"[a/*>%2F\x00]{1,3}", sent in r"[a/*>%2F\x00]{1,3}") {
            let pattern = Pattern::new(&format!("f/{}/end", encode_level(&wanted))).unwrap();

            prop_assert!(pattern.matches(&filled(&wanted).unwrap()));
            prop_assert_eq!(pattern.matches(&filled(&sent).unwrap()), wanted == sent);
        }
    }
}
