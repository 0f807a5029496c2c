//! A binding's arguments, which are free-form, without what looks like a credential.

use serde_json::Value;

const HIDDEN: &str = "(hidden)";
const SECRET_WORDS: [&str; 8] =
    ["password", "passwd", "passphrase", "secret", "token", "credential", "authorization", "apikey"];

/// Null if there are none.
pub fn shown(arguments: &Value) -> Value {
    match arguments.as_object() {
        Some(entries) if !entries.is_empty() => cleaned(arguments),
        _ => Value::Null,
    }
}

fn cleaned(value: &Value) -> Value {
    match value {
        // A URI can hold a password before its host or in its query.
        Value::String(text) if text.contains("://") => HIDDEN.into(),
        Value::Array(items) => items.iter().map(cleaned).collect(),
        Value::Object(entries) => {
            let clean = |key: &str, value| if names_a_secret(key) { HIDDEN.into() } else { cleaned(value) };
            entries.iter().map(|(key, value)| (key.clone(), clean(key, value))).collect()
        }
        other => other.clone(),
    }
}

fn names_a_secret(key: &str) -> bool {
    let letters = key.to_lowercase().replace(['-', '_', '.'], "");
    SECRET_WORDS.iter().any(|word| letters.contains(word))
}
