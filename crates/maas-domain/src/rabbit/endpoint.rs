//! A RabbitMQ broker as an operator registered it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::instance::{BrokerKind, Endpoint, Instance, Instances, base_url};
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
        let mut api_url = base_url("apiUrl", api_url, "http", "user and password")?;
        if !api_url.split_once("://").is_some_and(|(_, rest)| rest.ends_with("/api")) {
            api_url.push_str("/api");
        }
        Ok(Self { api_url, amqp_url: base_url("amqpUrl", amqp_url, "amqp", "user and password")?, user, password })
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
