"""Rebuilding vhosts from what was declared."""

import pytest
from harness import differs
from harness.rabbit_api import (
    ManagementProxy,
    binding,
    can_connect,
    create,
    declare,
    delivers,
    drain,
    exchange,
    policy,
    publish,
    queue,
    routing_keys,
    vhost_of,
)

ROUTED = {"exchanges": [exchange()], "queues": [queue()], "bindings": [binding()]}


def lose(broker, connection):
    broker.call("DELETE", "vhosts", vhost_of(connection)).raise_for_status()
    broker.call("DELETE", "users", connection["username"]).raise_for_status()


def recover(agent, *, expect=200):
    return agent.post(f"rabbit/recovery/{agent.namespace}", expect=expect)


def test_lost_vhosts_come_back_with_their_credentials_and_entities(agent, rabbit, rabbit2):
    orders, bare = declare(agent, **ROUTED)["vhost"], create(agent, tenant="t1", instance="r2")
    lose(rabbit, orders)
    lose(rabbit2, bare)

    assert recover(agent).content == b""

    assert delivers(orders)
    assert can_connect(bare)
    assert create(agent, expect=200) == orders


@pytest.mark.parametrize("part", ["exchange", "queue", "binding", "permissions", "password"])
def test_single_lost_part_comes_back(agent, rabbit, part):
    connection = declare(agent, **ROUTED)["vhost"]
    vhost, user = vhost_of(connection), connection["username"]
    damage = {
        "exchange": ("DELETE", "exchanges", vhost, "events"),
        "queue": ("DELETE", "queues", vhost, "billing"),
        "binding": ("DELETE", "bindings", vhost, "e", "events", "q", "billing", "paid"),
        "permissions": ("DELETE", "permissions", vhost, user),
        "password": ("PUT", "users", user),
    }[part]
    rabbit.call(*damage, json={"password": "changed", "tags": ""} if part == "password" else None).raise_for_status()

    recover(agent)

    assert delivers(connection)


def test_recovery_of_a_sound_vhost_keeps_messages_and_undeclared_queues(agent, ns, rabbit):
    connection = declare(agent, **ROUTED)["vhost"]
    rabbit.call("PUT", "queues", vhost_of(connection), "own", json={"durable": True}).raise_for_status()
    publish(connection, "events", "paid")

    agent.post(f"rabbit/recovery/{ns}", "the body is ignored", expect=200)

    assert drain(connection) == [b"kept"]
    assert rabbit.names("queues", vhost_of(connection)) == {"billing", "own"}


def test_recovery_replays_the_sum_of_all_documents(agent, rabbit):
    declare(agent, exchanges=[exchange(type="fanout"), exchange("old")], queues=[queue("old")], policies=[policy()])
    declare(agent, queues=[queue()], bindings=[binding("old", source="old"), binding("waiting", source="later")])
    declare(agent, exchanges=[exchange(type="direct")], bindings=[binding()])
    deletions = {"exchanges": [{"name": "old"}], "queues": [{"name": "old"}], "policies": [{"name": "cap"}]}
    connection = declare(agent, deletions=deletions)["vhost"]
    vhost = vhost_of(connection)
    lose(rabbit, connection)

    recover(agent)

    assert rabbit.get("exchanges", vhost, "events")["type"] == "direct"
    assert rabbit.get("exchanges", vhost, "old") is None
    assert (rabbit.names("queues", vhost), rabbit.names("policies", vhost)) == ({"billing"}, set())
    declare(agent, exchanges=[exchange("old"), exchange("later")])
    assert routing_keys(rabbit, connection) == {"paid", "waiting"}


def test_refused_entity_is_not_replayed(agent, rabbit):
    connection = declare(agent, **ROUTED)["vhost"]
    declare(agent, queues=[queue("bad", arguments={"x-message-ttl": "soon"})], expect=500)
    lose(rabbit, connection)

    recover(agent)

    assert rabbit.names("queues", vhost_of(connection)) == {"billing"}


def test_recovery_uses_the_rotated_password(agent, ns, rabbit):
    old = create(agent)
    agent.post("rabbit/password-rotation", {"namespace": ns}, expect=200)
    new = create(agent, expect=200)
    lose(rabbit, new)

    recover(agent)

    assert can_connect(new) and not can_connect(old)


def test_deleted_vhost_and_its_declarations_stay_gone(agent, ns, rabbit):
    declare(agent, **ROUTED)
    agent.delete("rabbit/vhost", {"namespace": ns}, expect=204)

    recover(agent)
    assert rabbit.get("vhosts", f"maas.{ns}.orders") is None

    create(agent)
    recover(agent)
    assert rabbit.names("queues", f"maas.{ns}.orders") == set()


def test_deleting_one_binding_keeps_the_others_of_that_pair(agent, rabbit):
    declare(agent, exchanges=[exchange()], queues=[queue()], bindings=[binding("paid"), binding("sent")])
    connection = declare(agent, deletions={"bindings": [binding("sent", properties_key="sent")]})["vhost"]
    lose(rabbit, connection)

    recover(agent)

    assert routing_keys(rabbit, connection) == differs("rabbit D12", ours={"paid"}, original=set())


def test_policies_come_back(agent, rabbit):
    connection = declare(agent, policies=[policy()])["vhost"]
    lose(rabbit, connection)

    recover(agent)

    assert rabbit.names("policies", vhost_of(connection)) == differs("rabbit D13", ours={"cap"}, original=set())


def test_queue_declared_just_like_an_exchange_comes_back(agent, rabbit):
    twin = {"name": "jobs", "durable": True}
    connection = declare(agent, exchanges=[twin], queues=[twin])["vhost"]
    lose(rabbit, connection)

    recover(agent)

    assert "jobs" in rabbit.names("exchanges", vhost_of(connection))
    assert rabbit.names("queues", vhost_of(connection)) == differs("rabbit D13", ours={"jobs"}, original=set())


def test_document_rebuilds_its_own_lost_vhost(agent, rabbit):
    connection = declare(agent, **ROUTED)["vhost"]
    lose(rabbit, connection)

    declare(agent, queues=[queue("audit")], expect=differs("rabbit D16", ours=200, original=500))

    assert (can_connect(connection) and delivers(connection)) == differs("rabbit D16", ours=True, original=False)


def test_recovery_fills_the_broker_that_an_instance_now_points_to(new_maas, rabbit, rabbit2, ns):
    server = new_maas()
    server.register(rabbit, "east")
    agent = server.account(ns)
    old = declare(agent, **ROUTED)["vhost"]
    server.manager.put("rabbit/instance", {**rabbit2.registration("east"), "default": True}, expect=200)

    recover(agent)

    new = create(agent, expect=200)
    assert new == {**old, "cnn": f"{rabbit2.amqp_url}/maas.{ns}.orders"}
    assert delivers(new) and delivers(old)


def test_recovery_fails_while_the_broker_is_down(new_maas, rabbit, ns):
    server = new_maas()
    agent = server.account(ns)
    with ManagementProxy(rabbit) as proxy:
        server.register(proxy, "east")
        create(agent)
        proxy.down = True
        recover(agent, expect=500)


def test_recovery_touches_only_the_namespace_named(maas, agent, ns, rabbit):
    theirs = create(maas.account(f"{ns}-b"))
    lose(rabbit, theirs)

    recover(agent)
    assert not can_connect(theirs)

    agent.post(f"rabbit/recovery/{ns}-b", expect=differs("rabbit D1", ours=403, original=200))
    assert can_connect(theirs) == differs("rabbit D1", ours=False, original=True)

    maas.account(ns, roles=("agent", "manager")).post(f"rabbit/recovery/{ns}-b", expect=200)
    assert can_connect(theirs)


def test_route_is_for_agents_on_api_v2(maas, agent, ns):
    path = f"rabbit/recovery/{ns}"
    agent.post(path, expect=200)
    agent.post(f"/api/v1/{path}", expect=404)
    agent.acting_in(None).post(path, expect=400)
    maas.manager.acting_in(ns).post(path, expect=403)
    maas.anonymous.acting_in(ns).post(path, expect=403)
