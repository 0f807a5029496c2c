//! A RabbitMQ broker as an operator registered it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::instance::{BrokerKind, Endpoint, Instance, Instances};
use crate::{Record, Refusal, Registry, Secret};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RabbitEndpoint {
    /// The management API, ending in `/api`.
    pub api_url: String,
    pub amqp_url: String,
    pub user: String,
    pub password: Secret,
}

impl RabbitEndpoint {
    pub fn new(api_url: &str, amqp_url: &str, user: String, password: Secret) -> Result<Self, Refusal> {
        let mut api_url = base_url("apiUrl", api_url, "http")?;
        if !api_url.split_once("://").is_some_and(|(_, rest)| rest.ends_with("/api")) {
            api_url.push_str("/api");
        }
        Ok(Self { api_url, amqp_url: base_url("amqpUrl", amqp_url, "amqp")?, user, password })
    }
}

fn base_url(field: &str, url: &str, scheme: &str) -> Result<String, Refusal> {
    let url = url.trim_end_matches('/');
    match url.strip_prefix(scheme).and_then(|rest| rest.strip_prefix("://").or(rest.strip_prefix("s://"))) {
        // Both URLs are handed to every application.
        Some(rest) if rest.contains('@') => {
            Err(Refusal::Invalid(format!("{field} must not hold credentials; give them in user and password")))
        }
        Some(_) => Ok(url.to_owned()),
        None => Err(Refusal::Invalid(format!("{field} must be a URL that begins with {scheme}:// or {scheme}s://"))),
    }
}

impl Endpoint for RabbitEndpoint {
    const KIND: BrokerKind = BrokerKind::Rabbit;

    fn instances(registry: &Registry) -> &Instances<Self> {
        &registry.rabbit_instances
    }

    fn record(instance: Instance<Self>) -> Record {
        Record::RabbitInstance(Arc::new(instance))
    }

    fn duplicates(&self, _: &Self) -> bool {
        false
    }

    fn is_at_address_of(&self, other: &Self) -> bool {
        self.api_url == other.api_url
    }

    fn unknown_on_update(message: String) -> Refusal {
        Refusal::Invalid(message)
    }
}
