"""Tenants and the topics that each of them gets."""

import pytest
from harness import differs, ours_only
from harness.kafka_api import classifier, declare, declare_template, find, names, sync_tenants

FLUSH = {"flush.ms": "1000"}


def tenant_ids(agent):
    return sorted(tenant["externalId"] for tenant in agent.get("tenants", expect=200).json())


def topics_by_tenant(entries):
    return {entry["tenant"]["externalId"]: names(entry["topics"]) for entry in entries}


def test_a_tenant_is_stored_whole_and_once(maas, agent, ns):
    assert agent.get("tenants", expect=200).json() == []
    sent = {"externalId": "t1", "admin": {"login": "ann"}, "seats": 3}
    stored = {"namespace": ns, "externalId": "t1", "tenantPresentation": sent}

    reply = agent.post("/api/v1/synchronize-tenants", [{"name": "has no id"}, sent], expect=200).json()

    assert reply == [{"tenant": stored, "topics": []}]
    assert agent.post("synchronize-tenants", [{**sent, "seats": 4}], expect=200).json() == []
    assert sync_tenants(agent) == []
    assert agent.get("/api/v1/tenants", expect=200).json() == [stored]
    assert tenant_ids(maas.account(f"{ns}-other")) == []


def test_each_new_tenant_gets_a_topic_per_definition(agent, kafka, ns):
    assert declare(agent, "tenant-topic", "orders", numPartitions=2) == []
    declare(agent, "tenant-topic", "audit", name="{{namespace}}-{{tenantId}}")
    sync_tenants(agent, "t1")

    reply = sync_tenants(agent, "t1", "t2")

    assert topics_by_tenant(reply) == {"t2": [f"maas.{ns}.t2.orders", f"{ns}-t2"]}
    assert find(agent, tenantId="t2") in reply[0]["topics"]
    assert kafka.topics(f"maas.{ns}") == {f"maas.{ns}.t1.orders": 2, f"maas.{ns}.t2.orders": 2}
    assert kafka.topics(ns) == {f"{ns}-t1": 1, f"{ns}-t2": 1}
    assert find(agent) is None


def test_a_tenant_that_is_no_longer_listed_keeps_its_topics(agent, kafka, ns):
    declare(agent, "tenant-topic")
    sync_tenants(agent, "t1")
    sync_tenants(agent, "t2")

    assert tenant_ids(agent) == ["t1", "t2"]
    assert kafka.has(f"maas.{ns}.t1.orders")
    assert find(agent, tenantId="t1")["requestedSettings"] == {
        "numPartitions": 0,
        "minNumPartitions": 0,
        "replicationFactor": 0,
    }


def test_a_definition_creates_and_updates_the_topics_of_known_tenants(agent, kafka, ns):
    sync_tenants(agent, "t1", "t2")
    expected = {tenant: [f"maas.{ns}.{tenant}.orders"] for tenant in ("t1", "t2")}

    assert topics_by_tenant(declare(agent, "tenant-topic")) == expected
    assert topics_by_tenant(declare(agent, "tenant-topic", numPartitions=2)) == expected

    assert list(kafka.topics(f"maas.{ns}").values()) == [2, 2]


def test_a_tenant_topic_that_is_already_on_the_broker_is_adopted(agent, kafka, ns):
    kafka.create(f"{ns}-t1")
    declare(agent, "tenant-topic", name="%namespace%-%tenantId%", configs=FLUSH)

    sync_tenants(agent, "t1")

    assert find(agent, tenantId="t1")["name"] == f"{ns}-t1"
    assert kafka.overrides(f"{ns}-t1") == FLUSH


def test_tenant_topics_follow_their_template_and_instance(agent, kafka2):
    declare_template(agent)
    declare(agent, "tenant-topic", template="small", instance="k2")
    (topic,) = sync_tenants(agent, "t1")[0]["topics"]

    declare_template(agent, configs=FLUSH)

    assert topic["template"] == "small"
    assert kafka2.overrides(topic["name"]) == FLUSH


def test_an_unknown_template_stops_the_tenant(agent):
    declare(agent, "tenant-topic", template="unknown")
    sync_tenants(agent, "t1", expect=differs("kafka D11", ours=400, original=200))
    assert tenant_ids(agent) == differs("kafka D11", ours=[], original=["t1"])


def test_a_failed_call_stores_no_tenant_and_can_be_repeated(agent, ns):
    declare(agent, "tenant-topic", name=ns)

    sync_tenants(agent, "t1", "t2", expect=409)

    assert tenant_ids(agent) == []
    assert topics_by_tenant(sync_tenants(agent, "t1")) == {"t1": [ns]}


@pytest.mark.parametrize("body", ["{not json", '{"externalId": "t1"}', '["t1"]'])
def test_a_malformed_list_is_refused(agent, body):
    agent.post("synchronize-tenants", body, expect=differs("kafka D17", ours=400, original=500))
    assert tenant_ids(agent) == []


def test_a_repeated_id_counts_once(agent):
    sync_tenants(agent, "t1", "t1", expect=differs("kafka D24", ours=200, original=500))
    assert tenant_ids(agent) == differs("kafka D24", ours=["t1"], original=[])


def test_an_empty_id_is_skipped(agent):
    declare(agent, "tenant-topic")
    sync_tenants(agent, "")
    assert (tenant_ids(agent), bool(find(agent))) == differs("kafka D24", ours=([], False), original=([""], True))


@ours_only("kafka D15")
def test_an_id_is_text_or_an_integer(agent):
    sync_tenants(agent, {"id": "t1"}, expect=400)
    sync_tenants(agent, 7)
    assert tenant_ids(agent) == ["7"]


def test_deleting_a_definition_by_rest_leaves_its_topics(maas, agent, kafka, ns):
    assert agent.get("kafka/tenant-topics", expect=200).json() == []
    declare(agent, "tenant-topic", numPartitions=2, replicationFactor="inherit")
    sync_tenants(agent, "t1")
    settings = {"numPartitions": 2, "replicationFactor": -1}
    record = {"Classifier": classifier(agent), "namespace": ns, "Kind": "tenant", **settings}
    assert agent.get("/api/v1/kafka/tenant-topics", expect=200).json() == [record]
    maas.account(f"{ns}-other").delete("kafka/tenant-topic", classifier(agent), expect=403)
    agent.delete("kafka/tenant-topic", "{not json", expect=400)

    echo = agent.delete("kafka/tenant-topic", classifier(agent), expect=200).json()

    assert echo == {"classifier": classifier(agent), **settings}
    assert topics_by_tenant(sync_tenants(agent, "t2")) == {"t2": []}
    assert kafka.has(find(agent, tenantId="t1")["name"])


@ours_only("kafka D15")
def test_deleting_an_unknown_definition_is_404(agent):
    agent.delete("kafka/tenant-topic", classifier(agent), expect=404)
