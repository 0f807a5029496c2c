//! Writes YAML that means the same in versions 1.1 and 1.2. `serde_yaml` leaves `no`, `1:30` and `2024-01-01` bare,
//! which readers of 1.1 take for a boolean, a number and a date.

use serde_json::Value;

use super::quoted;

const NOT_TEXT: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
/// A longer key must be marked as one.
const LONGEST_SIMPLE_KEY: usize = 1000;

pub fn write(document: &Value) -> String {
    let mut out = String::new();
    block(document, 0, &mut out);
    out
}

/// The first line goes on from where `out` ends.
fn block(value: &Value, depth: usize, out: &mut String) {
    let indent = "  ".repeat(depth);
    match value {
        Value::Object(entries) if is_block(value) => {
            for (index, (key, value)) in entries.iter().enumerate() {
                *out += if index == 0 { "" } else { &indent };
                let key = text(key);
                *out += &if key.len() > LONGEST_SIMPLE_KEY { format!("? {key}\n{indent}:") } else { key + ":" };
                *out += &if is_block(value) { format!("\n{indent}  ") } else { " ".into() };
                block(value, depth + 1, out);
            }
        }
        Value::Array(items) if is_block(value) => {
            for (index, item) in items.iter().enumerate() {
                *out += if index == 0 { "" } else { &indent };
                *out += "- ";
                block(item, depth + 1, out);
            }
        }
        Value::String(string) => *out += &(text(string) + "\n"),
        Value::Number(number) => *out += &(with_point_and_sign(number.to_string()) + "\n"),
        _ => *out += &format!("{value}\n"),
    }
}

fn is_block(value: &Value) -> bool {
    value.as_object().is_some_and(|it| !it.is_empty()) || value.as_array().is_some_and(|it| !it.is_empty())
}

fn text(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !NOT_TEXT.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain { text.into() } else { quoted(text) }
}

/// Version 1.1 reads `1e20` as text.
fn with_point_and_sign(number: String) -> String {
    let Some((digits, exponent)) = number.split_once('e') else { return number };
    let point = if digits.contains('.') { "" } else { ".0" };
    let sign = if exponent.starts_with(['+', '-']) { "" } else { "+" };
    format!("{digits}{point}e{sign}{exponent}")
}
