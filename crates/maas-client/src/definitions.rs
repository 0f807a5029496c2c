//! What topics are made from, and where they go. [Documents](crate::plan) write these; here they are read and deleted.
//!
//! Each call is about the client's namespace and needs the role `agent`. For designators `manager` will do too.

use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::instances::Broker;
use crate::topics::TopicSettings;
use crate::wire::given;
use crate::{Classifier, Client, Result};

/// Settings that topics share.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Template {
    /// What topics call it.
    pub name: String,
    /// The namespace that owns it.
    pub namespace: String,
    /// What its topics get.
    #[serde(flatten)]
    pub settings: TopicSettings,
}

/// How to make a topic when it is first asked for, or for each tenant.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Definition {
    /// That of its topics. With no tenant, it serves every tenant.
    #[serde(alias = "Classifier")]
    pub classifier: Classifier,
    /// The name on the broker, with placeholders.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The id of the cluster that its topics go to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance: Option<String>,
    /// The template that its topics follow.
    #[serde(alias = "Template", skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// Each side of a blue/green domain gets its own topics.
    #[serde(default)]
    pub versioned: bool,
    /// What its topics get.
    #[serde(flatten)]
    pub settings: TopicSettings,
}

/// A tenant of a namespace.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Tenant {
    /// The `tenantId` of its classifiers.
    pub external_id: String,
    /// The namespace that knows it.
    pub namespace: String,
    /// As the tenant manager sent it.
    #[serde(default)]
    pub tenant_presentation: Value,
}

/// Chooses the instance for each new topic or vhost of a namespace.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Designator {
    /// The namespace that owns it.
    pub namespace: String,
    /// For what no selector matches.
    pub default_instance: Option<String>,
    /// The first that matches wins.
    pub selectors: Vec<Selector>,
}

/// One rule of a designator.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Selector {
    /// What it is for.
    pub classifier_match: ClassifierMatch,
    /// Where that goes.
    pub instance: String,
}

/// Wildcards for the fields of a classifier. One that is `None` matches anything.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClassifierMatch {
    /// For the name.
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// For the namespace.
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// For the tenant.
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub tenant_id: Option<String>,
}

impl Client {
    /// The topic templates.
    pub async fn templates(&self) -> Result<Vec<Template>> {
        self.get("/api/v2/kafka/topic-templates").reply().await
    }

    /// Refused while a topic follows it.
    pub async fn delete_template(&self, name: &str) -> Result<()> {
        self.delete("/api/v2/kafka/topic-template", json!({"name": name})).done().await
    }

    /// The definitions of topics that are made when they are first asked for.
    pub async fn lazy_definitions(&self) -> Result<Vec<Definition>> {
        self.get("/api/v2/kafka/lazy-topics/definitions").reply().await
    }

    /// Its topics stay. It is no error if there is none.
    pub async fn delete_lazy_definition(&self, classifier: &Classifier) -> Result<()> {
        self.delete("/api/v2/kafka/lazy-topic/definition", json!(classifier)).done().await
    }

    /// The definitions of topics that each tenant gets.
    pub async fn tenant_definitions(&self) -> Result<Vec<Definition>> {
        self.get("/api/v2/kafka/tenant-topics").reply().await
    }

    /// Its topics stay.
    pub async fn delete_tenant_definition(&self, classifier: &Classifier) -> Result<()> {
        self.delete("/api/v2/kafka/tenant-topic", json!(classifier)).done().await
    }

    /// The tenants.
    pub async fn tenants(&self) -> Result<Vec<Tenant>> {
        self.get("/api/v2/tenants").reply().await
    }

    /// The designator for that kind of broker, if there is one.
    pub async fn designator(&self, broker: &Broker) -> Result<Option<Designator>> {
        self.get(&broker.path("instance-designator")?).reply_if_found().await
    }

    /// It is no error if there is none.
    pub async fn delete_designator(&self, broker: &Broker) -> Result<()> {
        self.request(Method::DELETE, &broker.path("instance-designator")?).done().await
    }
}
