//! Classifiers on the wire.

use maas_domain::{Classifier, ClassifierPattern, Refusal};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The name by which an application asks for a topic or vhost. `name` and `namespace` are required, except in a search.
#[derive(Clone, Debug, Default, Deserialize, Serialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClassifierBody {
    pub name: String,
    pub namespace: String,
    pub tenant_id: String,
}

impl ClassifierBody {
    pub fn parse(self) -> Result<Classifier, Refusal> {
        Classifier::new(self.name, self.namespace, self.tenant_id)
    }

    /// For the routes on which a missing namespace is the caller's.
    pub fn parse_in(mut self, namespace: &str) -> Result<Classifier, Refusal> {
        if self.namespace.is_empty() {
            namespace.clone_into(&mut self.namespace);
        }
        self.parse()
    }

    pub fn pattern(self) -> ClassifierPattern {
        ClassifierPattern { name: self.name, namespace: self.namespace, tenant: self.tenant_id }
    }
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClassifierReply<'a> {
    name: &'a str,
    namespace: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant_id: Option<&'a str>,
}

impl<'a> From<&'a Classifier> for ClassifierReply<'a> {
    fn from(classifier: &'a Classifier) -> Self {
        Self { name: classifier.name(), namespace: classifier.namespace(), tenant_id: classifier.tenant() }
    }
}
