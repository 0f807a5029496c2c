"""Instance designators choose the broker of a new vhost."""

import pytest
from harness import differs, ours_only
from harness.rabbit_api import aggregate, apply, can_connect, create, declare, document, search

ROUTE = "rabbit/instance-designator"


def designator(namespace, *selectors, **spec):
    """Each selector is a pair: what to match, and the instance."""
    selectors = [{"classifierMatch": match, "instance": instance} for match, instance in selectors]
    spec = {"namespace": namespace, "selectors": selectors, **spec}
    return {"apiVersion": "nc.maas.rabbit/v2", "kind": "instance-designator", "spec": spec}


def placed(agent, name="orders", tenant=None):
    """Creates a vhost and returns the id of its instance."""
    user = create(agent, name, tenant)["username"]
    return next(r["instanceId"] for r in search(agent, namespace=agent.namespace).values() if r["user"] == user)


@pytest.fixture
def operator(maas, ns):
    return maas.account(ns, roles=("agent", "manager"))


@pytest.mark.parametrize("api", ["/api/v1", "/api/v2"])
def test_designator_is_set_read_and_deleted(agent, operator, ns, api):
    operator.get(f"{api}/{ROUTE}", expect=404)

    result = apply(agent, designator(ns, ({"name": "audit-*"}, "r2"), ({"tenantId": "t?", "instance": "x"}, "r1")))

    assert result == {"status": "ok"}
    assert operator.get(f"{api}/{ROUTE}", expect=200).json() == {
        "namespace": ns,
        "defaultInstance": None,
        "selectors": [
            {"classifierMatch": {"name": "audit-*", "namespace": "", "tenantId": "", "instance": ""}, "instance": "r2"},
            {"classifierMatch": {"name": "", "namespace": "", "tenantId": "t?", "instance": "x"}, "instance": "r1"},
        ],
    }
    for _ in range(2):
        assert operator.delete(f"{api}/{ROUTE}", expect=200).content == b""
    operator.get(f"{api}/{ROUTE}", expect=404)
    assert placed(agent, "audit-log") == "r1"


@pytest.mark.parametrize("role", ["agent", "manager"])
def test_either_role_may_read_and_delete(maas, agent, ns, role):
    apply(agent, designator(ns, defaultInstance="r2"))
    caller = maas.account(ns, roles=[role])

    for method in "GET", "DELETE":
        caller.call(method, ROUTE, expect=differs("rabbit D8", ours=200, original=403))


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_routes_need_credentials_and_a_namespace(maas, operator, ns, method):
    maas.anonymous.acting_in(ns).call(method, ROUTE, expect=403)
    operator.acting_in(None).call(method, ROUTE, expect=400)


def test_designated_vhost_is_on_the_designated_broker(agent, ns, rabbit, rabbit2):
    apply(agent, designator(ns, ({"name": "audit"}, "r2")))

    connection = create(agent, "audit")

    assert connection["cnn"] == f"{rabbit2.amqp_url}/maas.{ns}.audit"
    assert can_connect(connection)
    assert rabbit.get("vhosts", f"maas.{ns}.audit") is None


def test_first_matching_selector_wins_and_then_the_default_instance(agent, ns):
    selectors = ({"name": "audit"}, "r2"), ({"tenantId": "t1"}, "r1"), ({"name": "orders"}, "r2")
    apply(agent, designator(ns, *selectors, defaultInstance="r2"))

    assert placed(agent, "audit", "t1") == "r2"
    assert placed(agent, "orders", "t1") == "r1"
    assert placed(agent, "other") == "r2"


@pytest.mark.parametrize(
    "match, hit, miss",
    [
        ({"name": "audit-*"}, ("audit-log.eu",), ("my-audit-log",)),
        ({"name": "q?"}, ("q1",), ("q12",)),
        ({"name": "[a-c]x"}, ("bx",), ("dx",)),
        ({"name": "a\\*"}, ("a*",), ("ab",)),
        ({"name": "orders", "tenantId": "t?"}, ("orders", "t1"), ("orders",)),
        ({"name": "orders", "namespace": "ns-*"}, ("orders",), ("Orders",)),
    ],
    ids=["star", "question mark", "range", "escape", "every field", "namespace"],
)
def test_selector_fields_match_as_text_or_glob(agent, ns, match, hit, miss):
    never = ({"namespace": "elsewhere"}, "r2"), ({"name": "*["}, "r2")
    apply(agent, designator(ns, *never, (match, "r2")))
    assert (placed(agent, *hit), placed(agent, *miss)) == ("r2", "r1")


def test_new_designator_replaces_the_old_and_moves_no_vhost(agent, operator, ns):
    apply(agent, designator(ns, ({"name": "*"}, "r1")))
    old = create(agent, "old")

    apply(agent, designator(ns, defaultInstance="r2"))

    assert operator.get(ROUTE).json() == {"namespace": ns, "defaultInstance": "r2", "selectors": []}
    assert create(agent, "old", expect=200) == declare(agent, "old")["vhost"] == old
    assert placed(agent, "new") == "r2"


def test_designator_binds_only_its_own_namespace(maas, agent, ns):
    apply(agent, designator(ns, ({}, "r2")))
    assert (placed(agent), placed(maas.account(f"{ns}-b"))) == ("r2", "r1")


def test_designator_overrules_the_requested_instance(agent, ns):
    apply(agent, designator(ns, defaultInstance="r2"))

    create(agent, instance="r1", expect=differs("rabbit D6", ours=201, original=500))
    declare(agent, "declared", instanceId="r1", expect=differs("rabbit D6", ours=200, original=500))

    instances = [found["instanceId"] for found in search(agent, namespace=ns).values()]
    assert instances == differs("rabbit D6", ours=["r2", "r2"], original=[])


def test_requested_instance_moves_nothing_while_there_is_a_designator(agent, ns):
    made = create(agent)
    apply(agent, designator(ns, defaultInstance="r2"))

    create(agent, instance="r2", expect=differs("rabbit D6", ours=200, original=500))

    assert create(agent, instance="r1", expect=200) == made


def test_aggregate_applies_the_designator_before_its_vhosts(agent, ns, rabbit2):
    body = aggregate(agent, shared=[document(agent)], cart=[designator(ns, defaultInstance="r2")])

    first, second = agent.post("config", body, expect=200).json()["msResponses"]

    assert first["result"] == {"status": "ok"}
    assert second["result"]["data"]["vhost"]["cnn"] == f"{rabbit2.amqp_url}/maas.{ns}.orders"


def test_unknown_instance_fails_the_document_and_keeps_the_old_designator(agent, ns):
    apply(agent, designator(ns, defaultInstance="r2"))

    apply(agent, designator(ns, defaultInstance="typo"), expect=500)
    apply(agent, designator(ns, ({"name": "audit"}, "typo"), defaultInstance="r1"), expect=500)

    assert placed(agent) == "r2"


@ours_only("rabbit D4")
def test_unknown_selector_instance_fails_without_a_default_instance_too(agent, ns):
    apply(agent, designator(ns, ({"name": "audit"}, "typo")), expect=500)
    agent.get(ROUTE, expect=404)


def test_empty_default_instance_means_unset(agent, operator, ns):
    apply(agent, designator(ns, defaultInstance=""), expect=differs("rabbit D4", ours=200, original=500))

    stored = operator.get(ROUTE, expect=differs("rabbit D4", ours=200, original=404)).json()
    assert stored.get("defaultInstance") is None


def test_empty_namespace_means_the_requests(agent):
    apply(agent, designator("", defaultInstance="r2"))
    assert placed(agent) == differs("rabbit D2", ours="r2", original="r1")


def test_agent_cannot_set_the_designator_of_another_namespace(maas, agent, ns):
    apply(agent, designator(ns, defaultInstance="r2"))

    apply(agent, designator(f"{ns}-b", defaultInstance="r2"), expect=differs("rabbit D2", ours=500, original=200))

    own, theirs = placed(agent), placed(maas.account(f"{ns}-b"))
    assert (own, theirs) == differs("rabbit D2", ours=("r2", "r1"), original=("r1", "r2"))


def test_instance_cannot_be_removed_while_a_designator_names_it(new_maas, rabbit, rabbit2, ns):
    server = new_maas()
    server.register(rabbit, "east")
    server.register(rabbit2, "west")
    operator = server.account(ns, roles=("agent", "manager"))

    for names_west in designator(ns, defaultInstance="west"), designator(ns, ({"name": "audit"}, "west")):
        apply(operator, names_west)
        operator.delete("rabbit/instance", {"id": "west"}, expect=400)

    operator.delete(ROUTE, expect=200)
    operator.delete("rabbit/instance", {"id": "west"}, expect=200)


def test_namespace_deletion_removes_the_designator(maas, agent, operator, ns):
    apply(agent, designator(ns, defaultInstance="r2"))
    maas.manager.delete("namespace", {"namespace": ns}, expect=200)
    operator.get(ROUTE, expect=404)
