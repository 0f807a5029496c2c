//! A Kafka cluster as an operator registered it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Connection, Identity, Mechanism, Sasl, Tls};
use crate::instance::{BrokerKind, Endpoint, Instance, Instances};
use crate::{Record, Refusal, Registry, Secret};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Protocol {
    Plaintext,
    SaslPlaintext,
    Ssl,
    SaslSsl,
}

/// Kept exactly as registered, since it is handed to applications that way. Empty means absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credential {
    pub kind: String,
    pub username: String,
    /// With its `plain:` prefix.
    pub password: Secret,
    pub client_key: Secret,
    pub client_cert: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credentials {
    pub admin: Option<Vec<Credential>>,
    pub client: Option<Vec<Credential>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KafkaEndpoint {
    pub addresses: BTreeMap<Protocol, Vec<String>>,
    /// Which of the addresses the server itself dials.
    pub protocol: Protocol,
    pub ca_cert: Option<String>,
    pub credentials: Option<Credentials>,
}

impl KafkaEndpoint {
    /// What applications are given.
    pub fn client_credentials(&self) -> &[Credential] {
        self.credentials.as_ref().and_then(|all| all.client.as_deref()).unwrap_or_default()
    }

    pub fn admin_connection(&self) -> Result<Connection, Refusal> {
        self.connection(self.credentials.as_ref().and_then(|all| all.admin.as_deref()?.first()))
    }

    /// As the first client credential would connect, if there is one.
    pub fn client_connection(&self) -> Result<Option<Connection>, Refusal> {
        self.client_credentials().first().map(|credential| self.connection(Some(credential))).transpose()
    }

    /// The protocol decides on TLS, and the credential's type on SASL.
    fn connection(&self, credential: Option<&Credential>) -> Result<Connection, Refusal> {
        let bootstrap = self.addresses.get(&self.protocol).filter(|addresses| !addresses.is_empty());
        let bootstrap = bootstrap.cloned().ok_or_else(|| {
            Refusal::Invalid("addresses has no host:port under the maasProtocol, which is PLAINTEXT by default".into())
        })?;
        let (identity, sasl) = credential.map(Credential::login).transpose()?.unwrap_or_default();
        let encrypted = matches!(self.protocol, Protocol::Ssl | Protocol::SaslSsl);
        Ok(Connection { bootstrap, tls: encrypted.then(|| Tls { ca_cert: self.ca_cert.clone(), identity }), sasl })
    }
}

impl Credential {
    fn login(&self) -> Result<(Option<Identity>, Option<Sasl>), Refusal> {
        let (certified, mechanism) = match self.kind.as_str() {
            "plain" => (false, Some(Mechanism::Plain)),
            "SCRAM" => (false, Some(Mechanism::ScramSha512)),
            "sslCert" => (true, None),
            "sslCert+plain" => (true, Some(Mechanism::Plain)),
            "sslCert+SCRAM" => (true, Some(Mechanism::ScramSha512)),
            other => {
                return Err(Refusal::Invalid(format!(
                    "'{other}' is not a credential type; use plain, SCRAM, sslCert, sslCert+plain or sslCert+SCRAM"
                )));
            }
        };
        let identity = certified.then(|| Identity { cert: self.client_cert.clone(), key: self.client_key.clone() });
        let sasl = mechanism.map(|mechanism| match self.password.expose().strip_prefix("plain:") {
            Some(password) => Ok(Sasl { mechanism, username: self.username.clone(), password: Secret::new(password) }),
            None => Err(Refusal::Invalid(format!("the password of '{}' must begin with 'plain:'", self.username))),
        });
        Ok((identity, sasl.transpose()?))
    }
}

impl Endpoint for KafkaEndpoint {
    const KIND: BrokerKind = BrokerKind::Kafka;

    fn instances(registry: &Registry) -> &Instances<Self> {
        &registry.kafka_instances
    }

    fn record(instance: Instance<Self>) -> Record {
        Record::KafkaInstance(Arc::new(instance))
    }

    fn duplicates(&self, other: &Self) -> bool {
        self.addresses == other.addresses
    }

    fn is_at_address_of(&self, other: &Self) -> bool {
        self.addresses.get(&self.protocol) == other.addresses.get(&other.protocol)
    }

    fn unknown_on_update(message: String) -> Refusal {
        Refusal::NotFound(message)
    }
}
