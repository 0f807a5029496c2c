//! How `maas subscribe` shows a message.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use maas_messaging::Envelope;
use serde::Serialize;

use crate::term::{CYAN, DIM, Output, clean, paint};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Received<'a> {
    topic: &'a str,
    key: Option<&'a str>,
    headers: BTreeMap<&'a str, &'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload_base64: Option<String>,
}

/// False if the reader has left.
pub fn show(output: Output, envelope: &Envelope) -> Result<bool> {
    let Envelope { topic, message, .. } = envelope;
    let received = Received {
        topic: topic.as_str(),
        key: message.key(),
        headers: message.headers().collect(),
        payload: message.text(),
        payload_base64: message.text().is_none().then(|| BASE64_STANDARD.encode(message.payload())),
    };
    output.show_next(&received, || line(envelope))
}

fn line(Envelope { topic, message, .. }: &Envelope) -> String {
    let key = message.key().map(|key| format!("key {key}"));
    let notes: Vec<String> =
        key.into_iter().chain(message.headers().map(|(name, value)| format!("{name}={value}"))).collect();
    let notes = if notes.is_empty() { String::new() } else { paint(DIM, &format!(" ({})", notes.join(", "))) };
    let payload = message.text().map_or_else(|| message.payload().escape_ascii().to_string(), clean);
    format!("{}{notes} {payload}\n", paint(CYAN, topic.as_str()))
}
