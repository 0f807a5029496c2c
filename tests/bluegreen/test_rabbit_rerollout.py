"""Versioned entities: rolling out a version that exists already."""

import pytest
from harness import differs
from harness.bluegreen import Namespace, binding, exchange, plain, queue, versioned

API = versioned(exchange("jobs"))
WORKER = versioned(queue("todo"), binding("jobs", "todo"))


@pytest.fixture
def app(maas, rabbit, ns):
    """A namespace with v1 active: `jobs` of service `api` feeds `todo` of service `worker`."""
    app = Namespace(maas, rabbit, ns)
    app.roll_out("v1", api=API, worker=WORKER)
    return app


@pytest.fixture
def vhost(app):
    return app.vhost()


def test_same_rollout_again_keeps_messages_and_routes(app, vhost):
    message = vhost.send("jobs")

    app.roll_out("v1", api=API, worker=WORKER)

    assert vhost.take("todo-v1") == [message]
    assert [vhost.targets(name) for name in ("jobs", "jobs-ae", "jobs-v1")] == [["jobs-v1"], ["jobs-v1"], ["todo-v1"]]


def test_changed_exchange_is_recreated_with_all_its_bindings(app, vhost, rabbit):
    reply = app.roll_out("v1", api=versioned(exchange("jobs", type="direct")))

    assert "updateStatus" not in reply["msResponses"][0]["result"]["data"]
    assert rabbit.get("exchanges", vhost.name, "jobs-v1")["type"] == "direct"
    assert vhost.lands("jobs") == vhost.lands("jobs", "v1") == ["todo-v1"]


def test_changed_queue_is_recreated_only_when_empty(app, vhost, rabbit):
    def limited(length):
        return versioned(queue("todo", arguments={"x-max-length": length}), binding("jobs", "todo"))

    app.roll_out("v1", worker=limited(5))
    assert rabbit.get("queues", vhost.name, "todo-v1")["arguments"]["x-max-length"] == 5
    assert vhost.lands("jobs") == ["todo-v1"]

    message = vhost.send("jobs")
    app.roll_out("v1", worker=limited(6), expect=differs("rabbit D11", ours=400, original=200))
    assert vhost.take("todo-v1") == differs("rabbit D11", ours=[message], original=[])
    assert vhost.lands("jobs") == ["todo-v1"]


def test_binding_no_longer_declared_is_deleted(app, vhost):
    app.roll_out("v1", worker=versioned(queue("todo"), binding("jobs", "todo", routing_key="paid.#")))
    app.roll_out("v1", worker=versioned(queue("todo"), binding("jobs", "todo", routing_key="sent")))

    assert [item["routing_key"] for item in vhost.bindings("jobs-v1")] == ["sent"]


def test_empty_services_drop_their_entities(app, vhost):
    app.roll_out("v1", api=None, worker=None)

    assert vhost.queues() == set()
    assert vhost.exchanges() == differs("rabbit-blue-green B5", ours=set(), original={"jobs"})


def test_entities_deleted_by_hand_are_rebuilt_or_can_be_dropped(app, vhost):
    def wipe():
        with vhost.channel() as channel:
            channel.queue_delete("todo-v1")
            for name in "jobs", "jobs-ae", "jobs-v1":
                channel.exchange_delete(name)

    wipe()
    app.roll_out("v1", api=API)
    assert vhost.lands("jobs") == ["todo-v1"]

    wipe()
    app.roll_out("v1", api=None, worker=None)
    assert (vhost.exchanges(), vhost.queues()) == (set(), set())


def test_router_stays_while_another_version_declares_the_exchange(app, vhost):
    app.roll_out("v2", api=API, worker=WORKER)

    app.roll_out("v2", api=None, worker=None)

    assert (vhost.exchanges(), vhost.queues()) == ({"jobs", "jobs-ae", "jobs-v1"}, {"todo-v1"})
    assert vhost.lands("jobs", "v2") == ["todo-v1"]


def test_dropped_queue_with_messages_is_kept_unbound_until_its_version_goes(app, vhost):
    message = vhost.send("jobs")

    app.roll_out("v1", worker=None)

    assert vhost.targets("jobs-v1") == []
    assert vhost.queues() == differs("rabbit-blue-green B5", ours={"todo-v1"}, original=set())
    if differs("rabbit-blue-green B5", ours=True, original=False):
        assert vhost.take("todo-v1") == [message]
    app.roll_out("v2", api=API)
    app.set_status("v2")
    assert vhost.queues() == set()


def test_queue_that_another_version_inherited_is_kept(app, vhost):
    app.roll_out("v2", api=API)

    app.roll_out("v1", worker=None)

    assert vhost.lands("jobs", "v1") == []
    assert vhost.lands("jobs", "v2") == differs("rabbit-blue-green B5", ours=["todo-v1"], original=[])


def test_queue_that_moves_between_services_keeps_its_messages(app, vhost):
    message = vhost.send("jobs")

    app.roll_out("v1", worker=None, successor=WORKER)

    assert vhost.take("todo-v1") == differs("rabbit-blue-green B5", ours=[message], original=[])
    assert vhost.lands("jobs") == ["todo-v1"]


def test_second_document_of_a_service_does_not_cost_it_its_messages(app, vhost):
    message = vhost.send("jobs")

    app.roll_out("v1", worker=[plain(queue("inbox")), WORKER])

    assert vhost.take("todo-v1") == differs("rabbit-blue-green B7", ours=[message], original=[])


def test_service_deployed_over_its_inherited_record_gets_a_fresh_queue(app, vhost):
    app.roll_out("v2", api=API)
    message = vhost.send("jobs", "v2")

    app.roll_out("v2", worker=WORKER)

    assert vhost.take("todo-v1") == [message]
    assert [vhost.lands("jobs", header) for header in (None, "v2")] == [["todo-v1"], ["todo-v2"]]


def test_inherited_queue_of_a_removed_version_goes_when_it_is_superseded(app, vhost):
    app.roll_out("v2", api=API)
    app.set_status("v2")

    app.roll_out("v2", worker=WORKER)

    assert vhost.queues() == differs("rabbit-blue-green B5", ours={"todo-v2"}, original={"todo-v1", "todo-v2"})


def test_exchange_added_to_the_active_version_gets_a_default_route(app, vhost):
    app.roll_out("v2", api=API)
    app.set_status("v2")

    app.roll_out("v2", mailer=versioned(exchange("events"), queue("mail"), binding("events", "mail")))

    assert vhost.lands("events", "v2") == ["mail-v2"]
    assert vhost.lands("events") == differs("rabbit-blue-green B3", ours=["mail-v2"], original=[])


def test_rolling_out_legacy_v1_again_adds_no_default_route(app, vhost):
    app.roll_out("v2", api=API, worker=WORKER)
    app.set_status("v2", legacy="v1")

    app.roll_out("v1", api=API)

    assert vhost.lands("jobs") == differs("rabbit-blue-green B3", ours=["todo-v2"], original=["todo-v1", "todo-v2"])
