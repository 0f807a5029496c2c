//! YAML that our reader gives back unchanged. `serde_yaml` would leave `no` and `${NAMESPACE}` bare, and the reader
//! takes those for a boolean and a variable.

use std::fmt::Write;

use serde_json::Value;

const NOT_TEXT: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];

pub(super) fn yaml(value: &Value) -> String {
    let mut text = String::new();
    block(value, "", &mut text);
    text
}

/// It begins where `out` ends, and its further lines get `indent`.
fn block(value: &Value, indent: &str, out: &mut String) {
    let deeper = format!("{indent}  ");
    match value {
        Value::Object(entries) if !entries.is_empty() => {
            for (place, (key, value)) in entries.iter().enumerate() {
                out.extend([if place == 0 { "" } else { indent }, &scalar(key), ":"]);
                let is_nested = value.as_object().is_some_and(|it| !it.is_empty()) || has_blocks(value);
                out.extend(if is_nested { ["\n", &deeper] } else { [" ", ""] });
                block(value, &deeper, out);
            }
        }
        Value::Array(items) if has_blocks(value) => {
            for (place, item) in items.iter().enumerate() {
                out.extend([if place == 0 { "" } else { indent }, "- "]);
                block(item, &deeper, out);
            }
        }
        Value::String(text) if is_literal(text) => {
            out.push_str("|\n");
            text.lines().for_each(|line| out.extend([indent, line, "\n"]));
        }
        Value::String(text) => out.extend([&scalar(text), "\n"]),
        other => out.extend([other.to_string().as_str(), "\n"]),
    }
}

/// A list of numbers goes on one line.
fn has_blocks(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.iter().all(Value::is_number))
}

fn is_literal(text: &str) -> bool {
    let is_whole_lines = text.starts_with(|c: char| c.is_ascii_alphabetic()) && text.ends_with('\n');
    is_whole_lines
        && text.lines().all(|line| !line.trim().is_empty())
        && !text.contains("${")
        && text.chars().all(|c| c == '\n' || is_printable(c))
}

fn is_printable(c: char) -> bool {
    !c.is_control() && !['\u{2028}', '\u{2029}', '\u{feff}', '\u{fffe}', '\u{ffff}'].contains(&c)
}

fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c));
    if is_word && !NOT_TEXT.iter().any(|word| word.eq_ignore_ascii_case(text)) {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for (at, c) in text.char_indices() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            _ if is_printable(c) && !text[at..].starts_with("${") => quoted.push(c),
            _ => drop(write!(quoted, "\\u{:04x}", u32::from(c))),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use maas_domain::Registry;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;
    use crate::config::Variables;
    use crate::read::Source;

    fn text() -> impl Strategy<Value = String> {
        let pieces = prop::sample::select(vec![
            "no",
            "Y",
            "null",
            "~",
            "1e3",
            "0x1f",
            "a",
            "b.c",
            "${NAMESPACE}",
            "<<",
            ": ",
            " #",
            "- ",
            "\n",
            "\r",
            "\t",
            " ",
            "\"",
            "'",
            "\\",
            "é",
            "\u{85}",
            "\u{2028}",
            "\u{feff}",
            "---",
            "&x",
            "*x",
            "[",
            "{{name}}",
            "%TAG",
            "😀",
        ]);
        prop::collection::vec(pieces, 0..5).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::with_cases(1000) })]

        #[test]
        fn what_is_written_reads_back(value in prop_oneof![
            text().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            Just(json!(0.5)),
            Just(json!(true)),
            Just(Value::Null),
        ].prop_recursive(3, 20, 4, |inner| prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ])) {
            let (document, registry) = (json!({"spec": value}), Registry::default());
            let written = Variables::new(&registry, "shop").expand(&yaml(&document)).unwrap();
            let source = Source::parse(&written).map_err(|error| TestCaseError::fail(format!("{error}\n{written}")))?;
            prop_assert_eq!(source.documents[0].to_json(), document, "{}", written);
        }
    }
}
