"""The requests of the published Go and Java clients, field for field."""

import pytest
from harness import differs
from harness.kafka_api import classifier, declare, names


def go_request(agent, **options):
    return {"classifier": classifier(agent), "numPartitions": 0, "replicationFactor": "", **options}


def test_go_creates_gets_and_deletes(agent, kafka, ns):
    agent.post("/api/v1/kafka/topic/get-by-classifier", classifier(agent), expect=404)

    topic = agent.post("/api/v1/kafka/topic", go_request(agent), expect=201).json()
    assert topic["classifier"] == classifier(agent)
    assert topic["requestedSettings"] == {"numPartitions": 0, "replicationFactor": 0}
    assert topic["actualSettings"]["numPartitions"] == 1
    assert agent.post("/api/v1/kafka/topic", go_request(agent), expect=200).json() == topic
    assert agent.post("/api/v1/kafka/topic/get-by-classifier", classifier(agent), expect=200).json() == topic

    unset = {"topic": "", "namespace": "", "instance": "", "template": 0, "leaveRealTopicIntact": False}
    agent.delete("/api/v1/kafka/topic", {"classifier": classifier(agent), **unset}, expect=200)
    assert not kafka.has(topic["name"])


def test_go_with_options(agent, kafka, ns):
    kafka.create(ns)
    body = go_request(agent, name=ns, numPartitions=2, replicationFactor="1", configs={"flush.ms": "1000"})

    topic = agent.post("/api/v1/kafka/topic?onTopicExists=merge", body, expect=201).json()

    assert topic["requestedSettings"] == {"numPartitions": 2, "replicationFactor": 1, "configs": {"flush.ms": "1000"}}
    assert kafka.overrides(ns) == {"flush.ms": "1000"}


def test_java_creates_gets_searches_and_deletes(agent, kafka, ns):
    body = {"classifier": classifier(agent), "minNumPartitions": 2, "replicationFactor": "inherit", "versioned": True}
    topic = agent.post("kafka/topic?onTopicExists=fail", body, expect=201).json()
    assert (topic["versioned"], topic["actualSettings"]["numPartitions"]) == (True, 2)
    assert agent.post("kafka/topic/get-by-classifier", classifier(agent), expect=200).json() == topic
    assert agent.post("kafka/topic/search", {"topic": topic["name"], "namespace": ns}, expect=200).json() == [topic]

    first, second = (agent.delete("kafka/topic", {"classifier": classifier(agent)}, expect=200).json() for _ in "12")
    assert (names(first["deletedSuccessfully"]), first["failedToDelete"]) == ([topic["name"]], None)
    assert second["deletedSuccessfully"] is None
    assert not kafka.has(topic["name"])


def test_java_may_send_a_null_tenant(agent):
    wanted = classifier(agent, tenantId=None)

    topic = agent.post("kafka/topic?onTopicExists=fail", {"classifier": wanted}, expect=201).json()

    assert topic["classifier"] == classifier(agent)
    assert agent.post("kafka/topic/get-by-classifier", wanted, expect=200).json() == topic


def test_java_streams_asks_for_broker_defaults_with_minus_one(agent):
    body = {"classifier": classifier(agent), "numPartitions": -1, "replicationFactor": "-1"}

    topic = agent.post("kafka/topic?onTopicExists=fail", body, expect=201).json()

    assert topic["requestedSettings"] == {"numPartitions": -1, "minNumPartitions": 0, "replicationFactor": -1}
    assert (topic["actualSettings"]["numPartitions"], topic["actualSettings"]["replicationFactor"]) == (1, 1)
    assert agent.post("kafka/topic?onTopicExists=fail", body, expect=200).json() == topic


@pytest.mark.parametrize(
    "path, defaults",
    [
        pytest.param("/api/v1/kafka/topic", {"numPartitions": 0, "replicationFactor": ""}, id="Go"),
        pytest.param("kafka/topic?onTopicExists=fail", {}, id="Java"),
        pytest.param("kafka/topic?onTopicExists=fail", {"numPartitions": -1, "replicationFactor": "-1"}, id="Streams"),
    ],
)
def test_a_client_that_starts_sees_the_declared_topic_and_leaves_it_so(agent, path, defaults):
    declare(agent, "topic", numPartitions=3)

    topic = agent.post(path, {"classifier": classifier(agent), **defaults}, expect=200).json()

    assert topic["actualSettings"].get("numPartitions") == differs("kafka D8", ours=3, original=None)
    assert (topic["requestedSettings"]["numPartitions"] == 3) == differs("kafka D7", ours=True, original=False)
