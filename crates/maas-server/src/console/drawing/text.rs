//! Names and attributes as the drawing shows them.

use serde_json::Value;

/// Of a label, in letters of a fixed width.
const MAX_CELLS: usize = 28;

/// Letters of East Asian scripts and emoji take two, and so may anything else that a font has to borrow.
fn cells_of(letter: char) -> usize {
    if letter < '\u{530}' || letter == '…' { 1 } else { 2 }
}

pub fn cells(text: &str) -> usize {
    text.chars().map(cells_of).sum()
}

/// An AMQP channel is named `client -> broker (number)`, and the broker's address is the same in all of them.
pub fn client_label(name: &str) -> String {
    let short =
        name.split_once(" -> ").and_then(|(client, rest)| Some(format!("{client} ({}", rest.split_once(" (")?.1)));
    label(short.as_deref().unwrap_or(name))
}

/// A long name loses its middle, and keeps more of its end, where the names of one namespace differ.
pub fn label(name: &str) -> String {
    if cells(name) <= MAX_CELLS {
        return name.to_owned();
    }
    let start = String::from_iter(within(name.chars(), MAX_CELLS / 3));
    let end = within(name.chars().rev(), MAX_CELLS - cells(&start) - 1);
    format!("{start}…{}", String::from_iter(end.iter().rev()))
}

fn within(letters: impl Iterator<Item = char>, room: usize) -> Vec<char> {
    let fitting = letters.scan(room, |left, letter| {
        *left = left.checked_sub(cells_of(letter))?;
        Some(letter)
    });
    fitting.collect()
}

/// `requestedBy` becomes `Requested by`.
pub fn heading(key: &str) -> String {
    let spelled = key.chars().enumerate().map(|(index, letter)| match index {
        0 => letter.to_uppercase().to_string(),
        _ if letter.is_uppercase() => format!(" {}", letter.to_lowercase()),
        _ => letter.to_string(),
    });
    spelled.collect()
}

/// A line for each item of a list, and for each key of an object.
pub fn value(of: &Value) -> String {
    let lines = |lines: Vec<String>| if lines.is_empty() { "—".to_owned() } else { lines.join("\n") };
    match of {
        Value::String(text) => text.clone(),
        Value::Bool(is_so) => if *is_so { "yes" } else { "no" }.to_owned(),
        Value::Array(items) => lines(items.iter().map(value).collect()),
        Value::Object(keys) => match (of["microservice"].as_str(), of["namespace"].as_str()) {
            (Some(""), Some(namespace)) => format!("(unnamed) in {namespace}"),
            (Some(name), Some(namespace)) => format!("{name} in {namespace}"),
            _ => lines(keys.iter().map(|(key, it)| format!("{key}: {}", value(it))).collect()),
        },
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_label_keeps_both_ends() {
        assert_eq!(label("maas.shop.orders"), "maas.shop.orders");
        assert_eq!(label("maas.a-namespace-with-a-long-name.orders"), "maas.a-na…a-long-name.orders");
        assert_eq!(client_label("10.0.0.7:53710 -> 10.0.0.1:5672 (14)"), "10.0.0.7:53710 (14)");
        assert_eq!(label(&"注".repeat(20)), format!("{}…{}", "注".repeat(4), "注".repeat(9)));
    }
}
