use std::fmt::{self, Write};
use std::str::FromStr;
use std::sync::Arc;

use crate::error::quoted;
use crate::pattern::first_level;
use crate::{Error, Result};

/// Two or more non-empty levels joined by `/`, such as `fleet/leeds/van-17`. It is cheap to clone.
///
/// `*`, `>` and brackets are ordinary characters here.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Topic {
    text: Arc<str>,
    root_bytes: usize,
}

impl Topic {
    /// Of UTF-8, for topics, patterns and templates.
    pub const MAX_BYTES: usize = 250;

    /// Checks the text.
    pub fn new(text: &str) -> Result<Self> {
        match problem(text) {
            Some(problem) => Err(Error::Topic(format!("the topic {} {problem}", quoted(text)))),
            None => Ok(Self { text: text.into(), root_bytes: first_level(text).0.len() }),
        }
    }

    /// The whole topic.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The first level.
    pub fn root(&self) -> &str {
        &self.text[..self.root_bytes]
    }

    /// All levels, the root included.
    pub fn levels(&self) -> impl Iterator<Item = &str> {
        self.text.split('/')
    }
}

/// The rules that topics, patterns and templates share.
pub(crate) fn problem(text: &str) -> Option<String> {
    // Every message passes here, and on short texts these beat the searches of `str`.
    let bytes = text.as_bytes();
    let has = |wanted| bytes.iter().fold(false, |found, byte| found | (*byte == wanted));
    let is_doubled = || bytes.iter().zip(&bytes[1..]).fold(false, |found, pair| found | (pair == (&b'/', &b'/')));
    Some(if text.len() > Topic::MAX_BYTES {
        format!("has {} bytes; shorten it to {}", text.len(), Topic::MAX_BYTES)
    } else if has(0) {
        "holds a NUL; remove it".into()
    } else if !has(b'/') {
        "needs at least two levels, as in fleet/departed".into()
    } else if text.starts_with('/') || text.ends_with('/') || is_doubled() {
        "has an empty level; remove the / at its start or end, or the doubled one".into()
    } else {
        return None;
    })
}

impl FromStr for Topic {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(text)
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

/// Encodes data as a [`Template`](crate::Template) does, so that it adds no level or wildcard to a topic or pattern.
///
/// ```
/// assert_eq!(maas_messaging::encode_level("a/b*"), "a%2Fb%2A");
/// ```
pub fn encode_level(value: &str) -> String {
    percent_encoded(value, |c| matches!(c, '/' | '*' | '>') || c.is_control())
}

/// `%` is always encoded, so no two texts give the same result.
pub(crate) fn percent_encoded(text: &str, is_special: impl Fn(char) -> bool) -> String {
    let mut encoded = String::with_capacity(text.len());
    for c in text.chars() {
        if c == '%' || is_special(c) {
            c.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| _ = write!(encoded, "%{byte:02X}"));
        } else {
            encoded.push(c);
        }
    }
    encoded
}
