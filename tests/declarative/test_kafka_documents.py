"""Several Kafka documents in one request."""

import pytest
import yaml
from harness import differs
from harness.kafka_api import apply_v2, ask, classifier, declare_template, document, find


def topic(agent, kind="topic", name="orders", **spec):
    return document(kind, {"classifier": classifier(agent, name), **spec})


def test_v1_applies_in_the_order_given_and_goes_on_after_a_failure(agent):
    documents = [
        topic(agent, name="early", template="small"),
        document("topic-template", {"name": "small"}),
        topic(agent, name="late", template="small"),
    ]

    entries = agent.post("/api/v1/config", yaml.safe_dump_all(documents), expect=500).json()

    assert [entry["result"]["status"] for entry in entries] == ["error", "ok", "ok"]
    assert find(agent, "early") is None
    assert find(agent, "late")


def test_v2_applies_deletions_designators_and_templates_before_topics(agent, kafka, kafka2, ns):
    name = ask(agent)["name"]

    apply_v2(
        agent,
        topic(agent, template="small"),
        document("topic-template", {"name": "small", "numPartitions": 2}),
        document("instance-designator", {"namespace": ns, "defaultInstance": "k2"}),
        topic(agent, "topic-delete"),
    )

    assert (kafka.topics(name), kafka2.topics(name)) == ({}, {name: 2})


def test_v2_deletes_topics_before_their_template(agent):
    declare_template(agent)
    ask(agent, template="small")
    documents = document("topic-template-delete", {"name": "small"}), topic(agent, "topic-delete")

    reply = apply_v2(agent, *documents, expect=differs("kafka D16", ours=200, original=None))

    assert find(agent) is None
    assert (agent.get("kafka/topic-templates", expect=200).json() == []) == (reply["status"] == "ok")


@pytest.mark.parametrize(
    "kind, status",
    [("topic", differs("kafka D24", ours=400, original=500)), ("lazy-topic", 400), ("tenant-topic", 400)],
)
def test_v2_names_a_number_that_it_cannot_read(agent, kind, status):
    reply = apply_v2(agent, topic(agent, kind, replicationFactor="several"), expect=status)
    assert reply["status"] == "error"
    assert "several" in reply["error"]


@pytest.mark.parametrize("factor", ["inherit", -1, 1, "1"], ids=repr)
@pytest.mark.parametrize("kind", ["lazy-topic", "tenant-topic"])
def test_definitions_take_every_spelling_of_a_factor(agent, kind, factor):
    apply_v2(agent, {**topic(agent, kind, replicationFactor=factor), "apiVersion": "nc.maas.kafka/v1"})
    path = "kafka/tenant-topics" if kind == "tenant-topic" else "kafka/lazy-topics/definitions"
    (record,) = agent.get(path, expect=200).json()
    assert record["replicationFactor"] == (-1 if factor == "inherit" else int(factor))


@pytest.mark.parametrize(
    "kind", ["instance-designator", "topic-delete", "tenant-topic-delete", "topic-template-delete"]
)
def test_newer_kinds_do_not_exist_in_v1(agent, kind):
    (entry,) = agent.post("/api/v1/config", document(kind, {}, apiVersion="nc.maas.kafka/v1"), expect=500).json()
    assert entry["result"]["status"] == "error"
