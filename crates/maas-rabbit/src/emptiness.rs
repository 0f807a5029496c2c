//! Whether a queue can be deleted without losing a message.
//!
//! Neither the queue's statistics nor `DELETE ?if-empty` can tell: the first are sampled, and the second overlooks
//! unacknowledged messages and is ignored by streams.

use std::time::Duration;

use lapin::options::QueueDeclareOptions;
use lapin::types::FieldTable;
use lapin::uri::AMQPUri;
use lapin::{Connection, ConnectionProperties};
use maas_domain::rabbit::Kind;
use serde::Deserialize;

use crate::client::TIMEOUT;
use crate::{RabbitError, VhostApi};

/// A quorum queue's totals are up to 5 s old.
const QUORUM_TOTALS_AGE: Duration = Duration::from_millis(5500);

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

    async fn ready_messages(self, queue: &str) -> Result<u32, RabbitError> {
        // Nothing was changed, so a fault here is no unknown outcome.
        let failed = |cause: String| RabbitError::Failed(format!("counting messages over AMQP: {cause}"));
        let mut uri: AMQPUri = self.broker.endpoint.amqp_url.parse().map_err(|_| failed("bad amqpUrl".into()))?;
        uri.vhost.clone_from(&self.home.name);
        uri.authority.userinfo.username.clone_from(&self.home.user);
        uri.authority.userinfo.password = self.home.password.expose().to_owned();
        let count = async {
            let connection = Connection::connect_uri(uri, ConnectionProperties::default()).await?;
            let passive = QueueDeclareOptions { passive: true, ..QueueDeclareOptions::default() };
            let channel = connection.create_channel().await?;
            let found = channel.queue_declare(queue.into(), passive, FieldTable::default()).await?;
            connection.close(200, "done".into()).await?;
            Ok::<_, lapin::Error>(found.message_count())
        };
        let count = tokio::time::timeout(TIMEOUT, count).await.map_err(|_| failed("timed out".into()))?;
        count.map_err(|error| failed(error.to_string()))
    }
}
