//! Schemas as messages. The key belongs to the message, so a schema has one for each key schema that it is used with.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::keys::Keys;
use super::{embed, present};
use crate::model::{Schema, SchemaType, Topology, text_of};

const AVRO: &str = "application/vnd.apache.avro;version=1.9.0";
const JSON_SCHEMA: &str = "application/schema+json;version=draft-07";
const PROTOBUF: &str = "application/vnd.google.protobuf;version=3";

type Entries = Map<String, Value>;

/// `components.messages`, and the references to them by the id of the channel.
pub fn all(topology: &Topology) -> (Entries, HashMap<&str, Entries>) {
    let schemas: HashMap<_, _> = topology.schemas.iter().map(|it| (it.id.as_str(), it)).collect();
    let links = &topology.channel_to_schema_relationships;
    let (mut messages, mut keys, mut known) = (Entries::new(), Keys::default(), HashMap::new());
    let mut key_of = |value: &Schema, key_schema: Option<&Schema>| -> String {
        let pair = (value.id.clone(), key_schema.map(|it| it.id.clone()));
        let key = known.entry(pair).or_insert_with(|| {
            let key = keys.next(text_of(&value.attributes, "subjectName").unwrap_or(&value.id));
            messages.insert(key.clone(), message(&key, value, key_schema));
            key
        });
        key.clone()
    };
    let mut references = HashMap::<_, Entries>::new();
    for link in links {
        let Some(value) = schemas.get(link.schema_id.as_str()) else { continue };
        let key = key_of(value, text_of(&link.attributes, "keySchemaId").and_then(|id| schemas.get(id).copied()));
        let reference = json!({"$ref": format!("#/components/messages/{key}")});
        references.entry(link.channel_id.as_str()).or_default().insert(key, reference);
    }
    let linked: HashSet<_> = links.iter().map(|link| &link.schema_id).collect();
    for schema in topology.schemas.iter().filter(|schema| !linked.contains(&schema.id)) {
        key_of(schema, None);
    }
    (messages, references)
}

fn message(key: &str, value: &Schema, key_schema: Option<&Schema>) -> Value {
    let place = format!("#/components/messages/{key}");
    let formatted = |format, schema| json!({"schemaFormat": format, "schema": schema});
    let payload = match value.schema_type {
        SchemaType::Avro => embed::avro(&value.content).map(|schema| formatted(AVRO, schema)),
        SchemaType::JsonSchema => {
            embed::json_schema(&value.content, &format!("{place}/payload/schema")).map(|it| formatted(JSON_SCHEMA, it))
        }
        SchemaType::Protobuf => Some(formatted(PROTOBUF, json!(value.content))),
        _ => Some(json!({"type": "string"})),
    };
    let has_content = payload.as_ref().is_some_and(|payload| payload.get("schema").is_some());
    present(json!({
        "payload": payload,
        "bindings": key_schema.map(|schema| json!({"kafka": {"key": record_key(schema, &place)}})),
        "x-schema-type": value.schema_type,
        "x-schema-content": Some(&value.content).filter(|content| !has_content && !content.is_empty()),
        "x-hints": Some(&value.hints).filter(|hints| !hints.is_empty()),
        "x-attributes": value.attributes,
    }))
}

/// The binding takes only JSON Schema, so any other kind goes along as text.
fn record_key(schema: &Schema, message: &str) -> Value {
    let kind = match schema.schema_type {
        SchemaType::JsonSchema => match embed::json_schema(&schema.content, &format!("{message}/bindings/kafka/key")) {
            Some(embedded) => return embedded,
            None => None,
        },
        SchemaType::Avro => {
            embed::avro(&schema.content).and_then(|avro| match avro.get("type").unwrap_or(&avro).as_str()? {
                "string" | "bytes" | "enum" | "fixed" => Some("string"),
                "int" | "long" => Some("integer"),
                "float" | "double" => Some("number"),
                "record" | "map" => Some("object"),
                _ => None,
            })
        }
        SchemaType::Protobuf => None,
        _ => Some("string"),
    };
    let content = Some(&schema.content).filter(|content| !content.is_empty());
    present(json!({"type": kind, "x-schema-type": schema.schema_type, "x-schema-content": content}))
}
