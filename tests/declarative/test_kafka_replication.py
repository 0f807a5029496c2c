"""Changing the replicas of a topic. The test clusters have one broker, so only refusals show."""

import pytest
from harness import differs
from harness.kafka_api import ask, find


@pytest.mark.parametrize("change", [{"replicationFactor": 2}, {"replicaAssignment": {"0": [7]}}], ids=str)
def test_replicas_on_brokers_that_do_not_exist_are_refused(agent, change):
    topic = ask(agent)
    ask(agent, expect=differs("kafka D20", ours=400, original=500), **change)
    assert find(agent) == topic


def test_the_factor_is_checked_even_when_partitions_grow(agent, kafka):
    name = ask(agent)["name"]
    ask(agent, numPartitions=2, replicationFactor=2, expect=differs("kafka D9", ours=400, original=200))
    assert kafka.topics(name) == {name: differs("kafka D9", ours=1, original=2)}


def test_naming_the_replicas_that_a_topic_has_is_accepted(agent):
    actual = ask(agent, numPartitions=2)["actualSettings"]

    ask(agent, replicaAssignment={"0": [1], "1": [1]}, expect=200)
    ask(agent, replicationFactor=1, configs={"retention.ms": "60000"}, expect=200)

    topic = find(agent)
    assert topic["requestedSettings"]["replicationFactor"] == 1
    assert topic["actualSettings"]["replicaAssignment"] == actual["replicaAssignment"]
