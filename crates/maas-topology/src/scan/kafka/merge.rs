//! One draft-07 schema for several JSON documents. It holds types and the names of fields, and never a value.
//!
//! An object's keys can be values too, as in `{"ann@example.com": 3}`. Keys that look like data are left unnamed, and
//! described together under `additionalProperties`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

const DRAFT: &str = "http://json-schema.org/draft-07/schema#";
/// Anything is allowed below it. It keeps an export that embeds the schema within what parsers nest.
const DEEPEST: usize = 16;
const LONGEST_NAME: usize = 40;
const MOST_DIGITS: usize = 2;
const MOST_FIELDS: usize = 100;

type Fields<'a> = BTreeMap<&'a str, Vec<&'a Value>>;

/// The order of the documents does not matter.
pub(super) fn merge(documents: &[Value]) -> Value {
    let mut schema = describe(&documents.iter().collect::<Vec<_>>(), 0);
    schema["$schema"] = DRAFT.into();
    schema.sort_all_objects();
    schema
}

fn describe(values: &[&Value], depth: usize) -> Value {
    if values.is_empty() || depth > DEEPEST {
        return json!({});
    }
    let mut types: BTreeSet<_> = values.iter().map(|value| type_of(value)).collect();
    if types.contains("number") {
        types.remove("integer");
    }
    let mut schema = if types.len() == 1 { json!({"type": types.first()}) } else { json!({"type": types}) };

    let items: Vec<_> = values.iter().filter_map(|value| value.as_array()).flatten().collect();
    if !items.is_empty() {
        schema["items"] = describe(&items, depth + 1);
    }
    let objects: Vec<_> = values.iter().filter_map(|value| value.as_object()).collect();
    let (named, unnamed) = fields_of(&objects);
    if !named.is_empty() {
        schema["properties"] = named.iter().map(|(name, values)| (*name, describe(values, depth + 1))).collect();
    }
    let required: Vec<_> =
        named.iter().filter(|(_, values)| values.len() == objects.len()).map(|(name, _)| name).collect();
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    if !unnamed.is_empty() {
        schema["additionalProperties"] = describe(&unnamed.into_values().flatten().collect::<Vec<_>>(), depth + 1);
    }
    schema
}

/// Those that may be named, and the others.
fn fields_of<'a>(objects: &[&'a Map<String, Value>]) -> (Fields<'a>, Fields<'a>) {
    let mut fields = Fields::new();
    for (key, value) in objects.iter().copied().flatten() {
        fields.entry(key).or_default().push(value);
    }
    let is_map = is_map(&fields, objects.iter().filter(|object| !object.is_empty()).count());
    fields.into_iter().partition(|(key, _)| !is_map && is_name(key))
}

/// Records share their few fields. The keys of a map are many, look like data, or mostly come once.
fn is_map(fields: &Fields, objects: usize) -> bool {
    let odd = fields.keys().filter(|key| !is_name(key)).count();
    let single = fields.values().filter(|values| values.len() == 1).count();
    let has_common = fields.values().any(|values| values.len() == objects);
    let are_scattered = objects >= 3 && single * 2 > fields.len() && (!has_common || single >= objects);
    fields.len() > MOST_FIELDS || odd * 2 >= fields.len() || are_scattered
}

/// Addresses, ids, dates, hosts, paths and sentences are not.
fn is_name(key: &str) -> bool {
    let word = key.strip_prefix(['@', '$']).unwrap_or(key);
    word.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && word.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
        && word.chars().count() <= LONGEST_NAME
        && word.chars().filter(|c| c.is_numeric()).count() <= MOST_DIGITS
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Every value, and every key that is data, holds `777`.
    fn documents() -> impl Strategy<Value = Vec<Value>> {
        let leaf = prop::sample::select(vec![json!(null), json!(true), json!(777), json!(777.5), json!("s777")]);
        let document = leaf.prop_recursive(3, 16, 4, |inner| {
            let entries = prop::collection::vec(("[a-c]|[a-c]|u777[a-c]", inner.clone()), 0..4);
            prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), entries.prop_map(Value::from_iter)]
        });
        prop::collection::vec(document, 1..5)
    }

    fn accepts(schema: &Value, value: &Value) -> bool {
        let allows = |name: &str| {
            schema["type"] == name || schema["type"].as_array().is_some_and(|all| all.contains(&name.into()))
        };
        let is_whole = match value {
            Value::Array(items) => items.iter().all(|item| accepts(&schema["items"], item)),
            Value::Object(fields) => {
                let of = |key| schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
                let mut required = schema["required"].as_array().into_iter().flatten();
                required.all(|name| fields.contains_key(name.as_str().unwrap()))
                    && fields.iter().all(|(key, value)| accepts(of(key), value))
            }
            _ => true,
        };
        is_whole && (allows(type_of(value)) || (value.is_number() && allows("number")))
    }

    proptest! {
        #![proptest_config(super::super::seeded())]

        #[test]
        fn a_schema_accepts_its_samples_and_holds_none_of_their_data(documents in documents()) {
            let schema = merge(&documents);
            prop_assert!(documents.iter().all(|document| accepts(&schema, document)), "{}", schema);
            prop_assert!(!schema.to_string().contains("777"));
        }

        #[test]
        fn order_does_not_matter((one, other) in documents().prop_flat_map(|all| (Just(all.clone()), Just(all).prop_shuffle()))) {
            prop_assert_eq!(merge(&one).to_string(), merge(&other).to_string());
        }
    }

    #[test]
    fn properties_and_types_unite_and_only_the_constant_are_required() {
        let merged = merge(&[
            json!({"id": 1, "имя": "a", "sha256": "f"}),
            json!({"id": 1.5, "имя": null, "tags": ["x"]}),
            json!({"id": 2}),
        ]);
        let tags = json!({"type": "array", "items": {"type": "string"}});
        assert_eq!(
            merged["properties"],
            json!({"id": {"type": "number"}, "имя": {"type": ["null", "string"]}, "tags": tags})
        );
        assert_eq!(merged["required"], json!(["id"]));
    }

    #[test]
    fn the_keys_of_a_map_are_not_named() {
        for documents in [
            vec![json!({"ann@example.com": 1, "bob": 2})],
            vec![json!({"2024-01-01": 1, "10.0.0.1": 2, "Ann Lee": 3})],
            vec![json!({"ann": 1}), json!({"bob": 2}), json!({"cy": 3})],
            vec![json!({"all": 1, "ann": 1}), json!({"all": 2, "bob": 2}), json!({"all": 3, "cy": 3})],
        ] {
            let map = json!({"$schema": DRAFT, "type": "object", "additionalProperties": {"type": "integer"}});
            assert_eq!(merge(&documents), map);
        }
    }
}
