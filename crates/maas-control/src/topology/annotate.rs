//! Adding to a scan whose each channel is, and who has asked for it.

use std::collections::{BTreeSet, HashMap, HashSet};

use maas_domain::inventory::{Entity, User};
use maas_topology::Topology;
use maas_topology::builder::{Builder, attributes, id_of};
use maas_topology::model::{Attributes, Role};
use serde_json::json;

/// A registered topic or vhost.
pub(super) struct Managed {
    entity: Entity,
    /// Namespace and microservice. Without counts or times, so that an unchanged broker gives the same bytes.
    askers: BTreeSet<(String, String)>,
}

impl Managed {
    pub(super) fn new(entity: Entity, users: Vec<User>) -> Self {
        Self { entity, askers: users.into_iter().map(|user| (user.namespace, user.microservice)).collect() }
    }

    fn attributes(&self) -> Attributes {
        let own = self.entity.classifier();
        let classifier =
            attributes(json!({"name": own.name(), "namespace": own.namespace(), "tenantId": own.tenant()}));
        let askers = self.askers.iter().map(|(namespace, name)| json!({"namespace": namespace, "microservice": name}));
        attributes(
            json!({"classifier": classifier, "namespace": own.namespace(), "requestedBy": Vec::from_iter(askers)}),
        )
    }
}

pub(super) fn vhost(mut scanned: Topology, managed: &[Managed]) -> Topology {
    let known: Attributes = managed.iter().flat_map(Managed::attributes).collect();
    scanned.channels.iter_mut().for_each(|channel| channel.attributes.extend(known.clone()));
    scanned.broker.attributes.extend(known);
    // The scanner's advice is for someone who can choose the login.
    for warning in scanned.additional_objects.iter_mut().filter(|warning| warning["source"] == "clients") {
        warning["message"] = "only those that log in with the vhost's current credentials are shown".into();
    }
    scanned
}

/// Unless `shows_all`, only the managed topics stay, and the groups that read them.
///
/// Kafka cannot name producers. So a microservice that has asked for a topic is taken for one, unless a group that
/// reads the topic bears its name.
pub(super) fn cluster(mut scanned: Topology, managed: &[Managed], shows_all: bool) -> Topology {
    let by_id: HashMap<_, _> = managed.iter().map(|each| (id_of(&["topic", each.entity.name()]), each)).collect();
    if !shows_all {
        scanned.channels.retain(|channel| by_id.contains_key(&channel.id));
        scanned.client_to_channel_relationships.retain(|link| by_id.contains_key(&link.channel_id));
        let linked: HashSet<_> = scanned.client_to_channel_relationships.iter().map(|link| &link.client_id).collect();
        scanned.clients.retain(|client| linked.contains(&client.id));
        // A warning may name anybody's topic or group.
        if !std::mem::take(&mut scanned.additional_objects).is_empty() {
            let message = "the scan was incomplete; a manager can see why";
            scanned.additional_objects.push(json!({"type": "warning", "source": "kafka", "message": message}));
        }
    }
    let names: HashMap<_, _> = scanned.clients.iter().map(|client| (&client.id, client.name.as_str())).collect();
    let mut readers = HashMap::<_, Vec<&str>>::new();
    for link in &scanned.client_to_channel_relationships {
        readers.entry(&link.channel_id).or_default().extend(names.get(&link.client_id));
    }
    let mut producers = Vec::new();
    for channel in &mut scanned.channels {
        let Some(topic) = by_id.get(&channel.id) else { continue };
        channel.attributes.extend(topic.attributes());
        let reads = |name: &str| readers.get(&channel.id).is_some_and(|groups| groups.iter().any(|it| bears(it, name)));
        let writers = topic.askers.iter().filter(|(_, name)| !name.is_empty() && !reads(name));
        producers.extend(writers.map(|asker| (asker, channel.id.clone())));
    }
    let mut builder = Builder::from_topology(scanned);
    for ((namespace, name), channel) in producers {
        let facts = json!({"namespace": namespace, "inferred": true});
        let client = builder.client(Role::Producer, &format!("microservice of {namespace}"), name, facts);
        builder.client_to_channel(&client, &channel, json!({}));
    }
    builder.finish()
}

/// Whether the name stands in the group's as whole words, as `billing` does in `shop.billing-v2`.
fn bears(group: &str, microservice: &str) -> bool {
    group.match_indices(microservice).any(|(start, found)| {
        !group[..start].ends_with(char::is_alphanumeric)
            && !group[start + found.len()..].starts_with(char::is_alphanumeric)
    })
}

#[cfg(test)]
mod tests {
    use super::bears;

    #[test]
    fn a_group_bears_a_name_only_as_whole_words() {
        for group in ["cart", "shop.cart", "cart-v2", "carts.cart_1"] {
            assert!(bears(group, "cart"), "{group}");
        }
        for group in ["carts", "écart", "cart2", "shop"] {
            assert!(!bears(group, "cart"), "{group}");
        }
    }
}
