use std::fmt;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer};

/// What marks a password on the wire as not encrypted.
const PLAIN: &str = "plain:";

/// A password, key or token. It cannot be displayed or serialized, `Debug` hides it, and it is wiped when dropped.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub struct Secret(SecretString);

impl Secret {
    /// The text itself.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    pub(crate) fn marked(&self) -> String {
        [PLAIN, self.expose()].concat()
    }

    pub(crate) fn unmarked<'de, D: Deserializer<'de>, T: From<Self>>(deserializer: D) -> Result<T, D::Error> {
        let sent = Self::deserialize(deserializer)?;
        Ok(Self::from(sent.expose().strip_prefix(PLAIN).unwrap_or(sent.expose())).into())
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}
