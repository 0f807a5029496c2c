//! How to reach a cluster and log in to it.

use crate::Secret;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Connection {
    /// Each is `host:port`.
    pub bootstrap: Vec<String>,
    pub tls: Option<Tls>,
    pub sasl: Option<Sasl>,
}

/// Certificates and keys are PEM or bare base64 DER, as they were registered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tls {
    /// The only trust root. Without it, the system's roots count.
    pub ca_cert: Option<String>,
    pub identity: Option<Identity>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub cert: String,
    pub key: Secret,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sasl {
    pub mechanism: Mechanism,
    pub username: String,
    pub password: Secret,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    Plain,
    ScramSha512,
}
