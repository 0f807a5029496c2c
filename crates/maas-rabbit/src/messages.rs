//! Deleting a queue without losing a message: telling whether it is empty, and moving what it holds.
//!
//! Neither the queue's statistics nor `DELETE ?if-empty` can tell that it is empty: the first are sampled, and the
//! second overlooks unacknowledged messages and is ignored by streams.

use std::time::Duration;

use lapin::message::Delivery;
use lapin::options::{
    BasicAckOptions, BasicGetOptions, BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions,
};
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::types::FieldTable;
use lapin::uri::AMQPUri;
use lapin::{Channel, Confirmation, Connection, ConnectionProperties};
use maas_domain::rabbit::Kind;
use serde::Deserialize;

use crate::client::TIMEOUT;
use crate::{RabbitError, VhostApi};

/// A quorum queue's totals are up to 5 s old.
const QUORUM_TOTALS_AGE: Duration = Duration::from_millis(5500);
const HAND_OVER_BATCH: u32 = 100;

#[derive(Deserialize)]
struct Totals {
    #[serde(rename = "type")]
    queue_type: Option<String>,
    messages_unacknowledged: Option<u64>,
}

impl VhostApi<'_> {
    /// A queue that is not there is empty, and a stream never is.
    pub async fn is_empty(self, queue: &str) -> Result<bool, RabbitError> {
        let totals = || self.about(Kind::Queue, Some(queue)).query("disable_stats=true&enable_queue_totals=true").get();
        let Some(Totals { queue_type, .. }) = totals().await? else { return Ok(true) };
        match queue_type.as_deref() {
            Some("stream") => return Ok(false),
            Some("quorum") if self.ready_messages(queue).await? > 0 => return Ok(false),
            Some("quorum") => tokio::time::sleep(QUORUM_TOTALS_AGE).await,
            _ => {}
        }
        // In this order, a message that a consumer takes in between is still seen.
        Ok(self.ready_messages(queue).await? == 0
            && totals().await?.is_none_or(|totals: Totals| totals.messages_unacknowledged == Some(0)))
    }

    /// Moves the messages that the queue holds now to an exchange, with their routing keys. Each is acknowledged only
    /// once the broker has confirmed that a queue took it, so an interruption can double one but never lose it.
    pub async fn hand_over(self, queue: &str, exchange: &str) -> Result<(), RabbitError> {
        let (connection, channel) = self.connect().await?;
        amqp(channel.confirm_select(ConfirmSelectOptions::default())).await?;
        let mut left = ready_in(&channel, queue).await?;
        while left > 0 {
            let batch = left.min(HAND_OVER_BATCH);
            left = if amqp(move_batch(&channel, queue, exchange, batch)).await? { left - batch } else { 0 };
        }
        amqp(connection.close(REPLY_SUCCESS, "done".into())).await
    }

    async fn ready_messages(self, queue: &str) -> Result<u32, RabbitError> {
        let (connection, channel) = self.connect().await?;
        let count = ready_in(&channel, queue).await?;
        amqp(connection.close(REPLY_SUCCESS, "done".into())).await.map(|()| count)
    }

    async fn connect(self) -> Result<(Connection, Channel), RabbitError> {
        let mut uri: AMQPUri = self.broker.endpoint.amqp_url.parse().map_err(|_| failed("amqpUrl is malformed"))?;
        uri.vhost.clone_from(&self.home.name);
        uri.authority.userinfo.username.clone_from(&self.home.user);
        uri.authority.userinfo.password = self.home.password.expose().to_owned();
        let connection = amqp(Connection::connect_uri(uri, ConnectionProperties::default())).await?;
        let channel = amqp(connection.create_channel()).await?;
        Ok((connection, channel))
    }
}

async fn ready_in(channel: &Channel, queue: &str) -> Result<u32, RabbitError> {
    let passive = QueueDeclareOptions { passive: true, ..QueueDeclareOptions::default() };
    Ok(amqp(channel.queue_declare(queue.into(), passive, FieldTable::default())).await?.message_count())
}

/// Returns whether there were that many, and all were taken.
async fn move_batch(channel: &Channel, queue: &str, exchange: &str, count: u32) -> lapin::Result<bool> {
    let mandatory = BasicPublishOptions { mandatory: true, ..BasicPublishOptions::default() };
    let mut sent = Vec::new();
    for _ in 0..count {
        let Some(message) = channel.basic_get(queue.into(), BasicGetOptions::default()).await? else { break };
        let Delivery { routing_key, data, properties, acker, .. } = message.delivery;
        sent.push((channel.basic_publish(exchange.into(), routing_key, mandatory, &data, properties).await?, acker));
    }
    let (is_full, mut ackers) = (u32::try_from(sent.len()) == Ok(count), Vec::new());
    for (confirm, acker) in sent {
        // A returned message is not matched to its own confirmation, so one spoils the whole batch.
        if !matches!(confirm.await?, Confirmation::Ack(None)) {
            return Ok(false);
        }
        ackers.push(acker);
    }
    for acker in ackers {
        acker.ack(BasicAckOptions::default()).await?;
    }
    Ok(is_full)
}

async fn amqp<T>(call: impl Future<Output = lapin::Result<T>>) -> Result<T, RabbitError> {
    tokio::time::timeout(TIMEOUT, call).await.map_err(|_| failed("timed out"))?.map_err(failed)
}

/// Nothing is lost by such a fault, so it is no unknown outcome.
fn failed(cause: impl std::fmt::Display) -> RabbitError {
    RabbitError::Failed(format!("over AMQP: {cause}"))
}
