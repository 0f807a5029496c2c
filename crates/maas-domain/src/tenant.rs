//! Tenants of a namespace, each of which gets a topic for every tenant definition.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tenant {
    pub namespace: String,
    pub id: String,
    /// The tenant manager's own description, kept as it was sent.
    pub presentation: serde_json::Value,
}
