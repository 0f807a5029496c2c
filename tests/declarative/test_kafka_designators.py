"""Designators choose the instance of a new topic."""

import pytest
from harness import differs
from harness.kafka_api import ask, ask_lazy, classifier, declare, designate, find, sync_tenants

ROUTE = "kafka/instance-designator"


@pytest.fixture
def deployer(maas, ns):
    return maas.account(ns, roles=["agent", "manager"])


@pytest.mark.parametrize(
    "match, name, tenant, matches",
    [
        ({"name": "orders"}, "orders", "", True),
        ({"name": "order"}, "orders", "", False),
        ({"name": "audit-*"}, "audit-log", "", True),
        ({"name": "audit-*"}, "audit-a/b", "", False),
        ({"name": "n-?"}, "n-1", "", True),
        ({"name": "n-?"}, "n-12", "", False),
        ({"name": "[a-f][^a-f]"}, "cz", "", True),
        ({"name": "[a-f][^a-f]"}, "cc", "", False),
        ({"name": "a\\*"}, "a*", "", True),
        ({"name": "a\\*"}, "ab", "", False),
        ({"name": "[a"}, "[a", "", True),
        ({"name": "[a"}, "a", "", False),
        ({"tenantId": "*"}, "orders", "", True),
        ({"name": "orders", "tenantId": "t-??"}, "orders", "t-01", True),
        ({"name": "orders", "tenantId": "t-??"}, "audit", "t-01", False),
        ({"namespace": "ns-*"}, "orders", "", True),
        ({"namespace": "elsewhere"}, "orders", "", False),
        ({}, "orders", "", True),
    ],
    ids=str,
)
def test_what_a_selector_matches(agent, ns, match, name, tenant, matches):
    designate(agent, (match, "k2"))
    topic = ask(agent, classifier=classifier(agent, name, tenantId=tenant), name=ns)
    assert topic["instance"] == ("k2" if matches else "k1")


def test_the_first_matching_selector_wins_then_the_designators_default(agent, kafka, kafka2, ns):
    designate(agent, ({"name": "audit-*"}, "k1"), ({"name": "*-log"}, "k2"), defaultInstance="k2")

    for name in "audit-log", "access-log", "orders":
        ask(agent, name)

    assert set(kafka.topics(f"maas.{ns}")) == {f"maas.{ns}.audit-log"}
    assert set(kafka2.topics(f"maas.{ns}")) == {f"maas.{ns}.access-log", f"maas.{ns}.orders"}


def test_lazy_and_tenant_topics_are_designated_too(agent):
    designate(agent, ({"tenantId": "big"}, "k2"))
    declare(agent, "lazy-topic", "lazy")
    declare(agent, "tenant-topic")
    sync_tenants(agent, "big", "small")

    assert [find(agent, tenantId=tenant)["instance"] for tenant in ("big", "small")] == ["k2", "k1"]
    assert ask_lazy(agent, "lazy", tenantId="big")["instance"] == "k2"


def test_the_designator_is_that_of_the_classifiers_namespace(maas, agent, ns):
    designate(agent, defaultInstance="k2")
    stranger = maas.account(f"{ns}-other")
    headers = {"X-Composite-Isolation": "disabled"}

    topic = stranger.post("kafka/topic", {"classifier": classifier(agent)}, headers=headers, expect=201).json()

    assert (topic["instance"], ask(stranger)["instance"]) == ("k2", "k1")


def test_the_designator_overrules_the_request(agent, kafka2, ns):
    designate(agent, defaultInstance="k2")
    ask(agent, instance="k1", expect=differs("kafka D13", ours=201, original=409))
    assert kafka2.has(f"maas.{ns}.orders") == differs("kafka D13", ours=True, original=False)


def test_a_designator_does_not_move_an_existing_topic(agent):
    ask(agent)
    designate(agent, defaultInstance="k2")

    ask(agent, expect=400)
    assert find(agent)["instance"] == "k1"


def test_a_designator_is_replaced_whole_and_can_be_deleted(deployer, ns):
    deployer.get(ROUTE, expect=404)
    assert designate(deployer, ({"name": "old"}, "k1"), defaultInstance="k1") is None
    assert deployer.get(ROUTE, expect=200).json()["defaultInstance"] == "k1"

    designate(deployer, ({"name": "z*"}, "k1"), ({"tenantId": "*", "instance": "k1"}, "k2"))

    unset = {"name": "", "namespace": "", "tenantId": "", "instance": ""}
    assert deployer.get(f"/api/v1/{ROUTE}", expect=200).json() == {
        "namespace": ns,
        "defaultInstance": None,
        "selectors": [
            {"classifierMatch": {**unset, "name": "z*"}, "instance": "k1"},
            {"classifierMatch": {**unset, "tenantId": "*", "instance": "k1"}, "instance": "k2"},
        ],
    }
    assert ask(deployer, "old")["instance"] == "k2"

    for _ in range(2):
        assert deployer.delete(ROUTE, expect=200).content == b""
    deployer.get(ROUTE, expect=404)
    assert ask(deployer, "new")["instance"] == "k1"


def test_an_unknown_instance_leaves_the_old_designator(deployer):
    designate(deployer, defaultInstance="k2")
    before = deployer.get(ROUTE, expect=200).json()
    assert before["selectors"] == []

    designate(deployer, defaultInstance="unknown", expect=500)
    designate(deployer, ({"name": "*"}, "unknown"), expect=500)

    assert deployer.get(ROUTE, expect=200).json() == before


@pytest.mark.parametrize("role", ["agent", "manager"])
def test_either_role_may_read_and_delete(maas, agent, ns, role):
    designate(agent, defaultInstance="k2")
    caller = maas.account(ns, roles=[role])
    status = differs("kafka D3", ours=200, original=403)

    caller.get(ROUTE, expect=status)
    caller.delete(ROUTE, expect=status)

    assert ask(agent)["instance"] == differs("kafka D3", ours="k1", original="k2")


def test_a_designator_cannot_be_written_for_another_namespace(maas, agent, ns):
    stranger = maas.account(f"{ns}-other")
    designate(stranger, namespace=ns, defaultInstance="k2", expect=differs("kafka D1", ours=500, original=200))
    assert ask(agent)["instance"] == differs("kafka D1", ours="k1", original="k2")


def test_an_empty_namespace_means_the_callers(agent):
    designate(agent, namespace="", defaultInstance="k2")
    assert ask(agent)["instance"] == differs("kafka D1", ours="k2", original="k1")


def test_a_designated_instance_cannot_be_removed(new_maas, kafka, kafka2, ns):
    server = new_maas()
    server.register(kafka, "k1")
    server.register(kafka2, "k2")
    agent = server.account(ns)

    designate(agent, defaultInstance="k2")
    server.manager.delete("kafka/instance", {"id": "k2"}, expect=400)
    designate(agent, ({"name": "*"}, "k2"))
    server.manager.delete("kafka/instance", {"id": "k2"}, expect=400)
    designate(agent)
    server.manager.delete("kafka/instance", {"id": "k2"}, expect=200)
