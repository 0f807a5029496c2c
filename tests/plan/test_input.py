"""What a plan takes, who may send it, and where its errors point."""

import json

import pytest
from harness.docs import ROOT
from harness.platform_api import as_yaml, document, members, topic_document
from operations.calls import OPS
from plan.calls import brief, plan, settle

FAULTY = """\
apiVersion: nc.maas.kafka/v2
kind: topic
spec:
  numPartition: 3
  classifier: {namespace: ${NAMESPACE}, nmae: "é", name: a}
---
apiVersion: nc.maas.kafka/v2
kind: topik
"""
AGGREGATE = """\
apiVersion: nc.maas.config/v2
kind: config
spec:
  services:
    - serviceName: cart
      config: |
        apiVersion: nc.maas.kafka/v2
        kind: topic
        spec:
          classifier: {name: a, namespace: ${NAMESPACE}}
          config: {}
    - serviceName: stock
      config: "kind: [topic"
"""


def places(reply):
    return [tuple(it.get(key) for key in ("file", "service", "document", "line", "column")) for it in reply["errors"]]


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_errors_name_file_line_and_column(agent, saved):
    texts = {"a.yaml": FAULTY, "b.yaml": AGGREGATE, "c.yaml": "a: 1\n b: 2\n"}
    files = [{"name": name, "text": saved(text)} for name, text in texts.items()]

    reply = plan(agent, {"files": files, "shared": "kind: topic"}, clean=False)

    assert places(reply) == [
        ("MAAS_CONFIG", None, 1, 1, 1),
        ("a.yaml", None, 1, 4, 3),
        ("a.yaml", None, 1, 5, 41),
        ("a.yaml", None, 2, 8, 1),
        ("b.yaml", "cart", 1, 11, 11),
        ("b.yaml", "stock", None, 13, 7),
        ("c.yaml", None, None, 2, 3),
    ]


def test_shared_documents_and_files_run_in_the_order_of_an_aggregate(agent, ns):
    files = [{"name": "template.yaml", "text": as_yaml(document("topic-template", name="small"))}]

    planned = settle(agent, {"files": files, "shared": as_yaml(topic_document(ns, template="small"))})

    assert brief(planned) == {"create template small", "create topic orders"}


@pytest.mark.parametrize("name", ["maas-configuration.yaml", "examples/aggregated/versioned-vhost.yaml"])
def test_samples_settle(agent, ns, name):
    assert settle(agent, (ROOT / "config" / name).read_text().replace("demo", ns))["changes"]


def test_manager_needs_no_header_when_the_input_names_the_namespace(maas, ns):
    text = as_yaml(document("config", "nc.maas.config/v2", **{"namespace": ns, "base-namespace": f"{ns}-base"}))

    assert plan(maas.manager, topic_document(ns))["namespace"] == ns
    assert brief(plan(maas.manager, text)) == {f"create composite {ns}-base"}
    assert members(maas.manager, f"{ns}-base") is None
    assert "X-Origin-Namespace" in maas.manager.post(f"{OPS}/plan", FAULTY, expect=400).text


@pytest.mark.parametrize("route", ["plan", "apply"])
def test_agent_stays_in_its_own_namespace(maas, agent, ns, route):
    foreign = document("config", "nc.maas.config/v2", namespace=f"{ns}-b", shared=json.dumps(topic_document(f"{ns}-b")))

    agent.post(f"{OPS}/{route}", foreign, expect=403)
    agent.acting_in(f"{ns}-b").post(f"{OPS}/{route}", topic_document(f"{ns}-b"), expect=403)
    maas.anonymous.post(f"{OPS}/{route}", topic_document(ns), expect=403)
    maas.account(ns, roles=["bgoperator"]).post(f"{OPS}/{route}", topic_document(ns), expect=403)


def test_too_many_documents_are_refused_across_files(agent):
    files = [{"name": f"{number}.json", "text": json.dumps([{}] * 6000)} for number in range(3)]

    errors = plan(agent, {"files": files}, clean=False)["errors"]

    assert [it["file"] for it in errors if "at most" in it["message"]] == ["1.json"]
    assert all(it["file"] != "2.json" for it in errors)
