"""The watch, lazy-topic and template requests of the published clients."""

import pytest
import requests
from harness import differs
from harness.kafka_api import ask, classifier, declare, declare_template


def test_java_hangs_up_on_a_watch_and_asks_again(new_maas, kafka, ns):
    server = new_maas()
    server.register(kafka, "k1")
    agent = server.account(ns)
    path = "/api/v2/kafka/topic/watch-create?timeout=60s"
    with pytest.raises(requests.Timeout):
        agent.post(path, [classifier(agent)], timeout=0.5)

    ask(agent)

    (topic,) = agent.post(path, [classifier(agent)], expect=200).json()
    assert topic["classifier"] == classifier(agent)
    assert topic["actualSettings"]["numPartitions"] == 1


def test_go_recognises_its_watch_only_by_the_whole_classifier(agent):
    ask(agent)
    watched = classifier(agent, team="billing")

    (topic,) = agent.post("/api/v2/kafka/topic/watch-create?timeout=60s", [watched], expect=200).json()

    assert topic["classifier"] == differs("kafka D5", ours=watched, original=classifier(agent))


def test_java_asks_for_the_lazy_topic_of_a_tenant(agent):
    declare(agent, "lazy-topic", numPartitions=2)
    body = classifier(agent, tenantId="t1")
    for status in 201, 200:
        topic = agent.post("/api/v2/kafka/lazy-topic", body, expect=status).json()
        assert (topic["classifier"], topic["actualSettings"]["numPartitions"]) == (body, 2)


def test_java_deletes_a_template_with_every_other_field_unset(agent, ns):
    declare_template(agent)
    nulls = dict.fromkeys(["namespace", "replicationFactor", "replicaAssignment", "configs"])
    body = {"name": "small", "numPartitions": 0, "minNumPartitions": 0, **nulls}

    removed = agent.delete("/api/v2/kafka/topic-template", body, expect=200).json()

    assert (removed["name"], removed["namespace"]) == ("small", ns)
    agent.delete("/api/v2/kafka/topic-template", body, expect=404)
