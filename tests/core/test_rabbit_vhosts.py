"""Vhost get-or-create and get-by-classifier."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import differs
from harness.rabbit_api import (
    can_connect,
    classifier,
    create,
    declare,
    drain,
    look_up,
    publish,
    queue,
    search,
    users,
    vhost_of,
)
from harness.services import amqp


@pytest.mark.parametrize("api", ["/api/v1", "/api/v2"])
def test_first_call_creates_and_later_calls_return_the_same(agent, ns, rabbit, api):
    body = {"classifier": classifier(agent)}

    made = agent.post(f"{api}/rabbit/vhost", body, expect=201).json()

    assert set(made) == {"cnn", "username", "password"}
    assert made["cnn"] == f"{rabbit.amqp_url}/maas.{ns}.orders"
    assert re.fullmatch(rf"maas\.{ns}\.[0-9a-f]{{10}}", made["username"])
    assert re.fullmatch("plain:[0-9a-f]{32}", made["password"])
    assert agent.post(f"{api}/rabbit/vhost", body, expect=200).json() == made
    assert agent.post(f"{api}/rabbit/vhost/get-by-classifier", body["classifier"], expect=200).json()["vhost"] == made
    assert users(rabbit, ns) == {made["username"]}


def test_each_tenant_has_a_vhost_of_its_own(agent, ns):
    plain, tenant = create(agent), create(agent, tenant="t1")

    assert vhost_of(tenant) == f"maas.{ns}.t1.orders"
    assert tenant["username"] != plain["username"] and tenant["password"] != plain["password"]
    assert look_up(agent, tenant="t1")["vhost"] == tenant
    look_up(agent, tenant="t2", expect=404)


def test_only_name_namespace_and_tenant_identify_a_vhost(agent, ns):
    made = create(agent)
    for body in [
        {"classifier": {"namespace": ns, "tenantId": "", "name": "orders"}, "instance": ""},
        {"classifier": {"name": "orders", "namespace": ns, "tenantId": None}, "instance": None},
        {"classifier": {"name": "orders", "namespace": ns, "colour": "red"}, "comment": "ignored"},
        {"Classifier": {"Name": "orders", "NAMESPACE": ns}, "Instance": "r1"},
    ]:
        assert agent.post("rabbit/vhost", body, expect=200).json() == made
    assert vhost_of(create(agent, "Orders")) == f"maas.{ns}.Orders"


def test_extended_adds_the_management_url(agent, rabbit):
    plain = create(agent)
    extended = {**plain, "apiUrl": rabbit.api_url}
    for value in "true", "1", "t", "T", "TRUE", "True", "false", "0", "yes", "":
        expected = plain if value in ("false", "0", "yes", "") else extended
        assert agent.post(f"rabbit/vhost?extended={value}", {"classifier": classifier(agent)}).json() == expected
        found = agent.post(f"rabbit/vhost/get-by-classifier?extended={value}", classifier(agent))
        assert found.json()["vhost"] == expected


def test_incomplete_classifier_is_refused(agent, ns, rabbit):
    for bad in {}, {"name": "orders"}, {"namespace": ns}, {"name": "", "namespace": ns}, {"name": 7, "namespace": ns}:
        agent.post("rabbit/vhost", {"classifier": bad}, expect=400)
        agent.post("rabbit/vhost/get-by-classifier", bad, expect=400)
    for path in "rabbit/vhost", "rabbit/vhost/get-by-classifier":
        for body in "{not json", "", "{}":
            agent.post(path, body, expect=400)
    assert users(rabbit, ns) == set()


def test_racing_callers_get_one_vhost(agent, ns, rabbit):
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: agent.post("rabbit/vhost", {"classifier": classifier(agent)}), range(6)))

    assert sorted(reply.status_code for reply in replies) == [200] * 5 + [201]
    made = replies[0].json()
    assert all(reply.json() == made for reply in replies)
    assert users(rabbit, ns) == {made["username"]}
    assert can_connect(made)


def test_vhost_already_on_the_broker_is_adopted_with_its_contents(agent, ns, rabbit):
    rabbit.call("PUT", "vhosts", f"maas.{ns}.orders").raise_for_status()
    rabbit.call("PUT", "queues", f"maas.{ns}.orders", "billing", json={"durable": True}).raise_for_status()

    connection = create(agent)

    publish(connection, "", "billing")
    assert drain(connection) == [b"kept"]


def test_create_needs_a_registered_instance(new_maas, ns):
    create(new_maas().account(ns), expect=differs("rabbit D6", ours=409, original=500))


def test_instance_chooses_the_broker(agent, ns, rabbit, rabbit2):
    made = create(agent, instance="r2")

    assert made["cnn"] == f"{rabbit2.amqp_url}/maas.{ns}.orders"
    assert can_connect(made)
    assert rabbit.get("vhosts", vhost_of(made)) is None
    assert create(agent, expect=200) == create(agent, instance="r2", expect=200) == made


def test_another_instance_moves_the_vhost_and_leaves_the_old_one_running(agent, ns, rabbit2):
    old = declare(agent, queues=[queue()])["vhost"]

    new = create(agent, instance="r2")

    assert new["cnn"] == f"{rabbit2.amqp_url}/maas.{ns}.orders"
    assert new["username"] != old["username"] and new["password"] != old["password"]
    assert can_connect(new) and can_connect(old)
    assert [found["instanceId"] for found in search(agent, namespace=ns).values()] == ["r2"]
    assert rabbit2.names("queues", vhost_of(new)) == differs("rabbit D5", ours={"billing"}, original=set())


def test_unknown_instance_creates_nothing(agent, ns, rabbit):
    create(agent, instance="typo", expect=differs("rabbit D5", ours=400, original=201))
    assert len(users(rabbit, ns)) == differs("rabbit D5", ours=0, original=1)


def test_unknown_instance_leaves_an_existing_vhost_alone(agent):
    made = create(agent)
    create(agent, instance="typo", expect=differs("rabbit D5", ours=400, original=201))
    assert (create(agent, expect=200) == made) == differs("rabbit D5", ours=True, original=False)


def test_look_up_of_an_unknown_vhost_creates_nothing(agent, ns, rabbit):
    assert look_up(agent, expect=404)["reason"] == "not found"
    assert rabbit.get("vhosts", f"maas.{ns}.orders") is None


def test_look_up_lists_what_is_on_the_broker_now(agent):
    connection = create(agent)
    empty = look_up(agent)["entities"]
    assert set(empty) == {"exchanges"}
    assert {"", "amq.direct", "amq.topic"} <= {found["name"] for found in empty["exchanges"]}

    with amqp(connection) as open_connection:
        channel = open_connection.channel()
        channel.exchange_declare("events", "fanout")
        channel.queue_declare("billing", durable=True)
        channel.queue_bind("billing", "events", "paid")

    listed = look_up(agent)["entities"]
    assert ("events", "fanout") in {(found["name"], found["type"]) for found in listed["exchanges"]}
    assert [(found["name"], found["durable"]) for found in listed["queues"]] == [("billing", True)]
    assert {(b["source"], b["routing_key"]) for b in listed["bindings"]} == {("", "billing"), ("events", "paid")}


@pytest.mark.parametrize("api", ["/api/v1", "/api/v2"])
def test_java_client_requests(agent, ns, rabbit, api):
    keys = f'{{"name":"orders","tenantId":"t1","namespace":"{ns}"}}'
    options = {"headers": {"Content-Type": "application/json; charset=utf-8"}}
    agent.post(f"{api}/rabbit/vhost/get-by-classifier?extended=true", keys, expect=404, **options)

    made = agent.post(f"{api}/rabbit/vhost?extended=true", f'{{"classifier":{keys}}}', expect=201, **options).json()
    found = agent.post(f"{api}/rabbit/vhost/get-by-classifier?extended=true", keys, expect=200, **options).json()

    assert (made["cnn"], made["apiUrl"]) == (f"{rabbit.amqp_url}/maas.{ns}.t1.orders", rabbit.api_url)
    assert made["password"].startswith("plain:") and can_connect(made)
    assert found["vhost"] == made and isinstance(found["entities"], dict)


def test_go_client_requests(agent, ns):
    keys = f'{{"colour":"red","name":"orders","namespace":"{ns}","tenantId":"t1"}}'
    options = {"headers": {"Content-Type": "application/json"}}
    agent.post("/api/v1/rabbit/vhost/get-by-classifier", keys, expect=404, **options)

    reply = agent.post("/api/v1/rabbit/vhost", keys, expect=differs("rabbit D7", ours=201, original=400), **options)
    made = reply.json() if reply.ok else create(agent, tenant="t1")

    assert vhost_of(made) == f"maas.{ns}.t1.orders" and can_connect(made)
    assert agent.post("/api/v1/rabbit/vhost/get-by-classifier", keys, expect=200, **options).json()["vhost"] == made


def test_classifier_key_wins_over_top_level_fields(agent, ns):
    body = {"classifier": classifier(agent), "name": "other", "namespace": ns, "tenantId": "t1"}
    assert vhost_of(agent.post("rabbit/vhost", body, expect=201).json()) == f"maas.{ns}.orders"
