//! Checks a value against `api/topology.schema.json`. It knows the keywords which that file uses, and a test fails when
//! the file uses another.

use std::sync::LazyLock;

use serde_json::Value;

use super::{ENOUGH_FAULTS, Fault};

/// Each fault of an item repeats its ids, so many or long ones would multiply.
const IDS_SHOWN: usize = 2;
const LONGEST_SHOWN: usize = 200;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../../api/topology.schema.json")).expect("the schema is JSON")
});

pub fn faults(document: &Value) -> Vec<Fault> {
    let mut faults = Vec::new();
    check(&SCHEMA, document, "", &mut faults);
    faults
}

fn check(schema: &Value, value: &Value, place: &str, faults: &mut Vec<Fault>) {
    if faults.len() >= ENOUGH_FAULTS {
        return;
    }
    let schema = schema["$ref"].as_str().and_then(|target| SCHEMA.pointer(&target[1..])).unwrap_or(schema);
    let mut fail = |problem| faults.push(Fault::new(place, problem));
    if let Some(wanted) = schema["type"].as_str().filter(|wanted| *wanted != type_of(value)) {
        return fail(format!("must be of type {wanted}, not {}", type_of(value)));
    }
    if let Some(allowed) = schema["enum"].as_array().filter(|allowed| !allowed.contains(value)) {
        return fail(format!("must be one of {}", words(allowed).join(", ")));
    }
    if let Some(choices) = schema["oneOf"].as_array() {
        let fits = |choice: &&Value| required(choice).iter().all(|key| value.get(key).is_some());
        if choices.iter().filter(fits).count() != 1 {
            let keys: Vec<_> = choices.iter().flat_map(required).collect();
            fail(format!("must have exactly one of the keys {}", keys.join(", ")));
        }
    }
    for key in required(schema).into_iter().filter(|key| value.get(key).is_none()) {
        fail(format!("lacks the key {key:?}"));
    }
    if let (Some(entries), Some(known)) = (value.as_object(), schema["properties"].as_object()) {
        for (key, value) in entries {
            if let Some(schema) = known.get(key) {
                check(schema, value, format!("{place}.{key}").trim_start_matches('.'), faults);
            } else if schema["additionalProperties"] == false && faults.len() < ENOUGH_FAULTS {
                let known = known.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
                faults.push(Fault::new(place, format!("has the unknown key {key:?}; the keys are {known}")));
            }
        }
    }
    if let (Some(items), Some(schema)) = (value.as_array(), schema.get("items")) {
        for (index, item) in items.iter().enumerate() {
            check(schema, item, &format!("{place}[{index}]{}", ids_of(item)), faults);
        }
    }
}

/// Such as `(id "c1")`. A relationship has those of its ends.
fn ids_of(item: &Value) -> String {
    let entries = item.as_object().into_iter().flatten().filter(|(key, _)| *key == "id" || key.ends_with("Id"));
    let shown = |key, id| format!("{} {:?}", shortened(key).escape_debug(), shortened(id));
    let ids: Vec<_> = entries.filter_map(|(key, id)| Some(shown(key, id.as_str()?))).take(IDS_SHOWN).collect();
    if ids.is_empty() { String::new() } else { format!("({})", ids.join(", ")) }
}

fn shortened(text: &str) -> String {
    text.char_indices().nth(LONGEST_SHOWN).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

fn required(schema: &Value) -> Vec<&str> {
    schema["required"].as_array().map_or_else(Vec::new, |keys| words(keys))
}

fn words(list: &[Value]) -> Vec<&str> {
    list.iter().filter_map(Value::as_str).collect()
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_understood(schema: &Value) {
        let is_only = |schema: &Value, key| schema.as_object().unwrap().keys().eq([key]);
        for (keyword, value) in schema.as_object().unwrap() {
            match keyword.as_str() {
                "$schema" | "title" | "description" | "required" | "enum" => {}
                "type" => assert!(["boolean", "string", "array", "object"].contains(&value.as_str().unwrap())),
                "$ref" => assert!(is_only(schema, "$ref") && SCHEMA.pointer(&value.as_str().unwrap()[1..]).is_some()),
                "additionalProperties" => assert!(value == false && schema["properties"].is_object()),
                "oneOf" => assert!(value.as_array().unwrap().iter().all(|choice| is_only(choice, "required"))),
                "properties" | "$defs" => value.as_object().unwrap().values().for_each(assert_understood),
                "items" => assert_understood(value),
                other => panic!("`check` does not know {other}"),
            }
        }
    }

    #[test]
    fn every_keyword_of_the_schema_is_checked() {
        assert_understood(&SCHEMA);
    }
}
