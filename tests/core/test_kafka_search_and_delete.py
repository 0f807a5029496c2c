"""Finding and deleting topics by criteria."""

import pytest
from harness import differs
from harness.kafka_api import ask, classifier, delete, find, names, refusing, search

NOTHING = {"deletedSuccessfully": None, "failedToDelete": None}


def test_criteria_are_exact_and_all_must_hold(agent, ns):
    plain = ask(agent)["name"]
    tenants = ask(agent, classifier=classifier(agent, tenantId="t1"))["name"]
    remote = ask(agent, "audit", instance="k2", versioned=True)["name"]

    for criteria, expected in [
        ({"namespace": ns}, [plain, tenants, remote]),
        ({"classifier": classifier(agent)}, [plain]),
        ({"classifier": classifier(agent, tenantId="t1")}, [tenants]),
        ({"topic": remote}, [remote]),
        ({"topic": remote[:-1]}, []),
        ({"topic": remote, "instance": "k1"}, []),
        ({"namespace": ns, "instance": "k2"}, [remote]),
        ({"namespace": ns, "versioned": True}, [remote]),
        ({"namespace": ns, "versioned": False}, [plain, tenants]),
        ({"topic": plain, "classifier": {}, "namespace": "", "instance": None, "template": 0}, [plain]),
    ]:
        assert names(search(agent, **criteria)) == sorted(expected), criteria


def test_no_match_is_not_an_error(agent, ns):
    assert search(agent, namespace=ns) == []
    assert delete(agent, namespace=ns) == NOTHING


def test_a_classifier_without_a_namespace_means_the_callers(agent):
    name = ask(agent)["name"]
    assert names(search(agent, classifier={"name": "orders"})) == differs("kafka D23", ours=[name], original=[])


def test_empty_criteria_never_mean_everything(agent):
    ask(agent)
    for criteria in {}, {"classifier": {}, "topic": ""}, {"versioned": False}, {"leaveRealTopicIntact": True}:
        agent.post("kafka/topic/search", criteria, expect=differs("kafka D17", ours=400, original=500))
        agent.delete("kafka/topic", criteria, expect=400)
    for body in "", "{not json":
        agent.post("kafka/topic/search", body, expect=400)
        agent.delete("kafka/topic", body, expect=400)
    assert find(agent)


def test_one_lost_topic_does_not_fail_a_search(agent, kafka, ns):
    kept, lost = ask(agent, "kept")["name"], ask(agent, "lost")["name"]
    kafka.delete(lost)

    reply = agent.post("kafka/topic/search", {"namespace": ns}, expect=differs("kafka D8", ours=200, original=500))

    assert not reply.ok or names(reply.json()) == [kept, lost]


def test_delete_removes_the_topic_everywhere_and_frees_its_classifier(agent, kafka, ns):
    topic, other = ask(agent, numPartitions=2), ask(agent, "other")

    reply = delete(agent, classifier=classifier(agent))

    assert reply == {"deletedSuccessfully": [{**topic, "actualSettings": {}}], "failedToDelete": None}
    assert find(agent) is None
    assert list(kafka.topics(f"maas.{ns}")) == [other["name"]]
    assert ask(agent)["actualSettings"]["numPartitions"] == 1


def test_delete_by_namespace_spans_instances(agent, kafka, kafka2, ns):
    topics = [ask(agent, "here"), ask(agent, "there", instance="k2")]

    assert names(delete(agent, namespace=ns)["deletedSuccessfully"]) == names(topics)

    assert search(agent, namespace=ns) == []
    assert kafka.topics(f"maas.{ns}") == kafka2.topics(f"maas.{ns}") == {}


@pytest.mark.parametrize("external", [False, True], ids=["leaveRealTopicIntact", "externallyManaged"])
def test_unregistering_keeps_the_broker_topic(agent, kafka, ns, external):
    kafka.create(ns)
    ask(agent, name=ns, merge=True, externallyManaged=external)

    assert names(delete(agent, topic=ns, leaveRealTopicIntact=not external)["deletedSuccessfully"]) == [ns]

    assert find(agent) is None
    assert kafka.has(ns)


def test_a_topic_that_is_already_gone_counts_as_deleted(agent, kafka, ns):
    name = ask(agent)["name"]
    kafka.delete(name)
    assert names(delete(agent, namespace=ns)["deletedSuccessfully"]) == [name]
    assert find(agent) is None


def test_a_topic_that_the_broker_will_not_delete_is_reported_and_stays(new_maas, kafka, kafka2, ns):
    server = new_maas()
    server.register(kafka, "k1")
    server.register(kafka2, "k2")
    agent = server.account(ns)
    stuck, free = ask(agent, "stuck"), ask(agent, "free", instance="k2")

    with refusing(server, kafka, ns):
        ask(agent, "new", expect=500)
        reply = delete(agent, namespace=ns, expect=500)

    (failure,) = reply["failedToDelete"]
    assert failure["topic"]["name"] == stuck["name"] and failure["message"]
    assert names(reply["deletedSuccessfully"]) == [free["name"]]
    assert names(search(agent, namespace=ns)) == [stuck["name"]]
    assert kafka.has(stuck["name"])


def test_other_namespaces_are_out_of_sight(maas, agent, kafka, ns):
    name = ask(agent)["name"]
    stranger = maas.account(f"{ns}-other")
    reached = differs("kafka D1", ours=[], original=[name])

    for criteria in {"namespace": ns}, {"topic": name}, {"classifier": classifier(agent)}:
        assert names(search(stranger, **criteria)) == reached
    assert names(delete(stranger, namespace=ns)["deletedSuccessfully"]) == reached
    assert kafka.has(name) == differs("kafka D1", ours=True, original=False)


def test_the_isolation_header_widens_search_but_not_delete(maas, agent, kafka, ns):
    name = ask(agent)["name"]
    stranger = maas.account(f"{ns}-other")
    headers = {"X-Composite-Isolation": "disabled"}

    assert names(stranger.post("kafka/topic/search", {"namespace": ns}, headers=headers, expect=200).json()) == [name]
    stranger.delete("kafka/topic", {"namespace": ns}, headers=headers, expect=200)
    assert kafka.has(name) == differs("kafka D1", ours=True, original=False)


def test_an_agent_that_is_also_a_manager_reaches_every_namespace(maas, agent, kafka, ns):
    name = ask(agent)["name"]
    deployer = maas.account(f"{ns}-other", roles=["agent", "manager"])

    assert name in names(search(deployer, topic=name))
    delete(deployer, namespace=ns)
    assert not kafka.has(name)
