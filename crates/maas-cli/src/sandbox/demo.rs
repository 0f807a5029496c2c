//! The calls that an operator, a deployer and a microservice make, in that order.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::folder::Part;
use super::installation::{Account, Installation, NAMESPACE};

pub const MICROSERVICE: &str = "demo-app";
const CONFIGURATION: &str = include_str!("../../../../config/maas-configuration.yaml");

#[derive(Deserialize)]
pub struct Topic {
    pub name: String,
    pub addresses: HashMap<String, Vec<String>>,
}

#[derive(Deserialize)]
pub struct Vhost {
    pub cnn: String,
    pub username: String,
    pub password: String,
}

/// The reply to a configuration, which echoes each document with its variables replaced.
#[derive(Deserialize)]
pub struct Declared(Vec<Value>);

impl Declared {
    fn classifier(&self, kind: &str) -> Result<&Value> {
        let document = self.0.iter().map(|entry| &entry["request"]).find(|document| document["kind"] == kind);
        Ok(&document.with_context(|| format!("the sample configuration declares no {kind}"))?["spec"]["classifier"])
    }
}

pub struct Demo<'a> {
    installation: &'a Installation,
    http: Client,
}

impl<'a> Demo<'a> {
    pub fn new(installation: &'a Installation) -> Result<Self> {
        // Plain HTTP on loopback needs neither a proxy nor the system's certificates.
        let http = Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(90)).build()?;
        Ok(Self { installation, http })
    }

    pub async fn create_agent_account(&self) -> Result<()> {
        let Account { username, password, .. } = &self.installation.agent_account;
        let account = json!({"username": username, "password": password, "namespace": NAMESPACE, "roles": ["agent"]});
        let request = self.to_server("/api/v2/auth/account/client", &self.installation.manager).json(&account);
        self.send(request).await.map(|IgnoredAny| ())
    }

    pub async fn apply_configuration(&self) -> Result<Declared> {
        self.send(self.to_server("/api/v1/config", &self.installation.deployer).body(CONFIGURATION)).await
    }

    pub async fn topic(&self, declared: &Declared) -> Result<Topic> {
        self.ask_agent("/api/v2/kafka/topic/get-by-classifier", declared.classifier("topic")?).await
    }

    pub async fn vhost(&self, declared: &Declared) -> Result<Vhost> {
        #[derive(Deserialize)]
        struct Reply {
            vhost: Vhost,
        }
        let reply = self.ask_agent("/api/v2/rabbit/vhost/get-by-classifier", declared.classifier("vhost")?).await;
        reply.map(|Reply { vhost }| vhost)
    }

    fn to_server(&self, path: &str, account: &Account) -> RequestBuilder {
        let request = self.http.post(self.installation.url(Part::Server) + path);
        request.basic_auth(account.username, Some(&account.password)).header("X-Origin-Namespace", NAMESPACE)
    }

    async fn ask_agent<T: DeserializeOwned>(&self, path: &str, classifier: &Value) -> Result<T> {
        let token = self.installation.issuer.token(NAMESPACE, MICROSERVICE, Duration::from_secs(300))?;
        self.send(self.http.post(self.installation.url(Part::Agent) + path).bearer_auth(token).json(classifier)).await
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let reply = request.send().await?;
        let (url, status) = (reply.url().clone(), reply.status());
        if !status.is_success() {
            let log = self.installation.folder.daemon(Part::Server).log();
            let causes = causes(&reply.json().await.unwrap_or_default()).join("; ");
            bail!("{url} answered {status}: {causes} (the server's log is {})", log.display());
        }
        reply.json().await.with_context(|| format!("cannot read the reply of {url}"))
    }
}

/// Only the texts of errors: the reply to a configuration that failed in part also holds passwords.
fn causes(reply: &Value) -> Vec<String> {
    match reply {
        Value::String(text) => vec![text.clone()],
        Value::Array(entries) => entries.iter().flat_map(|entry| causes(&entry["result"]["error"])).collect(),
        Value::Object(fields) => {
            ["message", "reason", "error"].iter().find_map(|key| fields.get(*key)).map(causes).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_configuration_that_failed_in_part_shows_no_password() {
        let reply = json!([
            {"result": {"status": "ok", "data": {"vhost": {"password": "plain:secret"}}}},
            {"result": {"status": "error", "error": "no Kafka is registered"}},
        ]);
        assert_eq!(causes(&reply), ["no Kafka is registered"]);
    }
}
