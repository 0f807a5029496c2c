"""Finding and recreating topics that a broker has lost."""

import pytest
from harness import differs
from harness.kafka_api import ask, classifier, find, refusing

FLUSH = {"flush.ms": "1000"}


def statuses(reply):
    return {item["classifier"]["name"]: item["status"] for item in reply.json()}


def item(topic, status):
    return {"name": topic["name"], "classifier": topic["classifier"], "status": status}


@pytest.mark.parametrize("route", ["recovery", "topic/sync"])
def test_recovery_recreates_what_is_lost_and_touches_nothing_else(agent, kafka, kafka2, ns, route):
    kept = ask(agent, "kept", configs=FLUSH)
    lost = ask(agent, "lost", instance="k2", numPartitions=2, configs=FLUSH)
    kafka.set_config(kept["name"], "flush.ms", "2000")
    kafka2.delete(lost["name"])

    report = agent.post(f"kafka/{route}/{ns}", "the body is ignored", expect=200).json()

    assert sorted(report, key=lambda entry: entry["name"]) == [item(kept, "exists"), item(lost, "added")]
    assert (kafka2.topics(lost["name"]), kafka2.overrides(lost["name"])) == ({lost["name"]: 2}, FLUSH)
    assert kafka.overrides(kept["name"]) == {"flush.ms": "2000"}
    assert find(agent, "lost") == lost


def test_one_topic_is_recovered_by_its_classifier(agent, kafka, ns):
    topic, other = ask(agent), ask(agent, "other")
    kafka.delete(topic["name"], other["name"])

    for status in "added", "exists":
        assert agent.post("kafka/recover-topic", classifier(agent), expect=200).json() == item(topic, status)

    assert list(kafka.topics(f"maas.{ns}")) == [topic["name"]]
    unknown = classifier(agent, "unknown")
    reply = agent.post("kafka/recover-topic", unknown, expect=200).json()
    assert reply == {"name": "", "classifier": unknown, "status": "not_found"}
    agent.post("kafka/recover-topic", {"namespace": ns}, expect=400)
    agent.post("kafka/recover-topic", classifier(agent, namespace=f"{ns}-other"), expect=403)


def test_an_external_topic_is_never_recreated(agent, kafka, ns):
    kafka.create(ns)
    ask(agent, name=ns, externallyManaged=True)
    kafka.delete(ns)

    reply = agent.post(f"kafka/recovery/{ns}", expect=200)

    assert statuses(reply) == {"orders": differs("kafka D12", ours="error", original="added")}
    assert not kafka.has(ns)


def test_recovery_fills_the_new_cluster_after_an_instance_is_moved(new_maas, kafka, kafka2, ns):
    server = new_maas()
    server.register(kafka, "k1")
    agent = server.account(ns)
    name = ask(agent)["name"]
    server.manager.put("kafka/instance", {**kafka2.registration("k1"), "default": True}, expect=200)
    assert not kafka2.has(name)

    assert statuses(agent.post(f"kafka/recovery/{ns}", expect=200)) == {"orders": "added"}

    assert ask(agent, configs=FLUSH, expect=200)["addresses"] == {"PLAINTEXT": [kafka2.address]}
    assert (kafka2.overrides(name), kafka.overrides(name)) == (FLUSH, {})


def test_the_report_compares_existence_and_repairs_nothing(agent, kafka, kafka2, ns):
    kept, lost = ask(agent, "kept", configs=FLUSH), ask(agent, "lost", instance="k2")
    kafka.set_config(kept["name"], "flush.ms", "2000")
    kafka.create(f"maas.{ns}.unregistered")
    kafka2.delete(lost["name"])
    path = f"kafka/discrepancy-report/{ns}"

    assert statuses(agent.get(path, expect=200)) == {"kept": "ok", "lost": "absent"}
    assert agent.get(f"{path}?status=absent", expect=200).json() == [item(lost, "absent")]
    assert agent.get(f"{path}?status=ok", expect=200).json() == [item(kept, "ok")]
    assert agent.get(f"{path}?status=other", expect=200).json() == []
    assert not kafka2.has(lost["name"])


def test_a_broker_that_refuses_spoils_only_its_own_topics_in_recovery(new_maas, kafka, kafka2, ns):
    server = new_maas()
    server.register(kafka, "k1")
    server.register(kafka2, "k2")
    agent = server.account(ns)
    ask(agent, "refused")
    ask(agent, "fine", instance="k2")

    with refusing(server, kafka, ns):
        reply = agent.post(f"kafka/recovery/{ns}", expect=200)
        agent.post("kafka/recover-topic", classifier(agent, "refused"), expect=500)
        agent.get(f"kafka/discrepancy-report/{ns}", expect=500)

    assert statuses(reply) == {"refused": "error", "fine": "exists"}
    assert all(bool(entry.get("errMsg")) == (entry["status"] == "error") for entry in reply.json())


@pytest.mark.parametrize("method, route", [("POST", "recovery"), ("GET", "discrepancy-report")])
def test_a_namespace_is_open_to_its_agents_and_to_managers(maas, agent, ns, method, route):
    path = f"kafka/{route}/{ns}"
    for caller in agent, agent.acting_in(None), maas.manager:
        assert caller.call(method, path, expect=200).json() == []
    for caller in maas.anonymous, maas.account(f"{ns}-other"):
        caller.call(method, path, expect=differs("kafka D2", ours=403, original=200))


def test_recovering_one_topic_needs_credentials_and_a_namespace(maas, agent, ns):
    status = differs("kafka D2", ours=403, original=200)
    maas.anonymous.acting_in(ns).post("kafka/recover-topic", classifier(agent), expect=status)
    maas.manager.acting_in(ns).post("kafka/recover-topic", classifier(agent), expect=200)
    status = differs("kafka D2", ours=400, original=403)
    agent.acting_in(None).post("kafka/recover-topic", classifier(agent), expect=status)


def test_sync_reaches_no_other_namespace(maas, ns):
    maas.anonymous.acting_in(ns).post(f"kafka/topic/sync/{ns}", expect=403)
    maas.account(f"{ns}-other").post(f"kafka/topic/sync/{ns}", expect=differs("kafka D1", ours=403, original=200))


@pytest.mark.parametrize("opened", ["recovery", "discrepancy"])
def test_a_setting_reopens_each_group_of_routes(new_maas, ns, opened):
    anonymous = new_maas(SECURITY_ANONYMOUS_ROUTES=opened).anonymous.acting_in(ns)
    closed = differs("kafka D2", ours=403, original=200)
    recovery, discrepancy = (200, closed) if opened == "recovery" else (closed, 200)

    anonymous.post(f"kafka/recovery/{ns}", expect=recovery)
    anonymous.post("kafka/recover-topic", classifier(anonymous), expect=recovery)
    anonymous.get(f"kafka/discrepancy-report/{ns}", expect=discrepancy)
