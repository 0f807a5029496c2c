"""Vhost routes when the management API refuses or cannot be reached."""

import pytest
from harness import differs
from harness.rabbit_api import REFUSAL, ManagementProxy, can_connect, create, declare, look_up, queue, search, users


@pytest.fixture
def proxy(rabbit):
    with ManagementProxy(rabbit) as proxy:
        yield proxy


@pytest.fixture
def agent(new_maas, proxy, rabbit2, ns):
    """On a server whose default instance, `shaky`, is behind the proxy; `steady` is not."""
    server = new_maas()
    server.register(proxy, "shaky")
    server.register(rabbit2, "steady")
    return server.account(ns)


def test_existing_vhost_is_served_while_the_management_api_is_down(agent, proxy, ns):
    made = create(agent)
    proxy.down = True

    assert create(agent, expect=200) == made
    assert list(search(agent, namespace=ns)) == [f"maas.{ns}.orders"]
    found = look_up(agent, expect=differs("rabbit D15", ours=200, original=500))
    assert (found == {"vhost": made}) == differs("rabbit D15", ours=True, original=False)


def test_changes_fail_on_the_broker_that_is_down_and_work_on_the_other(agent, proxy):
    create(agent)
    proxy.down = True

    create(agent, "new", expect=500)
    declare(agent, queues=[queue()], expect=500)
    assert can_connect(create(agent, "elsewhere", instance="steady"))

    proxy.down = False
    assert can_connect(declare(agent, "new")["vhost"])


def test_refused_create_leaves_no_registration_and_no_user(agent, proxy, rabbit, ns):
    proxy.canned["PUT /api/permissions/"] = REFUSAL

    create(agent, expect=500)

    look_up(agent, expect=404)
    assert len(users(rabbit, ns)) == differs("rabbit D15", ours=0, original=1)
    proxy.canned.clear()
    assert can_connect(create(agent))


def test_refused_move_leaves_the_vhost_where_it_was(agent, proxy, ns):
    made = create(agent, instance="steady")
    proxy.canned["PUT /api/vhosts/"] = REFUSAL

    create(agent, instance="shaky", expect=500)

    registered = [(found["instanceId"], found["password"]) for found in search(agent, namespace=ns).values()]
    assert registered == [("steady", made["password"])]


def test_refused_delete_can_be_repeated(agent, proxy, rabbit, ns):
    create(agent)
    proxy.canned["DELETE /api/"] = REFUSAL
    agent.delete("rabbit/vhost", {"namespace": ns}, expect=500)

    proxy.canned.clear()
    assert agent.delete("rabbit/vhost", {"namespace": ns}).status_code in (204, 404)

    assert rabbit.get("vhosts", f"maas.{ns}.orders") is None
    assert users(rabbit, ns) == set()
