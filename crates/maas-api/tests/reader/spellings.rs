//! One value reads the same however it was written and saved.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::read;

/// Text that YAML would take for something else without its quotes.
const LOOKALIKES: [&str; 14] =
    ["", "no", "On", "true", "null", "~", "1_000", "0x1f", "1e3", "<<", "---", "a: b # c", "*a", "[{"];

fn text() -> impl Strategy<Value = String> {
    prop_oneof!["[a-z]{1,6}", select(&LOOKALIKES[..]).prop_map(String::from), "[ -~\n\t\ré𝄞\u{85}\u{feff}]{0,12}"]
}

fn map_of(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    vec((text(), values), 0..4).prop_map(Value::from_iter)
}

fn document() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        1 => Just(Value::Null),
        1 => any::<bool>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<u64>().prop_map(Value::from),
        1 => any::<i32>().prop_map(|sixteenths| Value::from(f64::from(sixteenths) / 16.0)),
        5 => text().prop_map(Value::from),
    ];
    map_of(
        scalar.prop_recursive(4, 24, 4, |inner| {
            prop_oneof![vec(inner.clone(), 0..4).prop_map(Value::from), map_of(inner)]
        }),
    )
}

fn yaml_text(text: &str) -> String {
    let is_word = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_lowercase());
    if is_word && !["yes", "no", "on", "off", "true", "false", "null"].contains(&text) {
        text.to_owned()
    } else if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        format!("\"{}\"", text.chars().map(|c| format!("\\U{:08x}", u32::from(c))).collect::<String>())
    }
}

fn flow(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::String(text) => yaml_text(text),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(flow).collect())),
        Value::Object(map) => {
            let entries = map.iter().map(|(key, value)| format!("{}: {}", yaml_text(key), flow(value)));
            format!("{{{}}}", joined(entries.collect()))
        }
        scalar => scalar.to_string(),
    }
}

/// Block style, with a comment on every line.
fn block(value: &Value, indent: &str) -> String {
    let parts: Vec<_> = match value {
        Value::Array(items) => items.iter().map(|item| ("-".to_owned(), item)).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| (format!("{}:", yaml_text(key)), value)).collect(),
        _ => Vec::new(),
    };
    if parts.is_empty() {
        return format!("{indent}{} # \"closed\" ]\n", flow(value));
    }
    let inner = format!("{indent}  ");
    parts.iter().map(|(lead, value)| format!("{indent}{lead} # it's [open\n{}", block(value, &inner))).collect()
}

/// With either line ending, in each encoding.
fn as_saved(text: &str) -> Vec<Vec<u8>> {
    let encodings = |text: String| {
        let marked = format!("\u{feff}{text}");
        let utf16 = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect();
        [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), marked.clone().into_bytes(), text.into_bytes()]
    };
    [text.to_owned(), text.replace('\n', "\r\n")].into_iter().flat_map(encodings).collect()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_rest_body_reads_back_equal(value in document()) {
        for body in as_saved(&format!("{value:#}")) {
            prop_assert_eq!(maas_api::read::json::<Value>(&body), Ok(value.clone()));
        }
    }

    #[test]
    fn documents_read_back_equal_in_every_style(documents in vec(document(), 1..3)) {
        let each = |write: fn(&Value) -> String| documents.iter().map(write).collect::<Vec<_>>();
        let styles = [
            format!("{:#}", json!(documents)),
            flow(&json!(documents)),
            each(flow).join("\n---\n"),
            each(|document| block(document, "")).join("---\n# nothing here\n---\n"),
            each(|document| format!("%YAML 1.1\n---\n{}...\n", block(document, "  "))).concat(),
            each(|document| format!("\u{feff}---\n{}", block(document, ""))).concat(),
        ];
        for text in styles {
            for body in as_saved(&text) {
                prop_assert_eq!(read(body), Ok(documents.clone()), "{}", text);
            }
        }
    }
}

#[test]
fn only_plain_scalars_follow_yaml_1_1() {
    let text = "a: [yes, Off, 1_000, 'yes', \"no\", !!str on, _1]\nno: |-\n  no\n";

    assert_eq!(read(text), Ok(vec![json!({"a": [true, false, 1000, "yes", "no", "on", "_1"], "no": "no"})]));
}

#[test]
fn a_merge_yields_to_own_keys_and_to_earlier_maps() {
    let text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}\n";

    assert_eq!(read(text).unwrap()[0]["c"], json!({"x": 3, "y": 1, "z": 2}));
}

#[test]
fn a_merge_key_in_quotes_is_an_ordinary_key() {
    assert_eq!(read("'<<': {x: 1}"), Ok(vec![json!({"<<": {"x": 1}})]));
    assert!(read(r#"{"<<": 1, "<<": 2}"#).unwrap_err().contains("given twice"));
}
