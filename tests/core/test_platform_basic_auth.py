"""Basic credentials, the request namespace, and the namespace of a classifier."""

from base64 import b64encode

import pytest
from harness import differs
from harness.platform_api import classifier, outcomes, topic_document, topics_of, vhost_document, vhosts_of
from harness.server import Caller

NO_ISOLATION = {"X-Composite-Isolation": "disabled"}


def encoded(text):
    return b64encode(text.encode()).decode()


@pytest.fixture
def neighbour(maas, ns):
    """An agent of another namespace, which owns a topic and a vhost named `orders`."""
    caller = maas.account(f"{ns}-b")
    for path in "kafka/topic", "rabbit/vhost":
        caller.post(path, {"classifier": classifier(caller.namespace)}, expect=201)
    return caller


@pytest.mark.parametrize(
    ("header", "status"),
    [
        (f"Basic {encoded('manager:manager-secret')}", 200),
        (f"bASIC {encoded('manager:manager-secret')}", 200),
        (f"Basic {encoded('MANAGER:manager-secret')}", 200),
        (f"Basic {encoded('manager:MANAGER-SECRET')}", 403),
        (f"Basic {encoded('manager:manager-secret ')}", 403),
        (f"Basic {encoded('manager:')}", 403),
        (f"Basic {encoded('manager')}", 403),
        (f"Basic {encoded(':manager-secret')}", 403),
        (f"Basic {encoded('nobody:manager-secret')}", 403),
        (f"Basic {encoded('manage_:manager-secret')}", 403),
        (f"Digest {encoded('manager:manager-secret')}", 403),
        ("Basic", 403),
        ("Bearer", 403),
        ("Basic !!!", differs("platform D10", ours=403, original=500)),
    ],
)
def test_authorization_header(maas, header, status):
    reply = maas.anonymous.get("kafka/instances", headers={"Authorization": header}, expect=status)
    assert "WWW-Authenticate" not in reply.headers


def test_password_may_hold_colons_and_any_script(maas, ns):
    maas.manager.post("auth/account/manager", {"username": ns, "password": "p:ä:密 码"}, expect=201)
    maas.anonymous.get("kafka/instances", headers={"Authorization": f"Basic {encoded(ns + ':p:ä:密 码')}"}, expect=200)


def test_refusal_does_not_reveal_whether_the_username_exists(maas):
    known, unknown = (Caller(maas.url, (name, "wrong")).get("auth/accounts", expect=403) for name in ("manager", "x"))
    alike = known.json().get("message") == unknown.json().get("message")
    assert alike == differs("platform D7", ours=True, original=False)


@pytest.mark.parametrize("namespace", [None, ""])
@pytest.mark.parametrize("path", ["kafka/topic/search", "kafka/instance"])
def test_agent_must_name_a_namespace_even_on_a_route_it_may_not_call(agent, path, namespace):
    agent.acting_in(namespace).post(path, {"topic": "any"}, expect=400)


def test_wrong_password_is_refused_before_the_namespace_is_looked_at(maas, agent):
    Caller(maas.url, (agent.auth[0], "wrong")).post("kafka/topic/search", {"topic": "any"}, expect=403)


@pytest.mark.parametrize(
    ("covers", "roles", "acting_in", "allowed"),
    [
        ("shop", ["agent"], "shop", True),
        ("shop", ["agent"], "SHOP", False),
        ("shop", ["agent"], "sho", False),
        ("shop", ["agent"], "shop-b", False),
        ("shop", ["agent"], "_GLOBAL", False),
        ("shop,crm", ["agent"], "crm", True),
        ("shop,crm", ["agent"], "shop,crm", False),
        ("shop, crm", ["agent"], "crm", False),
        ("_GLOBAL", ["agent"], "crm", True),
        ("shop", ["agent", "manager"], "crm", True),
        ("shop", ["agent", "bgoperator"], "crm", True),
    ],
)
def test_account_acts_only_in_the_namespaces_it_covers(maas, ns, covers, roles, acting_in, allowed):
    caller = maas.account(acting_in, roles, covers)
    caller.post("rabbit/vhost/get-by-classifier", classifier(acting_in, ns), expect=404 if allowed else 403)


@pytest.mark.parametrize("roles", [["agent"], ["agent", "manager"]])
def test_nothing_is_created_outside_the_request_namespace(maas, kafka, rabbit, ns, roles):
    caller, other = maas.account(ns, roles, covers="_GLOBAL"), f"{ns}-b"

    caller.post("kafka/topic", {"classifier": classifier(other)}, expect=403)
    caller.post("rabbit/vhost", {"classifier": classifier(other)}, expect=differs("rabbit D6", ours=403, original=500))
    entries = caller.post("/api/v1/config", [topic_document(other), vhost_document(other)], expect=500).json()

    assert outcomes(entries) == ["error", "error"]
    assert not topics_of(kafka, other) and not vhosts_of(rabbit, other)


@pytest.mark.parametrize("path", ["kafka/topic/get-by-classifier", "rabbit/vhost/get-by-classifier"])
def test_other_namespace_is_readable_only_with_the_isolation_header(agent, neighbour, path):
    theirs = classifier(neighbour.namespace)

    agent.post(path, theirs, expect=403)
    agent.post(path, theirs, headers={"X-Composite-Isolation": "enabled"}, expect=403)
    agent.post(path, theirs, headers=NO_ISOLATION, expect=200)
    agent.post(path, theirs, headers={"X-Composite-Isolation": "DISABLED"}, expect=200)


def test_isolation_header_lets_a_topic_but_no_vhost_be_created_elsewhere(agent, kafka, rabbit, ns):
    body = {"classifier": classifier(f"{ns}-b")}

    agent.post("kafka/topic", body, headers=NO_ISOLATION, expect=201)
    agent.post("rabbit/vhost", body, headers=NO_ISOLATION, expect=differs("rabbit D6", ours=403, original=500))

    assert topics_of(kafka, f"{ns}-b") and not vhosts_of(rabbit, f"{ns}-b")


def test_isolation_header_does_not_widen_the_account(agent, ns):
    other = f"{ns}-b"
    agent.acting_in(other).post("kafka/topic/get-by-classifier", classifier(other), headers=NO_ISOLATION, expect=403)


def test_by_default_the_isolation_header_is_ignored_and_the_refusal_names_the_setting(maas, new_maas, agent, neighbour):
    caller, theirs = agent.at(new_maas(database=maas.database)), classifier(neighbour.namespace)

    for path, body in [
        ("kafka/topic", {"classifier": theirs}),
        ("kafka/topic/get-by-classifier", theirs),
        ("rabbit/vhost/get-by-classifier", theirs),
    ]:
        reply = caller.post(path, body, headers=NO_ISOLATION, expect=differs("platform D5", ours=403, original=200))
        assert reply.ok or "SECURITY_ISOLATION_HEADER_ENABLED" in reply.json()["message"]

    found = caller.post("kafka/topic/search", {"classifier": theirs}, headers=NO_ISOLATION, expect=200).json()
    assert len(found) == differs("platform D5", ours=0, original=1)
    caller.post("rabbit/vhost/get-by-classifier", classifier(agent.namespace), headers=NO_ISOLATION, expect=404)


@pytest.mark.parametrize("path", ["kafka/topic/get-by-classifier", "rabbit/vhost/get-by-classifier"])
@pytest.mark.parametrize("change", [{"name": ""}, {"name": None}, {"name": 7}, {"namespace": ""}])
def test_classifier_needs_a_name_and_a_namespace(agent, ns, path, change):
    agent.post(path, classifier(ns) | change, expect=400)


def test_classifier_is_compared_exactly_on_its_three_keys(agent, ns):
    topic = agent.post("kafka/topic", {"classifier": classifier(ns) | {"tenantId": "", "team": "a"}}, expect=201)
    assert topic.json()["classifier"] == classifier(ns)

    for change, status in [({}, 200), ({"team": "b"}, 200), ({"name": "Orders"}, 404), ({"tenantId": "t1"}, 404)]:
        agent.post("kafka/topic/get-by-classifier", classifier(ns) | change, expect=status)
