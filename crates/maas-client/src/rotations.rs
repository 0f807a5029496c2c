//! Replacing a namespace's broker users while the old ones still work. The calls need the role `agent` or `manager`.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::instances::Broker;
use crate::request::segment;
use crate::wire::or_default;
use crate::{Client, Result};

const ROTATIONS: &str = "/api/ops/v1/rotations";

/// A rotation that is under way.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rotation {
    /// Whose users it replaces.
    pub namespace: String,
    /// When it began.
    pub started_at: DateTime<Utc>,
    /// Who began it.
    pub started_by: String,
    /// When the old users are removed. `None` until all new ones are in service.
    pub deadline: Option<DateTime<Utc>>,
    /// The old users.
    #[serde(default, deserialize_with = "or_default")]
    pub users: Vec<OldUser>,
    /// Those to RabbitMQ that still use an old user. Kafka and the bus cannot list their connections.
    #[serde(default, deserialize_with = "or_default")]
    pub connections: Vec<OldConnection>,
    /// Such as a broker that did not answer, whose connections are then missing.
    #[serde(default, deserialize_with = "or_default")]
    pub problems: Vec<String>,
}

/// A broker's user that is being replaced.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct OldUser {
    /// Kafka, RabbitMQ or a bus.
    pub broker: Broker,
    /// The id of that broker.
    pub instance: String,
    /// The vhost that it opens, on RabbitMQ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Option<String>,
    /// The channel that it opens, on a bus.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<String>,
    /// Its name.
    pub user: String,
}

/// A connection that will be closed at the deadline.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct OldConnection {
    /// The id of its broker.
    pub instance: String,
    /// The vhost that it has open.
    pub vhost: String,
    /// The old user.
    pub user: String,
    /// As RabbitMQ names it, by the addresses of its two ends.
    pub name: String,
}

impl Client {
    /// Returns once look-ups give the new users. The old ones work for `grace`, which is rounded up to whole seconds.
    pub async fn start_rotation(&self, namespace: &str, grace: Duration) -> Result<Rotation> {
        // The server would take an empty name for the caller's own namespace.
        segment(namespace)?;
        let seconds = grace.as_secs().saturating_add((grace.subsec_nanos() > 0).into());
        self.post(ROTATIONS, json!({"namespace": namespace, "grace": format!("{seconds}s")})).reply().await
    }

    /// That of one namespace, or all that the caller may see. A finished one is not listed.
    pub async fn rotations(&self, namespace: Option<&str>) -> Result<Vec<Rotation>> {
        self.get(ROTATIONS).query("namespace", namespace).items(usize::MAX).await
    }

    /// Removes the old users now, and closes their RabbitMQ connections.
    pub async fn end_grace(&self, namespace: &str) -> Result<()> {
        self.request(Method::DELETE, &format!("{ROTATIONS}/{}", segment(namespace)?)).done().await
    }
}
