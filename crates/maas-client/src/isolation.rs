//! Giving each namespace a Kafka user of its own. The call needs the role `manager`.

use serde_json::{Map, Value, json};

use crate::instances::Broker;
use crate::{Client, Error, Result};

/// Whose credentials a Kafka instance hands to applications.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Isolation {
    /// The same to all: those that it was registered with.
    None,
    /// To each namespace a user of its own, which may use only the topics within its reach.
    Namespace {
        /// What consumer groups and transactional ids must begin with; empty allows any. Without it, the stored one
        /// stays, which at first is `{{namespace}}.`.
        group_prefix: Option<String>,
    },
}

impl Isolation {
    pub(crate) fn write_into(&self, body: &mut Map<String, Value>) {
        let (word, prefix) = match self {
            Self::None => ("none", None),
            Self::Namespace { group_prefix } => ("namespace", group_prefix.as_ref()),
        };
        body.insert("isolation".into(), json!(word));
        body.remove("groupPrefix");
        body.extend(prefix.map(|prefix| ("groupPrefix".into(), json!(prefix))));
    }
}

impl Client {
    /// Switches a Kafka instance over or back. It reads the instance and sends it back, so the rest stays as it was read.
    pub async fn set_isolation(&self, id: &str, isolation: &Isolation) -> Result<()> {
        let all: Option<Vec<Map<String, Value>>> = self.get(&Broker::Kafka.path("instances")?).reply().await?;
        let found = all.into_iter().flatten().find(|body| body.get("id").is_some_and(|own| own == id));
        let mut body = found.ok_or_else(|| Error::Input(format!("there is no Kafka instance '{id}'")))?;
        isolation.write_into(&mut body);
        self.put(&Broker::Kafka.path("instance")?, body.into()).done().await
    }
}
