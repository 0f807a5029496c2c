//! An error says where the fault is and how to mend it, and quotes no secret.

use maas_api::config::{Aggregate, Variables, read_documents};
use maas_api::instances::RabbitInstance;
use maas_api::read;
use maas_domain::Registry;
use proptest::prelude::*;
use proptest::sample::{Index, select};

const YAML: &str = "\
apiVersion: nc.maas.kafka/v2
kind: topic
spec:
  classifier:
    name: orders # größer
    namespace: shop
    tenantId: t1
  numPartitions: 3
  replicationFactor: 1
  externallyManaged: false
";

const JSON: &str = r#"{"apiVersion": "nc.maas.kafka/v2", "kind": "topic", "spec": {
  "classifier": {"name": "größer",
    "namespace": "shop",
    "tenantId": "t1"},
  "numPartitions": 3,
  "replicationFactor": 1,
  "externallyManaged": false}}
"#;

const KEYS: [(&str, &str); 6] = [
    ("spec", "classifier"),
    ("spec.classifier", "namespace"),
    ("spec.classifier", "tenantId"),
    ("spec", "numPartitions"),
    ("spec", "replicationFactor"),
    ("spec", "externallyManaged"),
];

fn fault_in(text: &str) -> String {
    read_documents(text, Variables::new(&Registry::default(), "shop")).err().unwrap().to_string()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_misspelt_key_is_located_and_corrected(
        (path, key) in select(&KEYS[..]),
        (place, slip) in (any::<Index>(), select(&["", "q", "é"][..])),
        (earlier, blank_lines, is_json) in (0..4usize, 0..3usize, any::<bool>()),
        (mark, line_end) in (select(&["", "\u{feff}"][..]), select(&["\n", "\r\n"][..])),
    ) {
        let at = place.index(key.len());
        let typo = format!("{}{slip}{}", &key[..at], &key[at + 1..]);
        let (sound, separator) = if is_json { (JSON, ",") } else { (YAML, "---\n") };
        let mut documents = vec![sound.to_owned(); earlier];
        documents.extend([sound.replace(key, &typo), sound.to_owned()]);
        let text = documents.join(&format!("{}{separator}", "\n".repeat(blank_lines)));
        let text = if is_json { format!("[{text}]") } else { text };
        let is_the_typo = |line: &str| line.contains(&typo) && !line.contains(key);
        let line = text.lines().position(is_the_typo).unwrap() + 1;

        prop_assert_eq!(
            fault_in(&format!("{mark}{}", text.replace('\n', line_end))),
            format!("document {}, line {line}: {path}: unknown key `{typo}`; did you mean `{key}`?", earlier + 1)
        );
    }
}

#[test]
fn a_key_that_is_near_none_gets_the_whole_list() {
    assert_eq!(
        fault_in(&YAML.replace("tenantId", "colour")),
        "document 1, line 7: spec.classifier: unknown key `colour`; expected one of `name`, `namespace`, `tenantId`"
    );
}

#[test]
fn a_value_of_the_wrong_type_is_located() {
    assert_eq!(
        fault_in(&YAML.replace("t1", "no")),
        "document 1, line 7: spec.classifier.tenantId: expected text, found a boolean; put it in quotes"
    );
}

#[test]
fn faults_of_syntax_name_their_document_and_their_cure() {
    let second = |text: &str| fault_in(&format!("{YAML}---\n{text}"));
    let (repeated, tabbed) = (second(&YAML.repeat(2)), second("spec:\n\tname: a\n"));

    assert!(repeated.starts_with("document 2") && repeated.contains("`apiVersion` is given twice"), "{repeated}");
    assert!(tabbed.starts_with("document 2") && tabbed.contains("line 13") && tabbed.contains("not tabs"), "{tabbed}");
}

#[test]
fn a_fault_in_an_aggregate_names_its_service() {
    let services = serde_json::json!([{"serviceName": "cart", "config": YAML.replace("tenantId", "tenant")}]);
    let body = format!("apiVersion: nc.maas.config/v2\nkind: config\nspec: {{services: {services}}}");
    let aggregate = Aggregate::read(&body, None).unwrap();

    let fault = aggregate.documents(Variables::new(&Registry::default(), "shop")).err().unwrap().to_string();
    assert!(fault.starts_with("service 'cart', document 1, line 7: spec.classifier: unknown key `tenant`"), "{fault}");
}

#[test]
fn a_password_is_never_quoted() {
    let bodies = [r#"{"password": 73519}"#, r#"{"password": ["73519"]}"#, r#"{"password": "73519"#, r#""73519""#];
    for body in bodies {
        let fault = read::json::<RabbitInstance>(body.as_bytes()).unwrap_err().to_string();

        assert!(!fault.contains("73519"), "{fault}");
    }
}
