"""Production mode and standby mode, each as a replica of the shared server."""

import pytest
from harness import differs, eventually
from harness.platform_api import (
    APPLY,
    COMPOSITES,
    aggregate,
    as_yaml,
    classifier,
    document,
    outcomes,
    resource,
    samples,
    topic_document,
    topics_of,
    vhost_document,
    vhosts_of,
)

LISTS = ["kafka/topic-templates", "kafka/lazy-topics/definitions", "kafka/tenant-topics"]


@pytest.fixture(autouse=True)
def entities(agent, ns):
    """Topic and vhost `orders`, template `wide`, and definitions `lazy` and `each`."""
    documents = [
        topic_document(ns),
        vhost_document(ns, entities={"queues": [{"name": "todo", "durable": True}]}),
        document("topic-template", name="wide", numPartitions=2),
        topic_document(ns, "lazy", "lazy-topic"),
        topic_document(ns, "each", "tenant-topic"),
    ]
    agent.post("/api/v1/config", documents, expect=200)


@pytest.fixture
def production(maas, new_maas):
    return new_maas(database=maas.database, PRODUCTION_MODE="true")


@pytest.fixture
def standby(maas, new_maas):
    return new_maas(database=maas.database, EXECUTION_MODE="standby")


@pytest.fixture
def assert_unchanged(agent, kafka, rabbit, ns):
    def check():
        assert (topics_of(kafka, ns), vhosts_of(rabbit, ns)) == ({"orders": 1}, {"orders"})
        assert [len(agent.get(path, expect=200).json()) for path in LISTS] == [1, 1, 1]
        agent.post("kafka/topic/get-by-classifier", classifier(ns), expect=200)

    return check


def test_production_refuses_deletion_by_rest(production, agent, ns, assert_unchanged):
    caller, status = agent.at(production), differs("platform D10", ours=400, original=500)

    caller.delete("kafka/topic", {"classifier": classifier(ns)}, expect=status)
    caller.delete("kafka/topic", {"classifier": classifier(ns), "leaveRealTopicIntact": True}, expect=status)
    caller.delete("kafka/topic-template", {"name": "wide"}, expect=status)
    caller.delete("kafka/lazy-topic/definition", classifier(ns, "lazy"), expect=status)
    caller.delete("kafka/tenant-topic", classifier(ns, "each"), expect=400)
    caller.delete("rabbit/vhost", {"classifier": classifier(ns)}, expect=400)

    assert_unchanged()


def test_production_refuses_deletion_by_document_and_by_resource(production, agent, ns, assert_unchanged):
    caller = agent.at(production)
    deletions = [
        topic_document(ns, "orders", "topic-delete"),
        topic_document(ns, "each", "tenant-topic-delete"),
        document("topic-template-delete", name="wide"),
    ]

    assert outcomes(caller.post("/api/v1/config", deletions, expect=500).json()) == ["error"] * 3
    for sub_kind, name in ("Topic", "orders"), ("TenantTopic", "each"), ("TopicTemplate", "wide"):
        caller.delete(APPLY, resource(sub_kind, ns, name), expect=400)

    assert_unchanged()


def test_production_allows_creation_queue_deletion_and_namespace_deletion(production, agent, kafka, rabbit, ns):
    documents = [topic_document(ns, "new"), vhost_document(ns, deletions={"queues": [{"name": "todo"}]})]
    agent.at(production).post("/api/v1/config", documents, expect=200)
    assert (set(topics_of(kafka, ns)), rabbit.names("queues", f"maas.{ns}.orders")) == ({"orders", "new"}, set())

    production.manager.delete("namespace", {"namespace": ns}, expect=200)
    assert not topics_of(kafka, ns) and not vhosts_of(rabbit, ns)


@pytest.mark.parametrize(("mode", "gauge"), [("standby", 1), ("disabled", 2)])
def test_passive_server_is_healthy_reads_and_refuses_a_write(maas, new_maas, agent, ns, mode, gauge):
    server = new_maas(database=maas.database, EXECUTION_MODE=mode)
    parts = {part: {"status": "UP"} for part in ("postgres", "kafka", "rabbit")}

    eventually(lambda: server.anonymous.get("/health").json() == {"status": "UP", **parts})
    assert samples(server, "maas_db_dr_mode") == [gauge]
    assert agent.auth[0] in server.manager.get("auth/accounts", expect=200).text

    account = {"username": ns, "password": "secret", "namespace": ns, "roles": ["agent"]}
    error = server.manager.post("auth/account/client", account, expect=405).json()
    assert error["reason"] == "database is not in 'active' mode"


def test_standby_serves_vhosts_including_those_created_after_it_started(standby, agent, ns):
    later = classifier(ns, "later")
    connection = agent.post("rabbit/vhost", {"classifier": later}, expect=201).json()

    assert agent.at(standby).post("rabbit/vhost", {"classifier": later}, expect=200).json() == connection
    assert agent.at(standby).post("rabbit/vhost/get-by-classifier", later, expect=200).json()["vhost"] == connection


def test_standby_serves_topics_and_definitions(standby, agent, ns):
    caller, status = agent.at(standby), differs("platform D15", ours=200, original=405)

    assert len(caller.get("kafka/topic-templates", expect=200).json()) == 1
    caller.post("kafka/topic/get-by-classifier", classifier(ns), expect=status)
    caller.post("kafka/topic", {"classifier": classifier(ns)}, expect=status)
    caller.post("kafka/topic/search", {"namespace": ns}, expect=status)
    caller.get("kafka/lazy-topics/definitions", expect=status)


def test_standby_refuses_writes(standby, agent, rabbit, ns, assert_unchanged):
    caller, manager = agent.at(standby), standby.manager

    caller.post("kafka/topic", {"classifier": classifier(ns, "new")}, expect=405)
    caller.post("kafka/topic", {"classifier": classifier(ns), "numPartitions": 2}, expect=405)
    caller.post(APPLY, resource("Topic", ns, "new"), expect=405)
    caller.post(COMPOSITES, {"id": ns, "namespaces": [ns]}, expect=405)
    caller.post("synchronize-tenants", [{"externalId": "t1"}], expect=405)
    manager.post("rabbit/instance", rabbit.registration(ns), expect=405)
    manager.delete("auth/account/client", {"username": agent.auth[0]}, expect=405)
    manager.delete("namespace", {"namespace": ns}, expect=405)

    status = differs("platform D15", ours=405, original=500)
    caller.post("rabbit/vhost", {"classifier": classifier(ns, "new")}, expect=status)
    caller.delete("kafka/topic", {"classifier": classifier(ns)}, expect=status)
    status = differs("platform D15", ours=405, original=404)
    manager.put(f"auth/account/manager/{agent.auth[0]}/password", "other", expect=status)

    assert_unchanged()


def test_standby_fails_config_documents_one_by_one(standby, agent, ns, assert_unchanged):
    caller, new = agent.at(standby), as_yaml(topic_document(ns, "new"))

    assert outcomes(caller.post("/api/v1/config", new, expect=500).json()) == ["error"]
    assert outcomes(caller.post("config", aggregate(cart=new), expect=500).json()["msResponses"]) == ["error"]

    assert_unchanged()


def test_standby_refuses_a_deletion_before_touching_the_broker(standby, agent, rabbit, ns):
    status = differs("platform D15", ours=405, original=500)

    agent.at(standby).delete("rabbit/vhost", {"classifier": classifier(ns)}, expect=status)

    assert vhosts_of(rabbit, ns) == differs("platform D15", ours={"orders"}, original=set())
