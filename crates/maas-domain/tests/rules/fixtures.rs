//! The only place where these tests build records, mostly from their stored form.

use maas_domain::bluegreen::Domain;
use maas_domain::composite::Composite;
use maas_domain::designator::Designator;
use maas_domain::kafka::{Definition, DefinitionKind, Settings, Template, Topic, TopicRequest};
use maas_domain::rabbit::Vhost;
use maas_domain::{Change, Classifier, Registry};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

pub const NAMESPACE: &str = "shop";

fn stored<T: DeserializeOwned>(form: Value) -> T {
    serde_json::from_value(form).unwrap()
}

fn created() -> Value {
    json!({"author": "ops", "at": "2026-01-01T00:00:00Z"})
}

pub fn classifier(name: &str, namespace: &str, tenant: &str) -> Classifier {
    Classifier::new(name.into(), namespace.into(), tenant.into()).unwrap()
}

pub fn request(classifier: Classifier, settings: Settings) -> TopicRequest {
    TopicRequest { settings, ..TopicRequest::bare(classifier) }
}

/// The first instance is the default.
pub fn with_kafka(instances: &[&str]) -> Registry {
    let changes = instances.iter().enumerate().map(|(place, id)| {
        let endpoint = json!({"addresses": {"PLAINTEXT": [format!("{id}.invalid:9092")]}, "protocol": "PLAINTEXT"});
        Change::Put(stored(json!({"kafka_instance": {"id": id, "default": place == 0, "endpoint": endpoint}})))
    });
    Registry::default().with(&changes.collect::<Vec<_>>())
}

/// Each selector is a name, a namespace, a tenant and the instance.
pub fn designator(selectors: &[[&str; 4]], default_instance: Option<&str>) -> Designator {
    let selectors = selectors.iter().map(|[name, namespace, tenant, instance]| {
        let pattern = json!({"name": name, "namespace": namespace, "tenant": tenant});
        json!({"pattern": pattern, "inert_instance": "", "instance": instance})
    });
    let selectors: Value = selectors.collect();
    stored(json!({
        "broker": "kafka", "namespace": NAMESPACE, "default_instance": default_instance, "selectors": selectors,
    }))
}

pub fn template(registry: &Registry, name: &str, settings: Settings) -> Template {
    Template::declared(registry, NAMESPACE, name.into(), settings).unwrap()
}

pub fn definition(kind: DefinitionKind, request: TopicRequest) -> Definition {
    Definition::declared(&Registry::default(), kind, request).unwrap()
}

/// On the instance `east`, and either applied or being created.
pub fn topic(id: Uuid, classifier: &Classifier, name: &str, is_applied: bool) -> Topic {
    stored(json!({
        "id": id, "classifier": classifier, "instance": "east", "name": name, "name_template": "", "external": false,
        "created": created(),
        "applied": is_applied.then(|| json!({})), "pending": (!is_applied).then(|| json!({"create": {}})),
    }))
}

/// On the instance `east`.
pub fn vhost(classifier: &Classifier, name: &str) -> Vhost {
    let mut vhost = Vhost::new(classifier.clone(), stored(created()));
    vhost.applied = Some(stored(json!({"instance": "east", "name": name, "user": "user", "password": "secret"})));
    vhost
}

pub fn composite(id: &str, satellite: &str) -> Composite {
    Composite::new(id.into(), [id.into(), satellite.into()], None).unwrap()
}

pub fn domain(origin: &str, peer: &str) -> Domain {
    stored(json!({"origin": origin, "peer": peer}))
}
