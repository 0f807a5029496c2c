//! How messages flow through a registered broker. The call needs the role `agent` or `manager`.

use crate::{Client, Result};

/// Picks one Kafka instance or one vhost. What leaves no doubt may be left out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TopologyQuery {
    /// The id of the broker.
    pub instance: Option<String>,
    /// Only this one's topics or vhosts.
    pub namespace: Option<String>,
    /// Its name on the broker.
    pub vhost: Option<String>,
    /// `json` (the default), `asyncapi`, `asyncapi-yaml`, `mermaid` or `dot`.
    pub format: Option<String>,
}

impl Client {
    /// The server scans the broker now.
    pub async fn topology(&self, query: &TopologyQuery) -> Result<String> {
        let request = self.get("/api/ops/v1/topology").query("instance", query.instance.as_deref());
        let request = request.query("namespace", query.namespace.as_deref()).query("vhost", query.vhost.as_deref());
        request.query("format", query.format.as_deref()).text().await
    }
}
