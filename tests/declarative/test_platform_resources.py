"""Applying and deleting custom resources."""

import pytest
from harness import differs, eventually
from harness.platform_api import APPLY, as_yaml, classifier, resource, topics_of, vhosts_of

COMPLETED = {
    "status": "COMPLETED",
    "conditions": [{"type": step, "state": "COMPLETED"} for step in ("Validated", "DependenciesResolved", "Created")],
}


@pytest.mark.parametrize(
    "save", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "BOM and CRLF"]
)
def test_topic_from_a_chart_is_created(agent, kafka, ns, save):
    body = f"""---
# Source: cart/templates/topic.yaml
apiVersion: core.netcracker.com/v1
kind: MaaS
subKind: Topic
metadata:
  name: orders
  namespace: {ns}
  labels: {{app.kubernetes.io/name: cart}}
spec:
  topicNameTemplate: '%namespace%-%name%'
  minNumPartitions: 2
  replicationFactor: inherit
  configs:
    <<: {{retention.ms: '60000'}}
---
"""
    assert agent.post(APPLY, save(body), expect=200).json() == COMPLETED

    assert kafka.topics(ns) == {f"{ns}-orders": 2}
    assert kafka.overrides(f"{ns}-orders") == {"retention.ms": "60000"}
    assert agent.post("kafka/topic/get-by-classifier", classifier(ns), expect=200).json()["name"] == f"{ns}-orders"


def test_topic_is_updated_and_deleted(agent, kafka, ns):
    for count in 1, 3:
        agent.post(APPLY, resource("Topic", ns, numPartitions=count), expect=200)
    eventually(lambda: topics_of(kafka, ns) == {"orders": 3})

    for _ in "existing", "already gone":
        assert agent.delete(APPLY, resource("Topic", ns), expect=200).json() == COMPLETED
    assert not topics_of(kafka, ns)
    agent.post("kafka/topic/get-by-classifier", classifier(ns), expect=404)


def test_kind_and_spec_keys_ignore_case(agent, kafka, kafka2, ns):
    agent.post(APPLY, resource("Topic", ns, NUMPARTITIONS=2, Instance="k2") | {"kind": "maas"}, expect=200)
    assert (topics_of(kafka, ns), topics_of(kafka2, ns)) == ({}, {"orders": 2})


def test_classifier_name_replaces_the_resource_name_on_apply_and_on_delete(agent, kafka, ns):
    renamed = resource("Topic", ns, "legacy", classifier={"name": "Legacy_Orders"})
    agent.post(APPLY, renamed, expect=200)
    assert set(topics_of(kafka, ns)) == {"Legacy_Orders"}

    agent.delete(APPLY, renamed, expect=200)
    assert set(topics_of(kafka, ns)) == differs("platform D13", ours=set(), original={"Legacy_Orders"})


@pytest.mark.parametrize(
    ("pragma", "status"),
    [
        ({}, 409),
        ({"onEntityExists": "anything"}, 409),
        ({"onEntityExists": "merge"}, 200),
        ({"on-entity-exists": "merge"}, differs("platform D13", ours=200, original=409)),
    ],
)
def test_only_merge_adopts_a_topic_that_the_broker_already_has(agent, kafka, ns, pragma, status):
    kafka.create(f"maas.{ns}.orders")

    agent.post(APPLY, resource("Topic", ns, pragma=pragma), expect=status)

    agent.post("kafka/topic/get-by-classifier", classifier(ns), expect=200 if status == 200 else 404)


def test_template_is_created_used_and_deleted(agent, kafka, ns):
    template, topic = resource("TopicTemplate", ns, "wide", numPartitions=3), resource("Topic", ns, template="wide")
    agent.post(APPLY, template, expect=200)
    agent.post(APPLY, topic, expect=200)
    assert topics_of(kafka, ns) == {"orders": 3}

    agent.delete(APPLY, template, expect=differs("platform D13", ours=400, original=500))
    agent.delete(APPLY, topic, expect=200)
    agent.delete(APPLY, template, expect=200)
    assert agent.get("kafka/topic-templates", expect=200).json() == []


def test_lazy_topic_waits_for_its_first_use_and_cannot_be_deleted(agent, kafka, ns):
    agent.post(APPLY, resource("LazyTopic", ns, configs={"retention.ms": "60000"}), expect=200)
    agent.delete(APPLY, resource("LazyTopic", ns), expect=400)
    assert not topics_of(kafka, ns)

    agent.post("kafka/lazy-topic", classifier(ns), expect=201)
    assert kafka.overrides(f"maas.{ns}.orders") == {"retention.ms": "60000"}


@pytest.mark.parametrize("key", ["numPartitions", "minNumPartitions"])
def test_lazy_and_tenant_topics_get_their_partition_count(agent, kafka, ns, key):
    agent.post(APPLY, resource("LazyTopic", ns, "lazy", **{key: 3}), expect=200)
    agent.post(APPLY, resource("TenantTopic", ns, "each", **{key: 3}), expect=200)

    agent.post("kafka/lazy-topic", classifier(ns, "lazy"), expect=201)
    agent.post("synchronize-tenants", [{"externalId": "t1"}], expect=200)

    count = differs("platform D13", ours=3, original=1)
    assert topics_of(kafka, ns) == {"lazy": count, "t1.each": count}


def test_tenant_topic_is_created_and_deleted_for_each_tenant(agent, kafka, ns):
    agent.post("synchronize-tenants", [{"externalId": "t1"}, {"externalId": "t2"}], expect=200)

    agent.post(APPLY, resource("TenantTopic", ns), expect=200)
    assert set(topics_of(kafka, ns)) == {"t1.orders", "t2.orders"}

    agent.delete(APPLY, resource("TenantTopic", ns), expect=200)
    assert not topics_of(kafka, ns)
    assert agent.get("kafka/tenant-topics", expect=200).json() == []


def test_vhost_takes_entities_policies_and_deletions_but_cannot_be_deleted(agent, rabbit2, ns):
    queues = [{"name": name, "durable": True, "arguments": {"x-max-length": 5}} for name in ("kept", "old")]
    policy = {"name": "ttl", "pattern": "^kept$", "definition": {"message-ttl": 60000}}
    target, vhost = {"instanceId": "r2", "classifier": {"name": "core_jobs"}}, f"maas.{ns}.core_jobs"

    agent.post(APPLY, resource("VHost", ns, **target, entities={"queues": queues}, policies=[policy]), expect=200)
    assert rabbit2.get("queues", vhost, "old")["arguments"]["x-max-length"] == 5

    agent.post(APPLY, resource("VHost", ns, **target, deletions={"queues": [{"name": "old"}]}), expect=200)
    agent.delete(APPLY, resource("VHost", ns, **target), expect=400)
    assert (rabbit2.names("queues", vhost), rabbit2.names("policies", vhost)) == ({"kept"}, {"ttl"})


@pytest.mark.parametrize(
    "change",
    [
        {"apiVersion": "core.netcracker.com/v2"},
        {"kind": "DBaaS"},
        {"subKind": "topic"},
        {"subKind": None},
        {"metadata": None},
        {"metadata": {"name": "orders"}},
        {"metadata": {"name": "", "namespace": "shop"}},
        {"metadata": {"name": "orders", "namespace": "n" * 64}},
        {"spec": None},
        {"spec": {"colour": "red"}},
        {"spec": {"name": "orders"}},
        {"spec": {"numPartitions": "many"}},
        {"spec": {"classifier": {"name": "orders", "namespace": "shop"}}},
    ],
    ids=str,
)
def test_invalid_resource_is_refused(agent, kafka, ns, change):
    assert agent.post(APPLY, resource("Topic", ns) | change, expect=400).json()["code"] == "MAAS-0600"
    assert not topics_of(kafka, ns)


@pytest.mark.parametrize(
    "spec",
    [
        "config: {retention.ms: '60000'}",
        "configs: {retention.ms: 60000}",
        "configs: {retention.ms: '60000'}, numPartitions: '1'",
        "configs: {retention.ms: '60000'}, replicaAssignment: {'0': [1]}",
        "configs: {retention.ms: '60000'}, externallyManaged: no",
    ],
)
def test_values_are_read_as_in_a_config_document(agent, kafka, ns, spec):
    body = as_yaml(resource("Topic", ns)).replace("spec: {}", f"spec: {{{spec}}}")

    reply = agent.post(APPLY, body, expect=differs("platform D13", ours=200, original=400))

    if reply.ok:
        assert kafka.overrides(f"maas.{ns}.orders") == {"retention.ms": "60000"}


def test_template_may_inherit_the_replication_factor(agent, ns):
    body = resource("TopicTemplate", ns, replicationFactor="inherit")
    agent.post(APPLY, body, expect=differs("platform D13", ours=200, original=500))


def test_setting_that_the_broker_refuses_is_the_callers_mistake(agent, kafka, ns):
    body = resource("Topic", ns, configs={"no.such.key": "1"})

    reply = agent.post(APPLY, body, expect=differs("platform D13", ours=400, original=500))

    assert "no.such.key" in reply.text
    assert not topics_of(kafka, ns)


def test_second_document_is_not_silently_dropped(agent, kafka, ns):
    body = as_yaml(resource("Topic", ns, "first"), resource("Topic", ns, "second"))

    agent.post(APPLY, body, expect=differs("platform D18", ours=400, original=200))

    assert set(topics_of(kafka, ns)) == differs("platform D18", ours=set(), original={"first"})


@pytest.mark.parametrize("roles", [["agent"], ["agent", "manager"]])
def test_account_must_cover_the_namespace_even_as_a_manager(maas, agent, kafka, ns, roles):
    agent.post(APPLY, resource("Topic", ns), expect=200)
    outsider = maas.account(f"{ns}-b", roles)

    outsider.post(APPLY, resource("TopicTemplate", ns), expect=403)
    outsider.delete(APPLY, resource("Topic", ns), expect=403)

    assert topics_of(kafka, ns)
    assert agent.get("kafka/topic-templates", expect=200).json() == []


@pytest.mark.parametrize("sub_kind", ["Topic", "LazyTopic", "TenantTopic", "VHost"])
def test_resource_must_also_be_within_reach_of_the_request_namespace(maas, kafka, rabbit, ns, sub_kind):
    maas.account(f"{ns}-b", covers="_GLOBAL").post(APPLY, resource(sub_kind, ns), expect=403)
    assert not topics_of(kafka, ns) and not vhosts_of(rabbit, ns)
