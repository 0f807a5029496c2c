//! What differs between two documents. The order of lists and of keys does not count.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::Topology;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    pub change: Change,
    /// The document's key, such as `channels`.
    pub list: String,
    /// An object's id, the two ids of a relationship, or the JSON of a free-form entry. The broker has none.
    pub subject: Vec<String>,
    /// Of what changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Added,
    Removed,
    Changed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Field {
    /// Such as `name` or `additionalAttributes.durable`.
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

const ID_KEYS: [&str; 7] =
    ["id", "clientId", "channelId", "sourceChannelId", "targetChannelId", "subscriptionId", "schemaId"];
const ATTRIBUTES: &str = "additionalAttributes";

pub fn diff(before: &Topology, after: &Topology) -> Vec<Difference> {
    let (before, after) = (json!(before), json!(after));
    let mut differences = Vec::new();
    for list in before.as_object().into_iter().flat_map(Map::keys) {
        // One pair can be joined many times, as by bindings with different keys. Equal entries cancel out.
        let mut subjects = BTreeMap::<_, BTreeMap<String, (&Value, isize)>>::new();
        for (entries, sign) in [(&before[list], -1), (&after[list], 1)] {
            for entry in entries.as_array().map_or(std::slice::from_ref(entries), Vec::as_slice) {
                let versions = subjects.entry(subject_of(list, entry)).or_default();
                versions.entry(canonical(entry)).or_insert((entry, 0)).1 += sign;
            }
        }
        for (subject, versions) in subjects {
            let surplus = |sign: isize| -> Vec<&Value> {
                let times = |count: isize| usize::try_from(count * sign).unwrap_or(0);
                versions.values().flat_map(|&(entry, count)| std::iter::repeat_n(entry, times(count))).collect()
            };
            let mut note = |change, fields| {
                differences.push(Difference { change, list: list.clone(), subject: subject.clone(), fields });
            };
            match (surplus(-1).as_slice(), surplus(1).as_slice()) {
                ([old], [new]) => note(Change::Changed, fields(old, new)),
                (old, new) => {
                    // Its attributes are what tells a relationship from others of the same pair.
                    let bare =
                        |entry: &Value| if versions.len() > 1 { without_attributes(entry) } else { entry.clone() };
                    old.iter().for_each(|old| note(Change::Removed, fields(old, &bare(old))));
                    new.iter().for_each(|new| note(Change::Added, fields(&bare(new), new)));
                }
            }
        }
    }
    differences
}

fn subject_of(list: &str, entry: &Value) -> Vec<String> {
    match list.starts_with("additional") {
        true => vec![canonical(entry)],
        false => ID_KEYS.iter().filter_map(|key| Some(entry[key].as_str()?.to_owned())).collect(),
    }
}

fn canonical(entry: &Value) -> String {
    let mut entry = entry.clone();
    entry.sort_all_objects();
    entry.to_string()
}

fn without_attributes(entry: &Value) -> Value {
    let mut entry = entry.clone();
    if let Some(entries) = entry.as_object_mut() {
        entries.shift_remove(ATTRIBUTES);
    }
    entry
}

fn fields(before: &Value, after: &Value) -> Vec<Field> {
    let (before, after) = (flatten(before), flatten(after));
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let field = |name: &String| Field {
        name: name.clone(),
        before: before.get(name).copied().cloned(),
        after: after.get(name).copied().cloned(),
    };
    names.into_iter().map(field).filter(|field| field.before != field.after).collect()
}

fn flatten(entry: &Value) -> BTreeMap<String, &Value> {
    let own = entry.as_object().into_iter().flatten().filter(|(key, _)| *key != ATTRIBUTES);
    let attributes = entry[ATTRIBUTES].as_object().into_iter().flatten();
    let attributes = attributes.map(|(key, value)| (format!("{ATTRIBUTES}.{key}"), value));
    own.map(|(key, value)| (key.clone(), value)).chain(attributes).collect()
}
