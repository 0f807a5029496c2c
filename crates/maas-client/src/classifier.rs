use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::request::Request;
use crate::{Client, Error, Result};

/// The name by which an application asks for a topic, a vhost or a channel.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Classifier {
    /// Such as `orders`.
    pub name: String,
    /// The namespace that owns it.
    pub namespace: String,
    /// For what each tenant has its own of.
    #[serde(default, deserialize_with = "crate::wire::given", skip_serializing_if = "Option::is_none")]
    pub tenant_id: Option<String>,
}

impl Classifier {
    /// With no tenant.
    pub fn new(name: impl Into<String>, namespace: impl Into<String>) -> Self {
        Self { name: name.into(), namespace: namespace.into(), tenant_id: None }
    }

    /// That tenant's.
    #[must_use]
    pub fn tenant(self, id: impl Into<String>) -> Self {
        Self { tenant_id: Some(id.into()), ..self }
    }
}

/// Chooses topics, vhosts or channels to find or delete. All that is given must match exactly.
///
/// The server takes empty text for "any", so this client refuses it: an unset variable cannot widen a deletion.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Criteria {
    classifier: Option<Classifier>,
    name: Option<String>,
    namespace: Option<String>,
    instance: Option<String>,
}

impl Criteria {
    /// The one with this classifier.
    pub fn classifier(self, classifier: Classifier) -> Self {
        Self { classifier: Some(classifier), ..self }
    }

    /// Those with this name on the broker.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Those of this namespace.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Those on the instance with this id.
    pub fn instance(self, id: impl Into<String>) -> Self {
        Self { instance: Some(id.into()), ..self }
    }

    pub(crate) fn allows_name(&self, name: &str) -> bool {
        self.name.as_ref().is_none_or(|wanted| wanted == name)
    }

    /// `name_key` is what the route calls the name on the broker.
    pub(crate) fn body(&self, name_key: &str) -> Result<Value> {
        let fields = [(name_key, &self.name), ("namespace", &self.namespace), ("instance", &self.instance)];
        let in_classifier =
            self.classifier.iter().flat_map(|it| [&it.name, &it.namespace].into_iter().chain(&it.tenant_id));
        if fields.iter().flat_map(|(_, value)| *value).chain(in_classifier).any(String::is_empty) {
            return Err(Error::Input("a criterion is empty text, which would match anything".into()));
        }
        let given = fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), json!(value.as_ref()?))));
        let mut body: Map<_, _> = given.collect();
        body.extend(self.classifier.iter().map(|classifier| ("classifier".to_owned(), json!(classifier))));
        Ok(body.into())
    }
}

/// The calls that every kind has below its own route.
impl Client {
    pub(crate) fn look_up(&self, route: &str, classifier: &Classifier) -> Request<'_> {
        self.post(&format!("{route}/get-by-classifier"), json!(classifier)).repeatable()
    }

    pub(crate) async fn search<T: DeserializeOwned>(
        &self,
        route: &str,
        criteria: &Criteria,
        name_key: &str,
    ) -> Result<Vec<T>> {
        self.post(&format!("{route}/search"), criteria.body(name_key)?).repeatable().reply().await
    }
}
