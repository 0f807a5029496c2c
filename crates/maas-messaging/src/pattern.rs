use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::error::quoted;
use crate::{Error, Result, Topic, topic};

/// A topic with wildcards.
///
/// | Level | Matches |
/// |---|---|
/// | `*` | Any one level |
/// | `van*` | One level that begins with `van` |
/// | `>`, as the last | One or more levels |
///
/// Anywhere else `*` and `>` are ordinary characters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(Arc<str>);

/// One level of a [`Pattern`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level<'a> {
    /// Only this text.
    Exact(&'a str),
    /// One level that begins so. For `*` the text is empty.
    Prefix(&'a str),
    /// One or more levels.
    Rest,
}

impl Level<'_> {
    fn admits(self, level: &str) -> bool {
        match self {
            Self::Exact(text) => level == text,
            Self::Prefix(prefix) => level.starts_with(prefix),
            Self::Rest => true,
        }
    }
}

impl Pattern {
    /// Checks the text as for a topic, except that `>` may stand alone.
    pub fn new(text: &str) -> Result<Self> {
        match topic::problem(text).filter(|_| text != ">") {
            Some(problem) => Err(Error::Subscription(format!("the pattern {} {problem}", quoted(text)))),
            None => Ok(Self(text.into())),
        }
    }

    /// The whole pattern.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// All levels, the root included.
    pub fn levels(&self) -> impl Iterator<Item = Level<'_>> {
        std::iter::successors(next_level(&self.0), |(_, after)| next_level(after)).map(|(level, _)| level)
    }

    /// For many patterns at once there is [`Matcher`](crate::Matcher).
    pub fn matches(&self, topic: &Topic) -> bool {
        tail_matches(&self.0, Some(topic.as_str()))
    }

    pub(crate) fn covers_root(&self, root: &str) -> bool {
        self.levels().next().is_some_and(|first| first.admits(root))
    }

    /// Whether some root context, bound or not, is covered by both.
    pub(crate) fn shares_a_root_with(&self, other: &Self) -> bool {
        let shortest_root = |pattern| match Self::levels(pattern).next() {
            Some(Level::Exact(text) | Level::Prefix(text)) => text,
            _ => "",
        };
        self.covers_root(shortest_root(other)) || other.covers_root(shortest_root(self))
    }
}

/// The first level of a pattern's tail, and the tail after it. An empty tail has none.
pub(crate) fn next_level(tail: &str) -> Option<(Level<'_>, &str)> {
    let (text, after) = first_level(tail);
    let level = match text.strip_suffix('*') {
        Some(prefix) => Level::Prefix(prefix),
        None if text.is_empty() => return None,
        None if text == ">" && after.is_none() => Level::Rest,
        None => Level::Exact(text),
    };
    Some((level, after.unwrap_or_default()))
}

/// Whether the last levels of a pattern match the last `levels` of a topic.
pub(crate) fn tail_matches(mut tail: &str, mut levels: Option<&str>) -> bool {
    while let Some((wanted, rest)) = next_level(tail) {
        match levels.map(first_level) {
            Some(_) if wanted == Level::Rest => return true,
            Some((level, after)) if wanted.admits(level) => (tail, levels) = (rest, after),
            _ => return false,
        }
    }
    levels.is_none()
}

/// The first level, and the others if there are any. On text this short it is much faster than `split`.
pub(crate) fn first_level(text: &str) -> (&str, Option<&str>) {
    match text.bytes().position(|byte| byte == b'/') {
        Some(at) => (&text[..at], Some(&text[at + 1..])),
        None => (text, None),
    }
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(text)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
