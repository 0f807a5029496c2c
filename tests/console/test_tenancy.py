"""Quotas, rotations and isolation, in Chromium."""

from harness import eventually, kafka_api, rabbit_api
from harness.services import amqp
from operations.calls import OPS
from playwright.sync_api import expect


def test_a_namespace_shows_its_quota_and_its_rotation(maas, agent, tab, ns):
    kafka_api.ask(agent, numPartitions=3)
    old = rabbit_api.create(agent)
    tab.go("Namespaces").follow(ns)
    expect(tab.part("Quota").or_(tab.part("Rotation"))).to_have_count(0)

    maas.manager.put(f"{OPS}/namespaces/{ns}/quota", {"topics": 1, "partitions": 1200}, expect=204)
    with amqp(old):
        agent.post(f"{OPS}/rotations", {"grace": "1h"}, expect=200)

        def rotation():
            return agent.get(f"{OPS}/rotations", expect=200).json()["items"][0]

        eventually(lambda: rotation()["connections"])
        assert tab.go("Namespaces").rows()[0][3:7] == ["1 of 1", "3 of 1,200", "1", "0"]
        tab.follow(ns)
        assert tab.rows(tab.part("Quota")) == [["Topics", "", "1 of 1"], ["Partitions", "", "3 of 1,200"]]
        name = rotation()["connections"][0]["name"]
        assert tab.rows(tab.part("Rotation")) == [[old["username"], "r1", rabbit_api.vhost_of(old), name]]
        expect(tab.part("Rotation")).to_contain_text(rotation()["deadline"][:19])

    agent.delete(f"{OPS}/rotations/{ns}", expect=204)
    tab.page.reload()
    expect(tab.part("Rotation")).to_have_count(0)


def test_on_an_isolated_instance_each_viewer_gets_its_own_user(new_maas, new_tab, kafka, ns):
    server = new_maas()
    instance = {**kafka_api.scram_instance(kafka, "k", clients=[kafka_api.scram()]), "isolation": "namespace"}
    server.manager.post("kafka/instance", instance, expect=200)
    owner, member = server.account(ns), server.account(f"{ns}-b")
    members = [owner.namespace, member.namespace]
    try:
        server.manager.post("/api/composite/v1/structures", {"id": ns, "namespaces": members}, expect=204)
        topic = kafka_api.ask(owner)
        [owners], [own] = (it["credential"]["client"] for it in (topic, kafka_api.find(member, namespace=ns)))

        tab = new_tab(member).sign_in()
        assert tab.names(tab.part("Health"))[0].startswith("k Kafka default isolated")
        tab.go("Inventory").follow(topic["name"]).press("Show credentials")

        page = tab.page.content()
        assert own["username"] in page and own["password"].removeprefix("plain:") in page
        assert owners["password"].removeprefix("plain:") not in page and "admin-secret" not in page
    finally:
        for namespace in members:
            server.manager.delete("namespace", {"namespace": namespace})
