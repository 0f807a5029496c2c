"""Config files as people and their editors really save them."""

import json
from textwrap import indent

import pytest
from harness import differs
from harness.platform_api import as_yaml, outcomes, topic_document, topics_of

CONFIG = "/api/v1/config"
BOM = "\ufeff"

TWO_DOCUMENTS = {
    "plain": lambda a, b: f"{a}---\n{b}",
    "no final newline": lambda a, b: f"{a}---\n{b}".rstrip(),
    "leading and trailing separators": lambda a, b: f"\n---\n{a}---\n---\n{b}---\n",
    "comments": lambda a, b: f"# für Bestellungen\n--- # one\n{a}# end\n---\n# kind: topic\n---\n{b}",
    "end markers": lambda a, b: f"{a}...\n---\n{b}...\n",
    "CRLF": lambda a, b: f"---\n{a}---\n{b}".replace("\n", "\r\n"),
    "BOM": lambda a, b: f"{BOM}{a}---\n{b}",
    "BOM, separator and CRLF": lambda a, b: f"{BOM}---\n{a}---\n{b}".replace("\n", "\r\n"),
    "two files with BOMs joined": lambda a, b: f"{BOM}{a}---\n{BOM}{b}",
}
ONE_DOCUMENT = {
    "JSON object": lambda d: "\n  " + json.dumps(d),
    "JSON array indented with tabs": lambda d: json.dumps([d], indent="\t"),
    "JSON object after a BOM": lambda d: BOM + json.dumps(d),
    "indented YAML": lambda d: indent(as_yaml(d), "    "),
    "UTF-16": lambda d: (BOM + as_yaml(d)).encode("utf-16-le"),
}
REFUSED_BY_THE_ORIGINAL = {
    "directive": (400, lambda d: "%YAML 1.1\n---\n" + as_yaml(d)),
    "indented after a separator": (400, lambda d: "---\n" + indent(as_yaml(d), "  ")),
    "flow style": (400, lambda d: json.dumps(d).replace('"', "")),
    "JSON array after a BOM": (500, lambda d: BOM + json.dumps([d])),
}
UNPARSABLE = {
    "unclosed list": "spec: [1, 2\n",
    "tab indentation": "spec:\n\tname: x\n",
    "unknown alias": "spec: *nowhere\n",
    "endless nesting": "spec: " + "[" * 20_000,
}


@pytest.mark.parametrize("style", TWO_DOCUMENTS)
def test_both_documents_are_applied(agent, kafka, ns, style):
    body = TWO_DOCUMENTS[style](as_yaml(topic_document(ns, "first")), as_yaml(topic_document(ns, "second")))

    assert outcomes(agent.post(CONFIG, body, expect=200).json()) == ["ok", "ok"]
    assert set(topics_of(kafka, ns)) == {"first", "second"}


@pytest.mark.parametrize("style", ONE_DOCUMENT)
def test_single_document_is_read_unchanged(agent, ns, style):
    [entry] = agent.post(CONFIG, ONE_DOCUMENT[style](topic_document(ns)), expect=200).json()
    assert entry["request"] == topic_document(ns)


@pytest.mark.parametrize("style", REFUSED_BY_THE_ORIGINAL)
def test_other_valid_files_are_accepted_too(agent, kafka, ns, style):
    refusal, write = REFUSED_BY_THE_ORIGINAL[style]

    agent.post(CONFIG, write(topic_document(ns)), expect=differs("platform D18", ours=200, original=refusal))

    assert set(topics_of(kafka, ns)) == differs("platform D18", ours={"orders"}, original=set())


@pytest.mark.parametrize("fault", UNPARSABLE)
def test_syntax_error_anywhere_changes_nothing(agent, kafka, ns, fault):
    reply = agent.post(CONFIG, f"{as_yaml(topic_document(ns))}---\n{UNPARSABLE[fault]}", expect=400)

    assert isinstance(reply.json(), str)
    assert not topics_of(kafka, ns)


def test_repeated_key_is_refused(agent, kafka, ns):
    body = as_yaml(topic_document(ns, numPartitions=1)) + "  numPartitions: 2\n"

    agent.post(CONFIG, body, expect=differs("platform D18", ours=400, original=200))

    assert topics_of(kafka, ns) == differs("platform D18", ours={}, original={"orders": 2})


def test_anchors_and_merge_keys_share_settings(agent, rabbit, ns):
    body = f"""
apiVersion: nc.maas.rabbit/v1
kind: vhost
spec:
  classifier: {{name: jobs, namespace: {ns}}}
  entities:
    queues:
      - &base
        name: first
        durable: true
        arguments: &limits {{x-max-length: 5, x-message-ttl: 86400000}}
      - <<: *base
        name: copy
      - name: longer
        durable: true
        arguments:
          <<: *limits
          x-max-length: 9
"""
    agent.post(CONFIG, body, expect=200)

    for name, length in ("first", 5), ("copy", 5), ("longer", 9):
        arguments = rabbit.get("queues", f"maas.{ns}.jobs", name)["arguments"]
        assert (arguments["x-max-length"], arguments["x-message-ttl"]) == (length, 86400000)
        assert "<<" not in arguments


def test_yes_and_no_are_booleans_unless_quoted(agent, kafka, rabbit, ns):
    body = f"""
apiVersion: nc.maas.kafka/v1
kind: topic
spec:
  classifier: {{name: "no", namespace: {ns}}}
  externallyManaged: no
---
apiVersion: nc.maas.rabbit/v1
kind: vhost
spec:
  classifier: {{name: jobs, namespace: {ns}}}
  entities:
    exchanges:
      - {{name: "on", type: topic, durable: yes, auto_delete: off}}
"""
    agent.post(CONFIG, body, expect=200)

    exchange = rabbit.get("exchanges", f"maas.{ns}.jobs", "on")
    assert (exchange["durable"], exchange["auto_delete"]) == (True, False)
    assert set(topics_of(kafka, ns)) == {"no"}


def test_dashes_inside_a_value_do_not_split_the_document(agent, ns):
    body = as_yaml(topic_document(ns, "a---b")) + "pragma:\n  kube-secret: |\n    one\n    ---\n    two\n"

    [entry] = agent.post(CONFIG, body, expect=200).json()

    assert entry["request"]["pragma"]["kube-secret"] == "one\n---\ntwo\n"
    assert entry["result"]["data"]["name"] == f"maas.{ns}.a---b"
