"""Versioned entities: rollouts that are refused."""

import json

import pytest
from harness import differs
from harness.bluegreen import Namespace, binding, exchange, plain, queue, versioned

API = versioned(exchange("jobs"))
WORKER = versioned(queue("todo"), binding("jobs", "todo"))
GROUP_FAILED = "server error for aggregate rabbit config"


@pytest.fixture
def app(maas, rabbit, ns):
    return Namespace(maas, rabbit, ns)


def statuses(reply):
    return [entry["result"]["status"] for entry in reply["msResponses"]]


@pytest.mark.parametrize(
    ("intruder", "named"),
    [
        pytest.param(API, "jobs", id="exchange declared twice"),
        pytest.param(WORKER, "todo", id="queue declared twice"),
        pytest.param(versioned(queue("lonely")), "lonely", id="queue without a binding"),
        pytest.param(versioned(binding("jobs", "nowhere")), "nowhere", id="undeclared destination"),
        pytest.param(versioned(binding("jobs", "todo")), "todo", id="queue of another service"),
    ],
)
def test_broken_rule_is_named_and_nothing_of_the_version_remains(app, intruder, named):
    app.roll_out("v1", api=API, worker=WORKER)

    reply = app.roll_out("v2", intruder=intruder, expect=400)

    assert reply["status"] == "error"
    assert all(text in reply["error"] for text in (GROUP_FAILED, "orders", "v2", "intruder", named))
    assert (app.vhost().exchanges(), app.vhost().queues()) == ({"jobs", "jobs-ae", "jobs-v1"}, {"todo-v1"})
    app.roll_out("v2", api=API)


def test_exchange_and_queue_may_share_a_name(app):
    app.roll_out("v1", api=versioned(exchange("jobs"), queue("jobs"), binding("jobs", "jobs")))

    assert app.vhost().lands("jobs") == ["jobs-v1"]


def test_destination_must_be_a_queue(app):
    chained = versioned(exchange("jobs"), exchange("next"), binding("jobs", "next"))

    app.roll_out("v1", api=chained, expect=differs("rabbit-blue-green B8", ours=400, original=200))


def test_refused_first_rollout_leaves_nothing_behind(app, rabbit):
    app.roll_out("v1", worker=versioned(queue("lonely")), expect=400)

    assert app.registrations() == {}
    app.agent.get("bg-status", expect=404)
    left = [name for kind in ("vhosts", "users") for name in rabbit.names(kind) if app.name in name]
    assert len(left) == differs("rabbit-blue-green B4", ours=0, original=2)


def test_vhost_of_a_foreign_namespace_fails_the_group(app, rabbit):
    reply = app.roll_out("v1", api={**API, "classifier": {"namespace": f"{app.name}-other"}}, expect=400)

    assert GROUP_FAILED in reply["error"]
    assert not [name for name in rabbit.names("vhosts") if app.name in name]


def test_versioned_entity_that_the_broker_refuses_fails_the_group_and_is_not_stored(app):
    app.roll_out("v1", api=API, worker=WORKER)

    reply = app.roll_out("v1", odd=versioned(exchange("odd", type="no-such-type")), expect=400)

    assert GROUP_FAILED in reply["error"]
    app.roll_out("v1", api=API)
    assert app.vhost().lands("jobs") == ["todo-v1"]


def test_exchange_pair_that_is_no_router_is_not_taken_over(app, rabbit):
    app.roll_out("v1", old=plain(exchange("jobs"), exchange("jobs-ae")))

    app.roll_out("v1", api=API, expect=400)

    assert rabbit.get("exchanges", app.vhost().name, "jobs")["type"] == "fanout"


def test_document_under_shared_is_an_error(app):
    reply = app.aggregate(500, version="v1", shared=json.dumps(app.document(API)))

    assert statuses(reply) == ["error"]
    assert app.registrations() == {}


@pytest.mark.parametrize(
    "spec",
    [
        pytest.param(versioned({"type": "fanout"}), id="no name"),
        pytest.param(versioned({"source": "jobs"}), id="no destination"),
        pytest.param({**API, "classifier": {"name": ""}}, id="no classifier name"),
        pytest.param(plain(exchange("odd", type="no-such-type")), id="plain part refused"),
    ],
)
def test_faulty_document_fails_its_service_and_stops_the_rest(app, rabbit, spec):
    reply = app.roll_out("v1", faulty=spec, later=WORKER, expect=500)

    faulty, _ = statuses(reply)
    assert (reply["status"], faulty) == ("error", "error")
    assert rabbit.names("queues", f"maas.{app.name}.orders") == set()
    app.agent.get("bg-status", expect=404)
