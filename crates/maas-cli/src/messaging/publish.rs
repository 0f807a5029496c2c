//! `maas publish`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::os::unix::ffi::OsStringExt;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use maas_messaging::{Destination, Message, Template};
use serde_json::json;

use super::{Transport, failure, leave};
use crate::connection::Connection;
use crate::failure::Failure;
use crate::files::STDIN;
use crate::progress::during;
use crate::term::{self, Output};

#[derive(Args)]
pub struct Publish {
    /// Such as fleet/leeds/van-17; [Name] in it takes the value of that header
    topic: String,
    /// The message [default: standard input]
    #[arg(allow_negative_numbers = true)]
    payload: Option<OsString>,
    /// A header; repeat it for more
    #[arg(short = 'H', long = "header", value_name = "NAME=VALUE", value_parser = header)]
    headers: Vec<(String, String)>,
    /// The affinity key, which chooses a Kafka partition or a direct consumer
    #[arg(long, value_parser = NonEmpty::new())]
    key: Option<String>,
    /// On the direct transport, send to every matching consumer and not to one
    #[arg(long)]
    broadcast: bool,
    #[command(flatten)]
    transport: Transport,
    #[command(flatten)]
    output: Output,
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Publish {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let Self { topic, payload, headers, key, broadcast, transport, output } = self;
        let empty = Message::default().with_key(key.unwrap_or_default());
        let message = headers.into_iter().fold(empty, |message, (name, value)| message.with_header(name, value));
        let topic = Template::new(&topic).and_then(|template| template.topic_of(&message)).map_err(failure)?;
        let payload = payload.filter(|payload| payload != STDIN);
        if payload.is_none() && transport.config.as_ref().is_some_and(|file| file == STDIN) {
            bail!(Failure::usage("standard input cannot hold both the configuration and the payload"));
        }
        let prepared = transport.prepare(connection, [topic.root()].into())?;
        let payload = payload.map_or_else(read_payload, |payload| Ok(payload.into_vec()))?;
        let bytes = payload.len();
        let message = if broadcast { message.broadcast() } else { message }.with_payload(payload);

        let messaging = prepared.start().await?;
        let publishing = async { messaging.publish(topic.clone(), message).await.map_err(failure) };
        let outcome = during("Publishing", publishing).await;
        // The direct transport accepts a message before it has sent it.
        messaging.flush().await;
        leave(&messaging).await;
        outcome?;
        let is_dropped = messaging.counts().get(topic.root()).is_some_and(|counts| counts.dropped > 0);
        ensure!(!is_dropped, "the message did not reach a consumer that had advertised; check its host and port");
        output.show(&json!({"topic": topic.as_str(), "bytes": bytes}), || {
            format!("Published {} to {}.\n", term::count(bytes, "byte"), term::clean(topic.as_str()))
        })
    }
}

/// Byte for byte.
fn read_payload() -> Result<Vec<u8>> {
    if io::stdin().is_terminal() {
        term::say("Type the message, and end it with Ctrl-D.");
    }
    let mut payload = Vec::new();
    let mut limited = io::stdin().take(Message::MAX_PAYLOAD_BYTES as u64 + 1);
    limited.read_to_end(&mut payload).context("cannot read standard input")?;
    ensure!(payload.len() <= Message::MAX_PAYLOAD_BYTES, "standard input is over a message's limit of 1 MiB");
    Ok(payload)
}
