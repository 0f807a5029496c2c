//! One message as bytes, for the transports that have no format of their own. Numbers are big-endian.
//!
//! ```text
//! topic: u8 + text | key: u16 + text | headers: u8 | (name: u8 + text | value: u16 + text)… | payload: u32 + bytes
//! ```

use bytes::{BufMut, Bytes};

use crate::{Envelope, Message, Topic};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a message is cut short or malformed")]
pub struct Malformed;

/// The limits on topics and messages make every length fit.
pub fn write(envelope: &Envelope, out: &mut Vec<u8>) {
    let (topic, message) = (envelope.topic.as_str(), &envelope.message);
    let key = message.key().unwrap_or_default();
    out.put_u8(topic.len() as u8);
    out.extend_from_slice(topic.as_bytes());
    out.put_u16(key.len() as u16);
    out.extend_from_slice(key.as_bytes());
    out.put_u8(message.headers().len() as u8);
    for (name, value) in message.headers() {
        out.put_u8(name.len() as u8);
        out.extend_from_slice(name.as_bytes());
        out.put_u16(value.len() as u16);
        out.extend_from_slice(value.as_bytes());
    }
    out.put_u32(message.payload().len() as u32);
    out.extend_from_slice(message.payload());
}

/// Reads records that follow one another. Payloads share `bytes`.
pub struct Reader<'a> {
    bytes: &'a Bytes,
    rest: &'a [u8],
    /// Neighbours often share a topic, which then is checked and stored once.
    last_topic: Option<Topic>,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a Bytes) -> Self {
        Self { bytes, rest: bytes, last_topic: None }
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    /// It refuses whatever could not have been published.
    pub fn read(&mut self) -> Result<Envelope, Malformed> {
        let name = self.counted::<1>()?;
        let topic = match &self.last_topic {
            Some(last) if last.as_str().as_bytes() == name => last.clone(),
            _ => self.last_topic.insert(Topic::new(text(name)?).map_err(|_| Malformed)?).clone(),
        };
        let key = self.counted::<2>()?;
        let mut message = Message::default();
        if !key.is_empty() {
            message = message.with_key(text(key)?);
        }
        for _ in 0..self.number::<1>()? {
            message = message.with_header(text(self.counted::<1>()?)?, text(self.counted::<2>()?)?);
        }
        let message = message.with_payload(self.bytes.slice_ref(self.counted::<4>()?));
        message.check().map_err(|_| Malformed)?;
        Ok(Envelope::new(topic, message))
    }

    fn number<const BYTES: usize>(&mut self) -> Result<usize, Malformed> {
        let (digits, rest) = self.rest.split_first_chunk::<BYTES>().ok_or(Malformed)?;
        self.rest = rest;
        Ok(digits.iter().fold(0, |number, digit| number << 8 | usize::from(*digit)))
    }

    fn counted<const BYTES: usize>(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.number::<BYTES>()?;
        self.rest.split_off(..length).ok_or(Malformed)
    }
}

fn text(bytes: &[u8]) -> Result<&str, Malformed> {
    str::from_utf8(bytes).map_err(|_| Malformed)
}
