"""kill -9 in the middle of a change. Records and brokers must agree again unasked, and a retry must succeed."""

import os
import random
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import pytest
from harness.faults import figure, in_background, measure, settles
from resilience.app import NO_REPLY, TOPIC, VHOST, App, connects

KILLS = int(os.environ.get("CRASH_KILLS", "6"))  # for each change; raise it for a longer hunt


@dataclass
class Change:
    row: str
    prepare: Callable
    make: Callable
    done: tuple  # what a retry may answer
    leaves: dict  # how many topics and vhosts exist once it is made


def nothing(app):
    pass


def define_tenant_topics(app):
    for name in "orders", "bills":
        app.declare("nc.maas.kafka/v1", "tenant-topic", name)


def fill_namespace(app):
    for kind, name in (TOPIC, "orders"), (TOPIC, "bills"), (VHOST, "jobs"):
        app.create(kind, name, expect=201)


def delete_namespace(app):
    return app.call("DELETE", "namespace", {"namespace": app.namespace})


CHANGES = {
    "topic create": Change("kafka D18", nothing, lambda app: app.create(TOPIC, "x"), (200, 201), {"topic": 1}),
    "vhost create": Change("rabbit D15", nothing, lambda app: app.create(VHOST, "x"), (200, 201), {"vhost": 1}),
    "topic delete": Change(
        "kafka D18", lambda app: app.create(TOPIC, "x", expect=201), lambda app: app.delete(TOPIC, "x"), (200,), {}
    ),
    "vhost delete": Change(
        "architecture",
        lambda app: app.create(VHOST, "x", expect=201),
        lambda app: app.delete(VHOST, "x"),
        (204, 404),
        {},
    ),
    "tenant sync": Change(
        "kafka D18",
        define_tenant_topics,
        lambda app: app.call("POST", "synchronize-tenants", [{"externalId": "t1"}, {"externalId": "t2"}]),
        (200,),
        {"topic": 4},
    ),
    "namespace deletion": Change("kafka D18", fill_namespace, delete_namespace, (200,), {}),
}


def kill_during(server, app, change, seconds):
    """Kills the server that long into the change, or at its end, and restarts it. Returns the reply and the time."""
    app.find(TOPIC, "none", expect=404)  # keeps the first password check after a start out of the timing
    start = time.monotonic()
    reply = in_background(change.make, app)
    while not reply.done() and time.monotonic() - start < seconds:
        time.sleep(0.001)
    elapsed = time.monotonic() - start
    server.kill()
    reply = reply.result()
    server.start()
    return reply, elapsed


def count_faults(apps):
    """How many namespaces have each fault, and under "any" how many have one at all."""
    found = [faults for app in apps if (faults := app.faults())]
    return dict(Counter(fault for faults in found for fault in ["any", *faults]))


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", CHANGES)
def test_kills_at_random_moments_leave_nothing_behind(server, ns, kafka, rabbit, name):
    change = CHANGES[name]
    deployer = App(server.account(ns, roles=("manager", "agent"), covers="_GLOBAL"), kafka, rabbit)
    apps = [deployer.acting_in(f"{ns}-{number}") for number in range(KILLS + 2)]
    for app in apps:
        change.prepare(app)

    duration = min(kill_during(server, app, change, 60)[1] for app in apps[:2])
    moments = [duration * (slot + random.random()) / KILLS for slot in range(KILLS)]
    replies = [kill_during(server, app, change, moment)[0] for app, moment in zip(apps[2:], moments)]
    figure(f"of {KILLS} kills within {duration:.2f} s, requests cut short", replies.count(NO_REPLY))
    assert NO_REPLY in replies
    settles(change.row, "faults with no retry", lambda: count_faults(apps), ours={})

    refused = Counter(status for app in apps if (status := change.make(app).status_code) not in change.done)
    measure(change.row, "retries refused", dict(refused), ours={})
    settles(change.row, "faults after a retry", lambda: count_faults(apps), ours={})
    for app in apps:
        assert Counter(kind for kind, _ in app.on_brokers() if kind != "user") == change.leaves


@pytest.mark.parametrize("step", ["PUT /api/vhosts/", "PUT /api/users/", "PUT /api/permissions/"])
def test_another_replica_finishes_a_vhost_whose_maker_died(server, replica, app, rabbit_link, step):
    with rabbit_link.holding_reply_to(step) as reached:
        first = in_background(app.create, VHOST, "jobs")
        assert reached.wait(30)
        server.kill()
    assert first.result() is NO_REPLY

    start = time.monotonic()
    retry = app.at(replica).create(VHOST, "jobs")
    figure("seconds until the retry was answered", round(time.monotonic() - start, 1))

    assert retry.status_code in (200, 201)
    assert connects(retry.json())
    measure("rabbit D15", "faults", app.at(replica).faults(), ours=[])


def test_a_half_deleted_vhost_is_never_handed_out(server, replica, app, rabbit_link):
    app.create(VHOST, "jobs", expect=201)
    with rabbit_link.holding_reply_to("DELETE /api/users/") as reached:
        in_background(app.delete, VHOST, "jobs")
        assert reached.wait(30)
        server.kill()

    again = app.at(replica).create(VHOST, "jobs")

    assert again.ok
    measure("architecture", "the credentials given out work", connects(again.json()), ours=True)


def test_a_caller_hanging_up_does_not_abandon_its_change(app, rabbit_link):
    app.find(VHOST, "jobs", expect=404)
    with rabbit_link.holding_reply_to("PUT /api/users/") as reached:
        assert app.waiting(2).create(VHOST, "jobs") is NO_REPLY
        assert reached.wait(30)

    retry = app.create(VHOST, "jobs")

    assert retry.status_code in (200, 201)
    assert connects(retry.json())
    assert app.faults() == []
