"""A `topic-grant` opens one topic to one other namespace."""

import pytest
import yaml
from harness.kafka_api import apply, apply_v2, ask, classifier, declare, delete, find, search
from harness.platform_api import as_yaml, topic_document
from isolation.clients import BOTH, NOTHING, READ, App, acls, grant_document, users
from operations.calls import changes, events, scan
from plan.calls import brief, export, fields, messages, plan, settle

pytest_plugins = ["harness.agent", "isolation.clients"]

LOOK_UP = "kafka/topic/get-by-classifier"
MOST_GRANTS = 256


def grant(owner, grantee, access, topic="orders"):
    apply(owner, grant_document(owner, grantee.namespace, access, topic))


def test_read_write_and_none_open_exactly_that(shop, bank, ns):
    orders, private = ask(shop), ask(shop, "private")
    App(orders).produce(orders["name"], b"one order")
    bank.post(LOOK_UP, classifier(shop), expect=403)

    grant(shop, bank, "read")

    banks = App(find(bank, namespace=ns))
    assert banks.namespace == bank.namespace
    assert banks.consume(orders["name"], group=f"{bank.namespace}.audit") == [b"one order"]
    assert (banks.may(orders["name"]), banks.may(private["name"])) == (READ, NOTHING)
    bank.post(LOOK_UP, classifier(shop, "private"), expect=403)
    assert find(shop) == orders

    for access, allowed in ("write", BOTH), ("read", READ), ("none", NOTHING):
        grant(shop, bank, access)
        assert banks.may(orders["name"]) == allowed, access

    bank.post(LOOK_UP, classifier(shop), expect=403)
    assert App(orders).may(orders["name"]) == BOTH
    assert scan(shop) == scan(bank) == []


def test_grantee_may_ask_for_the_topic_but_not_change_delete_or_pass_it_on(shop, bank, kafka, ns):
    orders = ask(shop, numPartitions=2)
    grant(shop, bank, "write")
    theirs = {"classifier": classifier(shop)}

    assert ask(bank, **theirs, expect=200) == ask(bank, **theirs, numPartitions=2, expect=200)
    assert App(ask(bank, **theirs, expect=200)).namespace == bank.namespace
    for change in {"numPartitions": 3}, {"configs": {"retention.ms": "1"}}:
        ask(bank, **theirs, **change, expect=403)
    declare(bank, "topic", **theirs, numPartitions=3, expect=500)
    declare(bank, "topic-delete", **theirs, expect=500)
    apply(bank, grant_document(shop, f"{ns}-third", "read"), expect=500)
    for criteria in theirs, {"topic": orders["name"]}:
        assert not delete(bank, **criteria)["deletedSuccessfully"]

    assert (find(shop), kafka.topics(f"maas.{ns}."), kafka.overrides(orders["name"])) == (
        orders,
        {orders["name"]: 2},
        {},
    )
    assert users(kafka, f"{ns}-third") == set()
    assert App(orders).password not in bank.post("kafka/topic/search", {"topic": orders["name"]}).text


def test_microservice_of_the_grantee_needs_only_its_token(new_agent, issuer, shop, bank, ns):
    name, audit = ask(shop)["name"], issuer.caller(new_agent(bank), bank.namespace, "audit")
    grant(shop, bank, "read")

    app = App(find(audit, namespace=ns))

    assert (app.namespace, app.may(name)) == (bank.namespace, READ)
    assert App(ask(audit, classifier=classifier(shop), expect=200)).user == app.user
    grant(shop, bank, "none")
    audit.post(LOOK_UP, classifier(shop), expect=403)
    assert app.may(name) == NOTHING


def test_nobody_grants_itself_anothers_topic_or_learns_whether_it_exists(shop, bank):
    ask(shop)

    real, absent = (apply(bank, grant_document(shop, bank.namespace, "read", it), 500) for it in ("orders", "absent"))

    assert real == absent.replace("absent", "orders")
    bank.post(LOOK_UP, classifier(shop), expect=403)


def test_nonsense_is_refused_with_its_cause(shop, bank, kafka, ns):
    orders, other = ask(shop), bank.namespace
    causes = {
        "absent": grant_document(shop, other, "read", "absent"),
        "own": grant_document(shop, ns, "read"),
        "empty": grant_document(shop, "", "read"),
        "*": grant_document(shop, "*", "read"),
        "63": grant_document(shop, "n" * 64, "read"),
        "`read`": grant_document(shop, other, "admin"),
    }

    for cause, faulty in causes.items():
        assert cause in apply(shop, faulty, expect=500)
        assert cause in messages(plan(shop, faulty, clean=False)["errors"])

    assert (users(kafka, ns), "topic-grant" in export(shop)) == ({App(orders).user}, False)


def test_topic_takes_a_bounded_number_of_grants(shop, ns):
    """On the instance without isolation, where they make no users."""
    ask(shop, instance="k2")
    most = [grant_document(shop, f"{ns}-{i}", "read") for i in range(MOST_GRANTS)]
    shop.post("/api/v1/config", as_yaml(*most), expect=200)

    assert str(MOST_GRANTS) in apply(shop, grant_document(shop, f"{ns}-last", "read"), expect=500)
    apply(shop, grant_document(shop, f"{ns}-0", "write"))
    apply(shop, grant_document(shop, f"{ns}-1", "none"))
    apply(shop, grant_document(shop, f"{ns}-last", "read"))


def test_aggregate_runs_a_grant_after_its_topic(shop, bank, ns):
    apply_v2(shop, grant_document(shop, bank.namespace, "read"), topic_document(ns))

    assert App(find(bank, namespace=ns)).may(f"maas.{ns}.orders") == READ


def test_grant_names_one_tenants_topic(shop, bank, ns):
    first, _ = (ask(shop, classifier=classifier(shop, tenantId=id)) for id in ("t1", "t2"))

    apply(shop, grant_document(shop, bank.namespace, "read", tenantId="t1"))

    assert App(find(bank, namespace=ns, tenantId="t1")).visible_topics() == {first["name"]}
    bank.post(LOOK_UP, classifier(shop, tenantId="t2"), expect=403)


def test_grant_outlasts_a_change_of_the_topic_but_not_its_deletion(shop, bank, ns):
    name = ask(shop)["name"]
    grant(shop, bank, "read")
    banks = App(find(bank, namespace=ns))

    declare(shop, "topic", configs={"retention.ms": "60000"})
    ask(shop, configs={"flush.ms": "1000"}, expect=200)
    assert banks.may(name) == READ

    delete(shop, classifier=classifier(shop))
    ask(shop)
    assert banks.may(name) == NOTHING
    bank.post(LOOK_UP, classifier(shop), expect=403)


def test_deleting_the_grantee_takes_its_grants_with_it(isolating_maas, shop, bank, kafka, ns):
    ask(shop)
    grant(shop, bank, "write")
    user = App(find(bank, namespace=ns)).user

    isolating_maas.manager.delete("namespace", {"namespace": bank.namespace}, expect=200)

    assert (users(kafka, bank.namespace), acls(kafka, user), "topic-grant" in export(shop)) == (set(), set(), False)
    isolating_maas.account(bank.namespace).post(LOOK_UP, classifier(shop), expect=403)


def test_deleting_the_owner_closes_what_it_granted(isolating_maas, shop, bank, kafka, ns):
    name, banks = ask(shop)["name"], App(ask(bank, "loans"))
    grant(shop, bank, "write")

    isolating_maas.manager.delete("namespace", {"namespace": ns}, expect=200)

    assert [acl for acl in acls(kafka, banks.user) if name in acl] == []


def test_without_isolation_a_grant_only_allows_the_look_up(shop, bank, kafka2, ns):
    orders = ask(shop, instance="k2")

    grant(shop, bank, "read")

    assert (find(bank, namespace=ns), users(kafka2, ns)) == (orders, set())
    assert search(shop, namespace=ns) == [orders]


def test_plan_shows_a_grant_and_makes_none(shop, bank, kafka, ns):
    ask(shop)
    field, reading = f"grants.{bank.namespace}", grant_document(shop, bank.namespace, "read")

    planned = plan(shop, reading)

    assert (brief(planned), fields(planned, "orders")) == ({"update topic orders"}, {field: (None, "read")})
    assert users(kafka, bank.namespace) == set()
    bank.post(LOOK_UP, classifier(shop), expect=403)
    settle(shop, reading)
    for before, access, after in ("read", "write", "write"), ("write", "none", None):
        assert fields(settle(shop, grant_document(shop, bank.namespace, access)), "orders") == {field: (before, after)}


def test_each_change_of_a_grant_is_one_event(shop, bank):
    ask(shop)

    for access in "none", "read", "read", "none", "none":
        grant(shop, bank, access)

    field = f"grants.{bank.namespace}"
    told = [changes(event) for event in events(shop, "update") if event["kind"] == "topic"]
    assert told == [{field: ("read", None)}, {field: (None, "read")}]


@pytest.mark.parametrize("made_by_application", [False, True])
def test_prune_revokes_the_grants_that_the_input_lacks(shop, bank, ns, made_by_application):
    if made_by_application:
        ask(shop)
    kept = [*[topic_document(ns)] * (not made_by_application), grant_document(shop, f"{ns}-kept", "read")]
    settle(shop, [*kept, grant_document(shop, bank.namespace, "write")])
    banks = App(find(bank, namespace=ns))
    assert plan(shop, kept)["changes"] == []

    planned = settle(shop, kept, "?prune=true")

    assert fields(planned, "orders") == {f"grants.{bank.namespace}": ("write", None)}
    assert banks.may(f"maas.{ns}.orders") == NOTHING


def test_export_holds_the_grants_and_rebuilds_them(shop, bank, ns):
    ask(shop)
    grant(shop, bank, "read")

    exported = export(shop)

    grants = [it for it in yaml.safe_load_all(exported) if it and it["kind"] == "topic-grant"]
    assert grants == [grant_document(shop, bank.namespace, "read")]
    assert plan(shop, exported, "?prune=true")["changes"] == []
    assert f"maas.{ns}.orders" not in export(bank) and "topic-grant" not in export(bank)
    delete(shop, classifier=classifier(shop))
    settle(shop, exported)
    assert App(find(bank, namespace=ns)).may(f"maas.{ns}.orders") == READ


def test_documents_of_one_request_apply_in_order(shop, bank, ns):
    ask(shop)
    documents = [grant_document(shop, bank.namespace, access) for access in ("write", "none", "read")]

    shop.post("/api/v1/config", as_yaml(*documents), expect=200)

    assert App(find(bank, namespace=ns)).may(f"maas.{ns}.orders") == READ
