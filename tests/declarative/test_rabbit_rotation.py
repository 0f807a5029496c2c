"""Password rotation."""

import pytest
from harness import differs
from harness.rabbit_api import (
    REFUSAL,
    ManagementProxy,
    can_connect,
    classifier,
    create,
    declare,
    look_up,
    queue,
    search,
    users,
    vhost_of,
)
from harness.services import amqp

ROUTE = "rabbit/password-rotation"


def rotated(caller, **form):
    return {found["vhost"] for found in caller.post(ROUTE, form, expect=200).json()}


def test_rotation_gives_the_same_user_a_new_password(agent, ns, rabbit):
    old = create(agent)
    [registration] = search(agent, namespace=ns).values()

    reply = agent.post(ROUTE, {"classifier": classifier(agent)}, expect=200).json()

    assert reply == [{**registration, "password": "***"}]
    new = create(agent, expect=200)
    assert new == {**old, "password": new["password"]} and new["password"].startswith("plain:")
    assert can_connect(new) and not can_connect(old)
    assert users(rabbit, ns) == {old["username"]}


def test_open_connections_survive(agent, ns):
    with amqp(create(agent)) as connection:
        rotated(agent, namespace=ns)
        assert connection.channel().queue_declare("billing", durable=True).method.queue == "billing"


def test_maas_goes_on_with_the_new_password(agent, ns):
    create(agent)
    rotated(agent, namespace=ns)

    connection = declare(agent, queues=[queue()])["vhost"]

    found = look_up(agent)
    assert found["vhost"] == connection and can_connect(connection)
    assert [listed["name"] for listed in found["entities"]["queues"]] == ["billing"]


def test_rotation_takes_only_what_matches_on_any_broker(agent, ns):
    orders, audit = create(agent), create(agent, "audit", instance="r2")

    assert rotated(agent, instance="r2") == {vhost_of(audit)}
    assert can_connect(orders) and not can_connect(audit)

    assert rotated(agent, namespace=ns) == {vhost_of(orders), vhost_of(audit)}
    orders, audit = create(agent, expect=200), create(agent, "audit", expect=200)
    assert can_connect(orders) and can_connect(audit) and orders["password"] != audit["password"]


def test_rotation_by_user(agent):
    connection = create(agent)
    agent.post(ROUTE, {"user": connection["username"]}, expect=differs("rabbit D10", ours=200, original=404))
    assert can_connect(connection) == differs("rabbit D10", ours=False, original=True)


def test_refused_rotation_changes_no_password(maas, agent, ns):
    connection = create(agent)

    agent.post(ROUTE, {}, expect=400)
    agent.post(ROUTE, "{not json", expect=differs("rabbit D6", ours=400, original=500))
    agent.post(ROUTE, {"vhost": f"maas.{ns}.unknown"}, expect=404)
    agent.post(f"/api/v1/{ROUTE}", {"namespace": ns}, expect=404)
    agent.acting_in(None).post(ROUTE, {"namespace": ns}, expect=400)
    maas.manager.acting_in(ns).post(ROUTE, {"namespace": ns}, expect=403)
    maas.anonymous.acting_in(ns).post(ROUTE, {"namespace": ns}, expect=403)

    assert can_connect(connection)


def test_agent_cannot_rotate_in_another_namespace(maas, agent, ns):
    theirs = create(maas.account(f"{ns}-b"))

    agent.post(ROUTE, {"vhost": vhost_of(theirs)}, expect=404)
    agent.post(ROUTE, {"namespace": f"{ns}-b"}, expect=differs("rabbit D1", ours=403, original=200))

    assert can_connect(theirs) == differs("rabbit D1", ours=True, original=False)


@pytest.mark.parametrize("roles, field", [(["agent"], "namespace"), (["agent", "manager"], "vhost")])
def test_account_with_wider_rights_rotates_in_another_namespace(maas, ns, roles, field):
    theirs = create(maas.account(f"{ns}-b"))
    caller = maas.account(ns, roles, covers=ns if "manager" in roles else f"{ns},{ns}-b")
    value = {"namespace": f"{ns}-b", "vhost": vhost_of(theirs)}[field]

    assert rotated(caller, **{field: value}) == {vhost_of(theirs)}
    assert not can_connect(theirs)


def test_old_password_stays_in_force_when_the_broker_refuses(new_maas, rabbit, ns):
    server = new_maas()
    agent = server.account(ns)
    with ManagementProxy(rabbit) as proxy:
        server.register(proxy, "east")
        connection = create(agent)
        proxy.canned["PUT /api/users/"] = REFUSAL

        agent.post(ROUTE, {"namespace": ns}, expect=500)

        assert create(agent, expect=200) == connection
        assert can_connect(connection)
