"""Two replicas on one database act as one server."""

from collections import Counter
from concurrent.futures import wait
from functools import partial

import pytest
from harness import differs, eventually, unique
from harness.faults import in_background, measure, settles, together
from harness.server import Caller
from resilience.app import TOPIC, VHOST, connects

ROUNDS = 5


@pytest.fixture
def other(app, replica):
    """The same application calling the second replica."""
    return app.at(replica)


def test_racing_for_a_topic_creates_it_once(app, other):
    for number in range(ROUNDS):
        replies = together([partial(racer.create, TOPIC, f"n{number}", numPartitions=2) for racer in [app, other] * 4])

        assert Counter(reply.status_code for reply in replies) == {201: 1, 200: 7}
        assert {reply.json()["actualSettings"]["numPartitions"] for reply in replies} == {2}
    assert app.faults() == []


def test_racing_for_a_vhost_gives_everyone_one_password_that_already_works(app, other):
    def create_and_use(racer, name):
        reply = racer.create(VHOST, name)
        assert reply.ok and connects(reply.json())
        return reply

    for number in range(ROUNDS):
        replies = together([partial(create_and_use, racer, f"n{number}") for racer in [app, other] * 4])

        assert Counter(reply.status_code for reply in replies) == {201: 1, 200: 7}
        assert len({(reply.json()["username"], reply.json()["password"]) for reply in replies}) == 1
    assert app.faults() == []


def test_of_classifiers_racing_for_one_topic_name_one_wins(app, other):
    statuses = Counter()
    for number in range(ROUNDS):
        name = app.broker_name(f"prize{number}")
        racers = [partial(racer.create, TOPIC, unique("n"), name=name) for racer in [app, other] * 2]
        statuses.update(reply.status_code for reply in together(racers))

    measure("kafka D18", "statuses", dict(statuses), ours={201: ROUNDS, 409: 3 * ROUNDS})
    assert len(app.on_brokers()) == ROUNDS
    assert app.faults() == []


@pytest.mark.parametrize("settings", [{"KAFKA_CLIENT_TIMEOUT": "5s"}], ids=["short timeout"])
@pytest.mark.parametrize("kind", [TOPIC, VHOST])
def test_creates_racing_deletes_never_fail_and_leave_nothing_behind(app, other, kind):
    def repeat(call):
        return [call(kind, "contested").status_code for _ in range(4)]

    app.create(kind, "contested", expect=201)
    runs = together([partial(repeat, call) for call in (app.create, app.delete, other.create, other.delete)])

    failed = Counter(status for run in runs for status in run if status not in (200, 201, 204, 404))
    measure("architecture", "failures among 16 calls", dict(failed), ours={})
    settles("architecture", "faults", app.faults, ours=[])


def test_racing_to_be_the_first_manager_admits_one(new_maas):
    first = new_maas(manager=False)
    second = new_maas(database=first.database)

    def claim(server):
        return server.anonymous.post("auth/account/manager", {"username": unique("ops"), "password": "secret"})

    statuses = Counter(reply.status_code for reply in together([partial(claim, s) for s in [first, second] * 4]))

    assert statuses[201] >= 1
    measure("platform D6", "statuses", dict(statuses), ours={201: 1, 403: 7})


def test_replicas_may_start_together_on_an_empty_database(new_maas, postgres):
    first = new_maas(manager=False)
    servers = [first, new_maas(database=first.database), new_maas(database=first.database)]
    for server in servers:
        server.kill()
    postgres.execute(f"drop database {first.database} with (force)")
    postgres.execute(f"create database {first.database}")

    starts = [in_background(server.start) for server in servers]

    measure("architecture", "of 3 replicas, started", sum(start.exception() is None for start in starts), ours=3)


@pytest.mark.parametrize("kind, deleted", [(TOPIC, 200), (VHOST, 204)])
def test_a_create_or_delete_on_one_replica_shows_at_once_on_the_other(app, other, kind, deleted):
    for writer, reader in [(app, other), (other, app)] * 3:
        reader.find(kind, "x", expect=404)
        writer.create(kind, "x", expect=201)
        reader.find(kind, "x", expect=200)
        writer.delete(kind, "x", expect=deleted)
        reader.find(kind, "x", expect=404)


def test_a_changed_topic_shows_at_once_on_the_other_replica(app, other):
    for count in 1, 2, 3:
        assert app.create(TOPIC, "x", numPartitions=count).ok

        topic = other.find(TOPIC, "x", expect=200).json()
        assert topic["requestedSettings"]["numPartitions"] == topic["actualSettings"]["numPartitions"] == count


def test_a_rotated_password_shows_at_once_on_the_other_replica(app, other, ns):
    old = other.create(VHOST, "jobs", expect=201).json()

    app.call("POST", "rabbit/password-rotation", {"namespace": ns}, expect=200)

    new = other.create(VHOST, "jobs", expect=200).json()
    assert new["password"] != old["password"]
    assert connects(new)


def test_a_new_or_revoked_account_holds_at_once_on_the_other_replica(server, replica, ns):
    for _ in range(ROUNDS):
        account = server.account(ns).at(replica)
        account.get("tenants", expect=200)
        server.manager.delete("auth/account/client", {"username": account.auth[0]}, expect=204)
        account.get("tenants", expect=403)


def test_a_changed_account_password_holds_at_once_on_the_other_replica(server, replica, ns):
    old = server.account(ns).at(replica)
    old.get("tenants", expect=200)

    server.manager.put(f"auth/account/manager/{old.auth[0]}/password", "changed", expect=200)

    old.get("tenants", expect=403)
    Caller(replica.url, (old.auth[0], "changed"), ns).get("tenants", expect=200)


def test_leaving_a_composite_holds_at_once_on_the_other_replica(app, other, ns):
    app.create(TOPIC, "orders", expect=201)
    satellite = other.acting_in(f"{ns}-b")

    for members, status in ([ns, satellite.namespace], 200), ([ns], 403):
        app.call("POST", "/api/composite/v1/structures", {"id": ns, "namespaces": members}, expect=204)
        satellite.call("POST", f"{TOPIC}/get-by-classifier", app.classifier("orders"), expect=status)


def parked(watches):
    """Gives watches time to arrive, which nothing outside can observe, and checks that they block."""
    assert not wait(watches, timeout=2).done
    return watches


def woken(watch):
    """The names that a watch answered with."""
    reply = watch.result()
    assert reply.status_code == 200
    return [topic["classifier"]["name"] for topic in reply.json()]


def test_a_watch_is_woken_by_a_create_on_the_other_replica(app, other):
    [watch] = parked([in_background(other.watch, "orders", 30)])

    app.create(TOPIC, "orders", expect=201)

    assert woken(watch) == ["orders"]


def test_one_create_wakes_all_its_watchers_on_both_replicas_and_no_others(app, other):
    watches = [in_background(watcher.watch, "orders", 8) for watcher in [app, other] * 25]
    bystanders = [in_background(watcher.watch, "bills", 8) for watcher in [app, other] * 5]
    parked(watches + bystanders)

    app.create(TOPIC, "orders", expect=201)

    measure("kafka D5", "of 50 watchers, woken", sum(woken(watch) == ["orders"] for watch in watches), ours=50)
    assert [woken(watch) for watch in bystanders] == [[]] * 10


def test_a_watch_learns_of_a_create_made_while_its_replica_was_cut_off(app, other, postgres_link):
    [watch] = parked([in_background(app.watch, "orders", differs("kafka D5", ours=45, original=8))])

    with postgres_link.cut():
        other.create(TOPIC, "orders", expect=201)

    measure("kafka D5", "the watch answered", woken(watch), ours=["orders"])


def test_a_replica_that_was_cut_off_catches_up(server, replica, app, other, postgres_link, ns):
    app.create(TOPIC, "old", expect=201)
    revoked = server.account(ns)
    revoked.get("tenants", expect=200)

    with postgres_link.cut():
        other.delete(TOPIC, "old", expect=200)
        other.create(TOPIC, "new", expect=201)
        server.manager.at(replica).delete("auth/account/client", {"username": revoked.auth[0]}, expect=204)

    eventually(lambda: app.find(TOPIC, "new"), seconds=30)
    app.find(TOPIC, "old", expect=404)
    revoked.get("tenants", expect=403)
