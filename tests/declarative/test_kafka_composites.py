"""What the members of a composite may do with each other's topics."""

import pytest
from harness.kafka_api import ask, ask_lazy, classifier, declare, declare_template, delete, find, search


@pytest.fixture
def satellite(maas, agent, ns):
    """An agent in a satellite of `ns`."""
    agent.post("/api/composite/v1/structures", {"id": ns, "namespaces": [ns, f"{ns}-satellite"]}, expect=204)
    yield maas.account(f"{ns}-satellite")
    agent.delete(f"/api/composite/v1/structures/{ns}/delete", expect=204)


def test_a_member_creates_finds_and_deletes_another_members_topic(agent, satellite, kafka, ns):
    declare_template(agent, numPartitions=2)

    topic = ask(satellite, classifier=classifier(agent), template="small")

    assert (topic["namespace"], kafka.topics(f"maas.{ns}")) == (ns, {f"maas.{ns}.orders": 2})
    assert search(satellite, namespace=ns) == [find(satellite, namespace=ns)] == [find(agent)]
    assert find(satellite) is None
    delete(satellite, classifier=classifier(agent))
    assert not kafka.has(topic["name"])


def test_a_member_uses_another_members_lazy_topic(agent, satellite, ns):
    declare(agent, "lazy-topic")
    assert ask_lazy(satellite, namespace=ns)["name"] == f"maas.{ns}.orders"


def test_definitions_and_watches_stay_within_the_callers_namespace(agent, satellite):
    satellite.post("kafka/lazy-topic/definition", {"classifier": classifier(agent)}, expect=403)
    declare(satellite, "tenant-topic", classifier=classifier(agent), expect=500)
    satellite.post("kafka/topic/watch-create?timeout=1s", [classifier(agent)], expect=403)
