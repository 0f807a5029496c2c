use std::fmt::{self, Display};
use std::sync::Arc;

use bytes::Bytes;

use crate::error::quoted;
use crate::{Error, Result, Topic};

/// With the transports' own, these fit the bus's metadata, which has the least room.
const MOST_HEADERS: usize = 60;
const MOST_HEADER_BYTES: usize = 15_000;
const MOST_NAME_BYTES: usize = 255;
const MOST_KEY_BYTES: usize = 1_000;
const RESERVED_PREFIX: &str = "maas-";

/// A payload, headers, and perhaps an affinity key. It is cheap to clone.
///
/// Limits are checked when it is published: a payload of 1 MiB, a key of 1,000 bytes, and 60 headers of 15,000 bytes in
/// all. A header's name has 1 to 255 bytes and does not begin with `maas-`. Keys and headers hold no NUL.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Message {
    payload: Bytes,
    /// Sorted by name, so that equal messages are equal whichever transport carried them.
    headers: Option<Arc<Vec<(String, String)>>>,
    key: Option<Arc<str>>,
    broadcast: bool,
}

/// A message with its topic, as a transport carries it and a handler gets it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Envelope {
    /// What it was published to.
    pub topic: Topic,
    /// What was published.
    pub message: Message,
}

impl Envelope {
    /// For transports, and for testing a handler.
    pub fn new(topic: Topic, message: Message) -> Self {
        Self { topic, message }
    }
}

impl Message {
    /// A transport may take less.
    pub const MAX_PAYLOAD_BYTES: usize = 1 << 20;

    /// With no header and no key.
    pub fn new(payload: impl Into<Bytes>) -> Self {
        Self { payload: payload.into(), headers: None, key: None, broadcast: false }
    }

    /// Replaces the payload, and keeps the rest.
    #[must_use]
    pub fn with_payload(self, payload: impl Into<Bytes>) -> Self {
        Self { payload: payload.into(), ..self }
    }

    /// Sets a header. Names are case-sensitive, and numbers and booleans become their plain text.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Display) -> Self {
        let (headers, name) = (Arc::make_mut(self.headers.get_or_insert_default()), name.into());
        match headers.binary_search_by(|(held, _)| held.cmp(&name)) {
            Ok(place) => headers[place].1 = value.to_string(),
            Err(place) => headers.insert(place, (name, value.to_string())),
        }
        self
    }

    /// Sets the affinity key, which chooses a Kafka partition or a direct consumer. An empty one is none.
    #[must_use]
    pub fn with_key(self, key: impl AsRef<str>) -> Self {
        Self { key: Some(key.as_ref()).filter(|key| !key.is_empty()).map(Arc::from), ..self }
    }

    /// On the direct transport, sends it to every matching consumer and not to one. The others ignore this.
    #[must_use]
    pub fn broadcast(self) -> Self {
        Self { broadcast: true, ..self }
    }

    /// The bytes.
    pub fn payload(&self) -> &Bytes {
        &self.payload
    }

    /// The payload, if it is UTF-8.
    pub fn text(&self) -> Option<&str> {
        str::from_utf8(&self.payload).ok()
    }

    /// The value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers().find(|(held, _)| *held == name).map(|(_, value)| value)
    }

    /// Names and values, in order of name.
    pub fn headers(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        let headers = self.headers.as_deref().map_or(&[][..], Vec::as_slice);
        headers.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The affinity key.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// Whether it is marked for [broadcast](Self::broadcast). A message that was received is not.
    pub fn is_broadcast(&self) -> bool {
        self.broadcast
    }

    #[cfg(feature = "in-process")]
    pub(crate) fn without_broadcast(self) -> Self {
        Self { broadcast: false, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let refuse = |problem: String| Err(Error::Message(problem));
        if self.payload.len() > Self::MAX_PAYLOAD_BYTES {
            return refuse(format!("the payload has {} bytes; keep it within 1 MiB", self.payload.len()));
        }
        if self.key().is_some_and(|key| key.len() > MOST_KEY_BYTES || key.contains('\0')) {
            return refuse(format!("the affinity key must be at most {MOST_KEY_BYTES} bytes, without NUL"));
        }
        let mut bytes = 0;
        for (name, value) in self.headers() {
            if !(1..=MOST_NAME_BYTES).contains(&name.len()) || name.starts_with(RESERVED_PREFIX) {
                let rule = format!("1 to {MOST_NAME_BYTES} bytes that does not begin with {RESERVED_PREFIX}");
                return refuse(format!("the header {} needs a name of {rule}", quoted(name)));
            }
            if name.contains('\0') || value.contains('\0') {
                return refuse(format!("the header {} holds a NUL; put binary data in the payload", quoted(name)));
            }
            bytes += name.len() + value.len();
        }
        if self.headers().len() > MOST_HEADERS || bytes > MOST_HEADER_BYTES {
            return refuse(format!(
                "a message may have {MOST_HEADERS} headers of {MOST_HEADER_BYTES} bytes in all; move the rest into the payload"
            ));
        }
        Ok(())
    }
}

/// Without the payload and the headers' values, which may be secret.
impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> = self.headers().map(|(name, _)| name).collect();
        f.debug_struct("Message")
            .field("bytes", &self.payload.len())
            .field("headers", &names)
            .field("key", &self.key)
            .finish()
    }
}
