"""Get-or-create of a topic that exists, with other settings."""

import pytest
from harness import differs, eventually
from harness.kafka_api import ask, find

REFUSED = differs("kafka D20", ours=400, original=500)
RETENTION = {"retention.ms": "60000"}
FLUSH = {"flush.ms": "1000"}


def test_a_config_changes(agent, kafka):
    ask(agent, configs=RETENTION)

    topic = ask(agent, configs={"retention.ms": "90000"}, expect=200)

    assert topic["requestedSettings"]["configs"] == {"retention.ms": "90000"}
    assert topic["actualSettings"]["configs"]["retention.ms"] == "90000"
    assert kafka.overrides(topic["name"]) == {"retention.ms": "90000"}
    assert find(agent) == topic


def test_the_effective_configs_can_be_edited_and_sent_back(agent):
    edited = {**ask(agent, configs=RETENTION)["actualSettings"]["configs"], **FLUSH}
    topic = ask(agent, configs=edited, expect=200)
    assert topic["requestedSettings"]["configs"] == topic["actualSettings"]["configs"] == edited


def test_setting_one_key_keeps_those_set_before(agent, kafka):
    ask(agent, configs=RETENTION)

    topic = ask(agent, configs=FLUSH, expect=200)

    expected = differs("kafka D21", ours=RETENTION | FLUSH, original=FLUSH)
    assert kafka.overrides(topic["name"]) == topic["requestedSettings"]["configs"] == expected


def test_leaving_a_key_out_does_not_remove_it(agent, kafka):
    name = ask(agent, configs=RETENTION | FLUSH)["name"]
    ask(agent, configs=FLUSH, expect=200)
    ask(agent, numPartitions=2, expect=200)
    assert kafka.overrides(name) == RETENTION | FLUSH


def test_overrides_that_someone_else_set_are_left_alone(agent, kafka):
    name = ask(agent)["name"]
    kafka.set_config(name, "retention.ms", "60000")

    ask(agent, configs=FLUSH, expect=200)

    assert kafka.overrides(name) == differs("kafka D21", ours=RETENTION | FLUSH, original=FLUSH)


def test_partitions_and_configs_change_together(agent, kafka):
    name = ask(agent, numPartitions=1)["name"]

    ask(agent, numPartitions=3, configs=FLUSH, expect=200)

    eventually(lambda: kafka.topics(name) == {name: 3} and kafka.overrides(name) == FLUSH)
    assert find(agent)["requestedSettings"]["numPartitions"] == 3


def test_a_minimum_adds_partitions_and_is_content_with_more(agent, kafka):
    name = ask(agent, numPartitions=2)["name"]
    assert ask(agent, minNumPartitions=3, expect=200)["actualSettings"]["numPartitions"] == 3

    topic = ask(agent, minNumPartitions=1, expect=200)

    assert topic["requestedSettings"] == {"numPartitions": 0, "minNumPartitions": 1, "replicationFactor": 0}
    assert topic["actualSettings"].get("numPartitions") == differs("kafka D8", ours=3, original=None)
    assert kafka.topics(name) == {name: 3}


def test_new_partitions_take_their_entries_of_the_assignment(agent, kafka):
    name = ask(agent)["name"]
    ask(agent, numPartitions=2, replicaAssignment={"0": [1], "1": [7]}, expect=REFUSED)
    ask(agent, numPartitions=2, replicaAssignment={"0": [1], "1": [1]}, expect=200)
    assert kafka.topics(name) == {name: 2}


@pytest.mark.parametrize(
    "change",
    [
        pytest.param({"numPartitions": 1}, id="fewer partitions"),
        pytest.param({"numPartitions": 3, "configs": {"no.such.key": "1"}}, id="unknown config"),
        pytest.param({"numPartitions": 3, "configs": {"retention.ms": "long"}}, id="invalid config"),
    ],
)
def test_a_refused_update_changes_nothing(agent, kafka, change):
    topic = ask(agent, numPartitions=2, configs=RETENTION)

    ask(agent, expect=REFUSED, **change)

    assert find(agent) == topic
    assert (kafka.topics(topic["name"]), kafka.overrides(topic["name"])) == ({topic["name"]: 2}, RETENTION)


def test_a_shrink_is_refused_before_configs_are_touched(agent, kafka):
    name = ask(agent, numPartitions=2)["name"]
    ask(agent, numPartitions=1, configs=FLUSH, expect=REFUSED)
    eventually(lambda: kafka.overrides(name) == differs("kafka D9", ours={}, original=FLUSH))


def test_a_request_without_settings_only_reads(agent, kafka):
    topic = ask(agent, numPartitions=2, configs=RETENTION, versioned=True)

    again = ask(agent, expect=200)

    wiped = {"numPartitions": 0, "minNumPartitions": 0, "replicationFactor": 0}
    assert again["requestedSettings"] == differs("kafka D7", ours=topic["requestedSettings"], original=wiped)
    assert again["actualSettings"] == differs("kafka D8", ours=topic["actualSettings"], original={})
    assert find(agent).get("versioned") == differs("kafka D7", ours=topic["versioned"], original=None)
    assert kafka.overrides(topic["name"]) == RETENTION
