"""The stated limits on settings, designators and batches: the last size that fits, and the first that does not."""

import pytest
from harness.kafka_api import apply, ask, classifier, declare, declare_template, document, find, sync_tenants

LIMIT = 32 << 10


def configs(size):
    """Valid ones that count as `size` bytes: each with its key, its value and 16 more. Kafka ignores the blanks."""
    padded = {key: "60000".ljust(9000) for key in ("retention.ms", "segment.ms", "flush.ms")} | {"flush.messages": "1"}
    padded["flush.messages"] += " " * (size - sum(len(key) + len(value) + 16 for key, value in padded.items()))
    return padded


def test_a_topics_settings_may_take_32_kib(agent, kafka, ns):
    error = ask(agent, configs=configs(LIMIT + 1), expect=400)

    assert "32 KiB" in error["message"]
    assert find(agent) is None and not kafka.topics(f"maas.{ns}")
    ask(agent, configs=configs(LIMIT))


def test_an_assignment_counts_towards_the_32_kib(agent):
    error = ask(agent, replicaAssignment={str(partition): [1] for partition in range(2000)}, expect=400)

    assert "32 KiB" in error["message"]


def test_a_templates_settings_may_take_32_kib(agent):
    assert "32 KiB" in declare_template(agent, configs=configs(LIMIT + 1), expect=500)
    assert agent.get("kafka/topic-templates", expect=200).json() == []
    declare_template(agent, configs=configs(LIMIT))


@pytest.mark.parametrize(
    "kind, listing", [("lazy-topic", "lazy-topics/definitions"), ("tenant-topic", "tenant-topics")]
)
def test_a_definitions_settings_may_take_32_kib(agent, kind, listing):
    assert "32 KiB" in declare(agent, kind, configs=configs(LIMIT + 1), expect=500)
    assert agent.get(f"kafka/{listing}", expect=200).json() == []
    declare(agent, kind, configs=configs(LIMIT))


@pytest.mark.parametrize("field", ["name", "template", "instance"])
def test_the_names_in_a_definition_may_take_1024_bytes(agent, field):
    assert "1024" in declare(agent, "tenant-topic", expect=500, **{field: "x" * 1025})
    declare(agent, "tenant-topic", **{field: "x" * 1024})


@pytest.mark.parametrize("broker, instance", [("kafka", "k2"), ("rabbit", "r2")])
@pytest.mark.parametrize("patterns", [["a*"] * 256, ["x" * 1024] * 8], ids=["256 selectors", "8 KiB of patterns"])
def test_a_designator_over_a_limit_leaves_the_old_one(agent, broker, instance, patterns):
    def designator(names):
        selectors = [{"classifierMatch": {"name": name}, "instance": instance} for name in names]
        return document("instance-designator", {"selectors": selectors}, apiVersion=f"nc.maas.{broker}/v2")

    apply(agent, designator(patterns))

    assert "256 selectors with 8192 bytes" in apply(agent, designator([*patterns, "z"]), expect=500)
    assert len(agent.get(f"{broker}/instance-designator", expect=200).json()["selectors"]) == len(patterns)


@pytest.mark.parametrize("definitions, tenants", [(0, 20_001), (1, 20_001), (3, 6_667)])
def test_a_batch_of_over_20000_topics_is_refused_whole(agent, kafka, ns, definitions, tenants):
    for number in range(definitions):
        apply(agent, document("tenant-topic", {"classifier": classifier(agent, f"orders-{number}")}))

    error = sync_tenants(agent, *map(str, range(tenants)), expect=400)

    assert "20001 topics" in error["message"] and "20000" in error["message"]
    assert agent.get("tenants", expect=200).json() == []
    assert not kafka.topics(f"maas.{ns}")
