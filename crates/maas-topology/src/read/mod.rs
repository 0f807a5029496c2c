//! Reads a document that anyone may have written: its JSON, then its shape, then its ids.

mod repeats;
mod shape;

use std::collections::HashSet;

use serde_json::Value;

use crate::model::{Topology, text_of};

/// The check of a document's shape stops here, since a fault takes far more memory than its cause.
pub const ENOUGH_FAULTS: usize = 1000;

/// One line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place} {problem}")]
pub struct Fault {
    /// Such as `clients[2](id "c1").type`.
    place: String,
    problem: String,
}

impl Fault {
    fn new(place: &str, problem: String) -> Self {
        Self { place: if place.is_empty() { "the document" } else { place }.into(), problem }
    }
}

/// An error holds at least one fault.
pub fn read(text: &str) -> Result<Topology, Vec<Fault>> {
    let whole = |problem| vec![Fault::new("", problem)];
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Err(whole("is empty".into()));
    }
    let document = serde_json::from_str::<repeats::NoRepeats>(text).and_then(|_| serde_json::from_str::<Value>(text));
    let document = document.map_err(|error| whole(format!("is not valid JSON: {error}")))?;
    if document.get("asyncapi").is_some() {
        return Err(whole("is AsyncAPI, which is only written; give a scan in the format json".into()));
    }
    none_of(shape::faults(&document))?;
    let mut topology: Topology =
        serde_json::from_value(document).map_err(|error| whole(format!("cannot be read: {error}")))?;
    none_of(id_faults(&topology))?;
    let client_types = topology.clients.iter_mut().filter_map(|client| client.attributes.get_mut("clientType"));
    for client_type in client_types.filter(|client_type| *client_type == "applicationClient") {
        *client_type = "clientApplication".into();
    }
    Ok(topology)
}

fn none_of(faults: Vec<Fault>) -> Result<(), Vec<Fault>> {
    if faults.is_empty() { Ok(()) } else { Err(faults) }
}

/// The ids in one list.
struct Ids<'a> {
    list: &'static str,
    all: HashSet<&'a str>,
}

fn id_faults(topology: &Topology) -> Vec<Fault> {
    let mut faults = Vec::new();
    let clients = ids("clients", topology.clients.iter().map(|it| &it.id), &mut faults);
    let channels = ids("channels", topology.channels.iter().map(|it| &it.id), &mut faults);
    let subscriptions = ids("subscriptions", topology.subscriptions.iter().map(|it| &it.id), &mut faults);
    let schemas = ids("schemas", topology.schemas.iter().map(|it| &it.id), &mut faults);
    let mut check = |list: &str, index: usize, ends: &[(&Ids<'_>, Option<&str>)]| {
        for (ids, id) in ends {
            if let Some(id) = id.filter(|id| !ids.all.contains(id)) {
                let problem = format!("names the id {id:?}, which is not in {}", ids.list);
                faults.push(Fault::new(&format!("{list}Relationships[{index}]"), problem));
            }
        }
    };
    for (index, it) in topology.client_to_channel_relationships.iter().enumerate() {
        check("clientToChannel", index, &[(&clients, Some(&it.client_id)), (&channels, Some(&it.channel_id))]);
    }
    for (index, it) in topology.client_to_subscription_relationships.iter().enumerate() {
        let subscription = (&subscriptions, Some(it.subscription_id.as_str()));
        check("clientToSubscription", index, &[(&clients, Some(&it.client_id)), subscription]);
    }
    for (index, it) in topology.channel_to_subscription_relationships.iter().enumerate() {
        let subscription = (&subscriptions, Some(it.subscription_id.as_str()));
        check("channelToSubscription", index, &[(&channels, Some(&it.channel_id)), subscription]);
    }
    for (index, it) in topology.channel_to_channel_relationships.iter().enumerate() {
        let [source, target] = [&it.source_channel_id, &it.target_channel_id].map(|id| (&channels, Some(id.as_str())));
        check(
            "channelToChannel",
            index,
            &[source, target, (&subscriptions, text_of(&it.attributes, "subscriptionId"))],
        );
    }
    for (index, it) in topology.channel_to_schema_relationships.iter().enumerate() {
        let key = (&schemas, text_of(&it.attributes, "keySchemaId"));
        check("channelToSchema", index, &[(&channels, Some(&it.channel_id)), (&schemas, Some(&it.schema_id)), key]);
    }
    faults
}

fn ids<'a>(list: &'static str, ids: impl Iterator<Item = &'a String>, faults: &mut Vec<Fault>) -> Ids<'a> {
    let mut all = HashSet::new();
    for (index, id) in ids.enumerate().filter(|&(_, id)| !all.insert(id.as_str())) {
        faults.push(Fault::new(&format!("{list}[{index}]"), format!("repeats the id {id:?}")));
    }
    Ids { list, all }
}
