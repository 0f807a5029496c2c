"""A bus as the control plane's third kind of instance."""

import json

import pytest
from harness import eventually
from harness.bus import MASTER
from harness.platform_api import assert_needs_role, classifier
from operations.calls import OPS, events


def listed(server):
    return {each["id"]: each for each in server.manager.get("bus/instances", expect=200).json()}


def test_instances_are_registered_changed_and_removed_and_never_show_their_token(new_maas, new_bus, postgres):
    server, bus = new_maas(), new_bus(**MASTER)
    manager, agent, token = server.manager, server.account("shop"), MASTER["AUTH_MASTER_TOKEN"]
    request = {"classifier": classifier("shop")}
    assert "POST /api/v2/bus/instance" in agent.post("bus/channel", request, expect=409).text

    first = manager.post("bus/instance", {**bus.registration("b1"), "url": f"{bus.url}/"}, expect=200).json()
    assert first == {"id": "b1", "url": bus.url, "token": "***", "default": True}
    manager.post("bus/instance", bus.registration("b1"), expect=400)
    server.register(bus, "b2")
    assert manager.put("bus/instance", first, expect=200).json() == first
    assert "token is required" in manager.put("bus/instance", {**first, "url": server.url}, expect=400).text
    manager.put("bus/instance", bus.registration("b3"), expect=404)
    manager.put("bus/instance/default", {"id": "b2"}, expect=200)
    assert {id: each["default"] for id, each in listed(server).items()} == {"b1": False, "b2": True}

    assert agent.post("bus/channel", {**request, "instance": "b1"}, expect=201).json()["instance"] == "b1"
    assert "still used by channel" in manager.delete("bus/instance", {"id": "b1"}, expect=400).text
    with postgres.connect(server.database) as connection:
        assert connection.execute("select count(*) from records where sealed is null").fetchone() == (0,)
    agent.delete("bus/channel", request, expect=204)
    manager.delete("bus/instance", {"id": "b1"}, expect=200)

    assert list(listed(server)) == ["b2"]
    assert "bus-instance" in {event["kind"] for event in events(manager)}
    assert token not in json.dumps(events(manager)) + server.log.read_text()


def test_a_bus_that_cannot_keep_teams_apart_or_be_managed_is_refused(maas, new_bus):
    bus, unguarded = new_bus(**MASTER), new_bus()
    publish_only = new_bus(database=bus.database, PUBLISH_ONLY="true", **MASTER)
    faults = [
        ({"token": "another-token-0123456789"}, "failed its health check"),
        ({"url": unguarded.url}, "AUTH_MASTER_BOOTSTRAP"),
        ({"url": publish_only.url}, "404"),
        ({"url": maas.url}, "failed its health check"),
        ({"url": bus.url.replace("http", "amqp")}, "http://"),
        ({"url": bus.url.replace("://", "://me:secret@")}, "must not hold credentials"),
        ({"url": f"{bus.url}?a=b"}, "without a query"),
        ({"token": "two\nlines"}, "one line"),
        ({"token": "***"}, "token is required"),
    ]
    for change, cause in faults:
        assert cause in maas.manager.post("bus/instance", bus.registration("b") | change, expect=400).text, change
    assert "b" not in listed(maas)


def test_a_bus_given_at_start_up_is_in_the_health_and_the_inventory(new_maas, new_bus):
    bus = new_bus(**MASTER)
    server = new_maas(MAAS_BUS_INSTANCE_BODY=json.dumps(bus.registration("b1")), HEALTH_CHECK_INTERVAL="200ms")

    def health():
        return server.anonymous.get("/health", expect=200).json()

    eventually(lambda: health().get("bus") == {"status": "UP"})
    [item] = server.manager.get(f"{OPS}/instances", expect=200).json()["items"]
    assert (item["kind"], item["id"], item["addresses"], item["status"]) == ("bus", "b1", [bus.url], "up")
    bus.kill()
    eventually(lambda: health()["status"] == "PROBLEM")
    assert health()["bus"]["details"].startswith("b1: the bus did not answer")


@pytest.mark.parametrize(
    "route, role",
    [
        ("GET /api/v2/bus/instances", "manager"),
        *((f"{method} /api/v2/bus/instance", "manager") for method in ("POST", "PUT", "DELETE")),
        ("PUT /api/v2/bus/instance/default", "manager"),
        *((f"POST /api/v2/bus/channel{rest}", "agent") for rest in ("", "/get-by-classifier", "/search")),
        ("DELETE /api/v2/bus/channel", "agent"),
    ],
)
def test_each_route_needs_its_role(maas, route, role):
    assert_needs_role(maas, route, role)
