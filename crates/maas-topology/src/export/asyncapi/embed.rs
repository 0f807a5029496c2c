//! Takes a schema's text into the document, unless that would make the document invalid. A registry holds other drafts,
//! references to other subjects, and whatever its checks let through.

use std::collections::HashSet;

use serde_json::Value;

const JSON_TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
const AVRO_PRIMITIVES: [&str; 8] = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];

/// If it is draft-07 and refers only to itself. Its references then begin with `place`, where it will be.
pub fn json_schema(content: &str, place: &str) -> Option<Value> {
    let original: Value = serde_json::from_str(content).ok()?;
    let mut schema = original.clone();
    Mover { original: &original, place }.schema(&mut schema).then_some(())?;
    // AsyncAPI cannot tell a schema that begins with a reference from a reference.
    if let Some(entries) = schema.as_object_mut()
        && let Some(target) = entries.shift_remove("$ref")
    {
        let all = entries.entry("allOf").or_insert_with(|| Value::Array(Vec::new()));
        all.as_array_mut()?.push(serde_json::json!({"$ref": target}));
    }
    Some(schema)
}

struct Mover<'a> {
    original: &'a Value,
    place: &'a str,
}

impl Mover<'_> {
    fn schema(&self, schema: &mut Value) -> bool {
        match schema {
            Value::Object(entries) => {
                // A base of its own would send the references elsewhere.
                entries.shift_remove("$id");
                entries.iter_mut().all(|(keyword, value)| self.keyword(keyword, value))
            }
            other => other.is_boolean(),
        }
    }

    fn list(&self, list: &mut Value) -> bool {
        list.as_array_mut().is_some_and(|all| !all.is_empty() && all.iter_mut().all(|it| self.schema(it)))
    }

    fn keyword(&self, keyword: &str, value: &mut Value) -> bool {
        let is_type = |name: &Value| name.as_str().is_some_and(|name| JSON_TYPES.contains(&name));
        match keyword {
            "$ref" => {
                let pointer = value.as_str().and_then(|target| target.strip_prefix('#'));
                let pointer = pointer.filter(|pointer| self.original.pointer(pointer).is_some());
                pointer.map(|pointer| format!("{}{pointer}", self.place)).map(|moved| *value = moved.into()).is_some()
            }
            "items" if value.is_array() => self.list(value),
            "allOf" | "anyOf" | "oneOf" | "prefixItems" => self.list(value),
            "items"
            | "additionalItems"
            | "additionalProperties"
            | "contains"
            | "propertyNames"
            | "not"
            | "if"
            | "then"
            | "else"
            | "unevaluatedItems"
            | "unevaluatedProperties" => self.schema(value),
            "properties" | "patternProperties" | "definitions" | "$defs" | "dependentSchemas" => {
                value.as_object_mut().is_some_and(|all| all.values_mut().all(|it| self.schema(it)))
            }
            "dependencies" => value
                .as_object_mut()
                .is_some_and(|all| all.values_mut().all(|it| is_set(it, Value::is_string) || self.schema(it))),
            "type" => is_type(value) || (is_set(value, is_type) && value.get(0).is_some()),
            "required" => is_set(value, Value::is_string),
            "enum" => is_set(value, |_| true) && value.get(0).is_some(),
            "examples" => value.is_array(),
            "multipleOf" => value.as_f64().is_some_and(|number| number > 0.0),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => value.is_u64(),
            "uniqueItems" | "readOnly" | "writeOnly" | "deprecated" => value.is_boolean(),
            "$schema" | "$comment" | "title" | "description" | "pattern" | "format" | "contentMediaType"
            | "contentEncoding" | "discriminator" => value.is_string(),
            "externalDocs" => false,
            _ => true,
        }
    }
}

fn is_set(list: &Value, allows: impl Fn(&Value) -> bool) -> bool {
    let mut seen = HashSet::new();
    list.as_array().is_some_and(|items| items.iter().all(|item| allows(item) && seen.insert(item)))
}

pub fn avro(content: &str) -> Option<Value> {
    // Some registries give a primitive type without its quotes.
    let bare = || AVRO_PRIMITIVES.contains(&content).then(|| content.into());
    serde_json::from_str(content).ok().or_else(bare).map(split_full_names).filter(is_avro)
}

/// Avro lets a type's name hold its namespace, and AsyncAPI does not.
fn split_full_names(mut schema: Value) -> Value {
    if let Some((namespace, name)) = schema["name"].as_str().and_then(|name| name.rsplit_once('.'))
        && matches!(schema["type"].as_str(), Some("record" | "enum" | "fixed"))
    {
        (schema["namespace"], schema["name"]) = (namespace.into(), name.into());
    }
    let inner: Vec<_> = match &mut schema {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(entries) => {
            let types =
                entries.iter_mut().filter(|(key, _)| ["type", "fields", "items", "values"].contains(&key.as_str()));
            types.map(|(_, value)| value).collect()
        }
        _ => Vec::new(),
    };
    for value in inner {
        *value = split_full_names(value.take());
    }
    schema
}

fn is_avro(schema: &Value) -> bool {
    let has_name = || schema.get("name").is_some();
    match schema {
        Value::String(name) => name.split('.').all(is_identifier),
        Value::Array(union) => !union.is_empty() && union.iter().all(is_avro),
        _ if schema.get("$ref").is_some() => false,
        _ => match schema["type"].as_str().unwrap_or_default() {
            primitive if AVRO_PRIMITIVES.contains(&primitive) => true,
            _ if !is_well_named(schema) => false,
            "record" => has_name() && each(&schema["fields"], is_avro_field),
            "enum" => has_name() && each(&schema["symbols"], is_name),
            "fixed" => has_name() && schema["size"].is_number(),
            "array" => is_avro(&schema["items"]),
            "map" => is_avro(&schema["values"]),
            _ => false,
        },
    }
}

fn is_avro_field(field: &Value) -> bool {
    let is_order = |order: &Value| matches!(order.as_str(), Some("ascending" | "descending" | "ignore"));
    is_name(&field["name"])
        && is_well_named(field)
        && is_avro(&field["type"])
        && field.get("order").is_none_or(is_order)
}

fn is_well_named(it: &Value) -> bool {
    let is_namespace = |text: &str| text.is_empty() || text.split('.').all(is_identifier);
    it.get("name").is_none_or(is_name)
        && it.get("namespace").is_none_or(|namespace| namespace.as_str().is_some_and(is_namespace))
        && it.get("doc").is_none_or(Value::is_string)
        && it.get("aliases").is_none_or(|aliases| each(aliases, is_name))
}

fn each(list: &Value, allows: fn(&Value) -> bool) -> bool {
    list.as_array().is_some_and(|items| items.iter().all(allows))
}

fn is_name(name: &Value) -> bool {
    name.as_str().is_some_and(is_identifier)
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
