"""Scans find and repair what was done to users and ACLs by hand."""

from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism
from confluent_kafka.admin import UserScramCredentialUpsertion as Upsertion
from harness import eventually
from harness.kafka_api import ask, find
from harness.logins import isolated
from isolation.clients import BOTH, NOTHING, READ, App, acls, allow, remove_password, revoke, users
from operations.calls import events, pause, resume, scan, summary
from operations.drift import OFTEN

pytest_plugins = ["isolation.clients"]


def test_lost_user_and_acl_are_reported_and_return_with_the_same_password(shop, bank, kafka, ns):
    topic = ask(shop)
    app, name = App(topic), topic["name"]
    assert scan(shop) == []
    revoke(kafka, app.user, f"WRITE TOPIC {name}")
    assert app.may(name) == READ
    remove_password(kafka, app.user)

    items = scan(shop)

    lost = {("kafka-user", app.user, "lost"), ("acl", f"{app.user}: Write on topic {name}", "lost")}
    assert summary(items) == {(*it, False) for it in lost}
    assert {(item["instance"], item["namespace"]) for item in items} == {("k1", ns)}
    assert (scan(bank, repair=True), app.logs_in()) == ([], False)

    assert summary(scan(shop, repair=True)) == {(*it, True) for it in lost}

    assert (app.may(name), find(shop), scan(shop)) == (BOTH, topic, [])
    assert events(shop, "repair") and app.password not in str(events(shop))


def test_password_that_was_reset_by_hand_is_set_back(shop, kafka):
    app = App(ask(shop))
    reset = Upsertion(app.user, ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096), b"by-hand")
    kafka.admin.alter_user_scram_credentials([reset])[app.user].result(30)
    eventually(lambda: not app.logs_in())

    items = scan(shop, repair=True)

    assert summary(items) == {("kafka-user", app.user, "drifted", True)}
    assert app.logs_in() and app.password not in str(items)


def test_extra_acl_is_reported_and_goes_with_the_users_next_change(shop, bank, kafka, ns):
    app, loans = App(ask(shop)), ask(bank, "loans")["name"]
    other_shape = f"READ TOPIC {ns}-legacy*"
    allow(kafka, app.user, f"READ TOPIC {loans}", other_shape)

    items = scan(shop, repair=True)

    assert summary(items) == {("acl", f"{app.user}: Read on topic {loans}", "drifted", False)}
    assert app.may(loans) == READ
    ask(shop, "next")
    assert (app.may(loans), scan(shop)) == (NOTHING, [])
    assert other_shape in acls(kafka, app.user)


def test_pause_holds_the_repair_of_a_user(shop, kafka, ns):
    app = App(ask(shop))
    pause(shop, ns)
    remove_password(kafka, app.user)

    assert summary(scan(shop, repair=True)) == {("kafka-user", app.user, "lost", False)}
    assert users(kafka, ns) == set()
    resume(shop, ns)
    assert summary(scan(shop, repair=True)) == {("kafka-user", app.user, "lost", True)}


def test_periodic_scan_brings_an_acl_back(swept_ns, new_maas, kafka):
    server = new_maas(**OFTEN)
    server.manager.post("kafka/instance", isolated(kafka), expect=200)
    topic = ask(server.account(swept_ns))
    app = App(topic)
    before = acls(kafka, app.user)

    revoke(kafka, app.user, *before, wait=False)

    eventually(lambda: events(server.manager, "repair") and acls(kafka, app.user) == before)
    assert app.may(topic["name"]) == BOTH
