//! No input panics, and none takes more than its share of time or memory.

use maas_api::config::{Aggregate, Resource, Variables, read_documents};
use maas_api::read::{self, MAX_DEPTH, MAX_DOCUMENTS, MAX_WEIGHT, Source};
use maas_domain::Registry;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::read;

/// With no document or line: the parser never saw the text.
const REFUSED_UNPARSED: &str = "values are nested more than 128 levels deep";

/// Items of a flow list, most of which look as if they closed it.
const DECOYS: [&str; 19] = [
    "[a]: ']' # ]\n, ",
    "'a'# ]\n, ",
    "? a\n b: !t &b [']'], ",
    "",
    "\"]\", ",
    "']', ",
    "'it''s ]', ",
    "\"\\\"]\", ",
    "\"\\\\\", ']', ",
    "'\\', \"]\", ",
    "it's, ']', ",
    "a \"b, \"]\", ",
    "a#b, ']', ",
    "a # ]\n, ",
    " # ]\r",
    " # ]\u{2028}",
    "!<]> a, ",
    "&a ']', ",
    "{\"a\":\"}]\", ? '}]' : b}, ",
];

/// Lines before the brackets, which look as if they opened a quote or a comment.
const PRELUDES: [&str; 6] = ["", "a: it's\n", "a: 5\"\n", "# [\"\n", "a: |\n  ['\n", "a: b[ \"c\n"];

const ORDINARY_LINES: [&str; 10] = [
    "- an open [",
    "- pattern: \"^a\\\\{\"",
    "- routing_key: a[#] # [sic",
    "- name: \"maas.{{namespace}}.{{name}}\"",
    "- pattern: ^[a-z]+\\.[0-9]{2}$",
    "- {pattern: '^[^.]*$', note: it's fine}",
    "- a ] and a } too many",
    "# see [1",
    "- config: |\n    {\"a\": [\"[\", '{']}",
    "- \"{\\\"a\\\": [1]}\"",
];

const MARKS: [&[u8]; 3] = [b"", b"\xff\xfe", b"\xfe\xff"];

const FRAGMENTS: [&str; 36] = [
    "[",
    "]",
    "{",
    "}",
    ",",
    ": ",
    "? ",
    "- ",
    "\n",
    "\n  ",
    "\r",
    "\t",
    "'",
    "\"",
    "\\",
    " #",
    "&a ",
    "*a",
    "<<: ",
    "!",
    "!!str ",
    "!!int ",
    "|\n",
    "---\n",
    "...\n",
    "%",
    "é",
    "\u{feff}",
    "\0",
    "1e999",
    "-1_",
    ".nan",
    "no",
    "${NAMESPACE}",
    "apiVersion: nc.maas.kafka/v2\nkind: topic\nspec: ",
    "apiVersion: nc.maas.config/v2\nkind: config\nspec: ",
];

fn nested(depth: usize) -> String {
    format!("{{\"a\": {}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1))
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_bytes_panic(mark in select(&MARKS[..]), bytes in vec(any::<u8>(), 0..24)) {
        let body = [mark, &bytes].concat();
        let _ = (read(&body), read::json_tree(&body));
    }

    #[test]
    fn no_text_panics(texts in vec(vec(select(&FRAGMENTS[..]), 0..12), 8)) {
        let registry = Registry::default();
        let variables = Variables::new(&registry, "shop");
        for text in texts.iter().map(|fragments| fragments.concat()) {
            let _ = (read::json_tree(text.as_bytes()), read_documents(&text, variables), Resource::read(&text, false));
            let _ = Aggregate::read(&text, Some(variables)).map(|aggregate| aggregate.documents(variables));
        }
    }

    #[test]
    fn deep_brackets_are_refused_before_parsing_whatever_hides_them(
        prelude in select(&PRELUDES[..]),
        decoys in vec(select(&DECOYS[..]), 1..4),
    ) {
        let level = format!("[{}", decoys.concat());
        let text = |depth| format!("{prelude}z: {}{}", level.repeat(depth), "]".repeat(depth));

        // The parser agrees that none of the decoys closes anything.
        prop_assert!(serde_yaml::from_str::<serde::de::IgnoredAny>(&text(3)).is_ok(), "{}", text(3));
        prop_assert_eq!(read(text(2 * MAX_DEPTH + 1)), Err(REFUSED_UNPARSED.to_owned()));
    }
}

#[test]
fn brackets_in_ordinary_text_are_not_nesting() {
    for lines in ORDINARY_LINES.map(String::from).into_iter().chain([ORDINARY_LINES.join("\n")]) {
        let text = format!("items:\n{}", format!("{lines}\n").repeat(3 * MAX_DEPTH));

        assert_eq!(read(text).err(), None, "{lines}");
    }
}

#[test]
fn values_may_be_nested_to_the_limit_and_no_further() {
    for (depth, is_read) in [(MAX_DEPTH, true), (MAX_DEPTH + 1, false), (100_000, false)] {
        assert_eq!(read::json_tree(nested(depth).as_bytes()).is_ok(), is_read, "REST, {depth}");
        assert_eq!(read(nested(depth)).is_ok(), is_read, "JSON, {depth}");
        assert_eq!(read(format!("---\n{}", nested(depth))).is_ok(), is_read, "flow style, {depth}");
        assert_eq!(read(format!("a:\n{}b", "- ".repeat(depth - 1))).is_ok(), is_read, "block style, {depth}");
    }
    assert!(read("a: &a [*a]").is_err());
}

#[test]
fn an_alias_counts_as_much_as_what_it_stands_for() {
    let repeated = |value: &str, times| format!("a: &a {value}\nb: [{}]", "*a,".repeat(times));
    let zeros = "0".repeat(100_000);
    let escaped_zeros = format!("!!float \"0.{}\"", "\\x30".repeat(50_000));

    for value in ["z".repeat(100_000), format!("0.{zeros}"), format!("0x{zeros}"), escaped_zeros] {
        assert!(read(repeated(&value, 2)).is_ok());
        assert!(read(repeated(&value, 200)).unwrap_err().contains("too many values"));
    }
}

#[test]
fn the_weight_of_a_text_counts_its_aliases() {
    let text = format!("a: &a {}\nb: [{}]", "z".repeat(10_000), "*a,".repeat(499));

    assert!((5_000_000..MAX_WEIGHT).contains(&Source::parse(&text).unwrap().weight()));
}

#[test]
fn a_tag_directive_is_refused() {
    for before in ["", "# note\r", "a: 1\n...\n"] {
        assert!(read(format!("{before}%TAG !a! tag:long:\n---\nb: !a!c 1")).unwrap_err().contains("%TAG"));
    }
}

#[test]
fn documents_are_counted_in_both_forms() {
    for (count, is_read) in [(MAX_DOCUMENTS, true), (MAX_DOCUMENTS + 1, false)] {
        assert_eq!(read("--- {}\n".repeat(count)).is_ok(), is_read);
        assert_eq!(read(format!("[{}]", vec!["{}"; count].join(","))).is_ok(), is_read);
    }
}

#[test]
fn what_could_not_be_stored_and_loaded_again_is_refused() {
    let bodies = [
        (r#"{"a": "\u0000"}"#, "NUL"),
        (r#"{"\u0000": 1}"#, "NUL"),
        (r#"{"$serde_json::private::RawValue": 1, "externalId": "t"}"#, "cannot begin with"),
        (r#"{"a": {"\u0024serde_json::private::RawValue": "[]"}}"#, "cannot begin with"),
    ];
    for (body, cause) in bodies {
        assert!(read::json_tree(body.as_bytes()).unwrap_err().to_string().contains(cause), "{body}");
        assert!(read(body).unwrap_err().contains(cause), "{body}");
        assert!(read(format!("---\n{body}")).unwrap_err().contains(cause), "{body}");
    }
}
