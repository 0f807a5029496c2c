//! Any record as indented lines of names and values, as `kubectl describe` prints them.

use console::measure_text_width;
use serde_json::{Map, Value};

use super::{BOLD, Cell, PLAIN, clean, paint, table};

pub fn describe(record: &Value) -> String {
    record.as_object().map(|fields| lines(fields, true)).unwrap_or_default()
}

/// Below the top, keys may be the user's own, so they stay as they are.
fn lines(fields: &Map<String, Value>, is_top: bool) -> String {
    let label = |key: &str| clean(&if is_top { in_words(key) } else { key.to_owned() }) + ":";
    let width = fields.keys().map(|key| measure_text_width(&label(key))).max().unwrap_or_default();
    let mut text = String::new();
    for (key, value) in fields {
        let label = label(key);
        text += &paint(if is_top { BOLD } else { PLAIN }, &label);
        match block(value) {
            Some(block) => text.extend(block.lines().map(|line| format!("\n  {line}"))),
            None => text += &(" ".repeat(width + 2 - measure_text_width(&label)) + &clean(&inline(value))),
        }
        text.push('\n');
    }
    text
}

/// `None` for what fits on the line of its name.
fn block(value: &Value) -> Option<String> {
    match value {
        Value::Object(fields) if !fields.is_empty() => Some(lines(fields, false)),
        Value::Array(items) => {
            let keys: Vec<_> = items.first()?.as_object()?.keys().collect();
            let headings: Vec<_> = keys.iter().map(|key| in_words(key).to_uppercase()).collect();
            let rows = items.iter().map(|item| keys.iter().map(|key| Cell::new(inline(&item[key]))).collect());
            Some(table(&headings.iter().map(String::as_str).collect::<Vec<_>>(), rows))
        }
        _ => None,
    }
}

fn inline(value: &Value) -> String {
    let text = match value {
        Value::Null => String::new(),
        Value::Bool(flag) => if *flag { "yes" } else { "no" }.into(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(inline).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| format!("{key}={}", inline(value))).collect::<Vec<_>>().join(", ")
        }
    };
    if text.is_empty() { "-".into() } else { text }
}

/// `createdAt` becomes "Created at".
fn in_words(key: &str) -> String {
    key.char_indices().fold(String::new(), |mut words, (at, c)| {
        if at > 0 && c.is_ascii_uppercase() {
            words.push(' ');
        }
        words.push(if at == 0 { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() });
        words
    })
}
