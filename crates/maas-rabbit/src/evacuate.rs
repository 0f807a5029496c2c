//! Emptying and deleting a queue that is in use.

use std::collections::BTreeSet;
use std::time::Duration;

use maas_domain::rabbit::Kind;
use serde_json::Value;
use tokio::time::sleep;

use crate::{RabbitError, VhostApi};

const ROUNDS: usize = 40;
/// Also lets a message arrive that was routed just before its binding went.
const ROUND_PAUSE: Duration = Duration::from_millis(500);
/// Until then only the queue's consumers are disconnected.
const ROUNDS_FOR_CONSUMERS: usize = 4;

impl VhostApi<'_> {
    /// Moves all that an unbound queue holds to an exchange, and deletes it. Its consumers are disconnected, which gives
    /// back what they have not acknowledged.
    pub async fn evacuate(self, queue: &str, exchange: &str) -> Result<(), RabbitError> {
        for round in 0..ROUNDS {
            sleep(ROUND_PAUSE).await;
            if self.get(Kind::Queue, queue).await?.is_none() {
                return Ok(());
            }
            self.hand_over(queue, exchange).await?;
            // A consumer could take a message in the last moment. Only one that reconnects at once each time is risked.
            let spares_consumers = round < ROUNDS / 2;
            if !self.has_unacknowledged(queue).await?
                && self.drain_and_delete(queue, exchange, spares_consumers).await?
            {
                return Ok(());
            }
            self.disconnect_holders(queue, round >= ROUNDS_FOR_CONSUMERS).await?;
        }
        Err(RabbitError::Failed(format!(
            "queue '{queue}' does not become empty; stop its consumers, and those who publish to it by name"
        )))
    }

    /// The broker does not say which queue a message came from that was fetched with `basic.get`. So in the end it is
    /// every channel that holds any and consumes nothing.
    async fn disconnect_holders(self, queue: &str, includes_fetchers: bool) -> Result<(), RabbitError> {
        let (broker, vhost) = (self.broker, self.home.name.as_str());
        let consumers: Vec<Value> = broker.as_admin(&["consumers", vhost]).get().await?.unwrap_or_default();
        let consuming = consumers.iter().filter(|consumer| consumer["queue"]["name"] == queue);
        let mut names: BTreeSet<_> = consuming.map(|it| it["channel_details"]["connection_name"].as_str()).collect();
        let mut channels: Vec<Value> = Vec::new();
        if includes_fetchers {
            channels = broker.as_admin(&["vhosts", vhost, "channels"]).get().await?.unwrap_or_default();
        }
        let fetching =
            channels.iter().filter(|it| it["consumer_count"] == 0 && it["messages_unacknowledged"].as_u64() > Some(0));
        names.extend(fetching.map(|channel| channel["connection_details"]["name"].as_str()));
        for name in names.into_iter().flatten() {
            broker.as_admin(&["connections", name]).delete().await?;
        }
        Ok(())
    }
}
