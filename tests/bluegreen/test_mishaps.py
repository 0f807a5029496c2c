"""Requests that come late or clash, and rollouts that are withdrawn, harm nothing that is in use."""

import pytest
from harness import ours_only
from harness.bluegreen import OPERATION, Domain, Namespace, binding, exchange, plain, queue, versioned

API = versioned(exchange("jobs"))
WORKER = versioned(queue("todo"), binding("jobs", "todo"))


@pytest.fixture
def app(maas, rabbit, ns):
    return Namespace(maas, rabbit, ns)


@ours_only("rabbit-blue-green B19")
def test_late_commit_spares_a_side_that_is_in_use_again(maas, rabbit, app):
    peer = Namespace(maas, rabbit, f"{app.name}-b")
    domain = Domain(maas, app.name, peer.name).init()
    app.declare(queue("todo"))
    late = domain.state("active v1", "idle")
    domain.run("warmup", "active v1", "candidate v2")

    refusal = domain.operator.post(f"{OPERATION}/commit", late, expect=409)

    assert peer.name in refusal.text
    assert peer.vhost().queues() == {"todo"}


@ours_only("rabbit-blue-green B20")
def test_exchange_cannot_take_a_name_that_another_one_needs(app):
    reply = app.roll_out("v1", api=versioned(exchange("jobs"), exchange("jobs-v1")), expect=400)

    assert "needs the name 'jobs-v1'" in str(reply)
    assert app.registrations() == {}


@ours_only("rabbit-blue-green B13")
def test_two_tenants_cannot_export_one_name_in_one_rollout(app):
    tenants = [plain(queue("out", exported=True), classifier={"tenantId": tenant}) for tenant in ("t1", "t2")]

    app.roll_out("v1", api=tenants, expect=400)

    assert app.registrations() == {}


@ours_only("rabbit-blue-green B4")
def test_withdrawn_rollout_puts_back_the_plain_exchange_that_it_displaced(app):
    app.declare(exchange("jobs"), queue("old"), binding("jobs", "old"))
    refused = versioned(exchange("log", type="no-such-type"), classifier={"name": "audit"})

    app.roll_out("v1", api=API, worker=WORKER, audit=refused, expect=400)

    assert app.vhost().exchanges() == {"jobs"}
    assert app.vhost().lands("jobs") == ["old"]


def test_removing_a_version_leaves_the_queue_that_it_changed_to_its_heir(app):
    app.roll_out("v1", api=API, worker=WORKER)
    app.roll_out("v2", api=API)
    app.roll_out("v1", worker=versioned(queue("todo", arguments={"x-max-length": 7}), binding("jobs", "todo")))
    app.set_status("v2", legacy="v1")
    waiting = app.vhost().send("jobs")

    app.set_status("v2")

    assert app.vhost().take("todo-v1") == [waiting]
