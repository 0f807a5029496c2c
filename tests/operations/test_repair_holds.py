"""What holds repairs back."""

import pytest
from harness import eventually, ours_only
from harness.kafka_api import Domain, ask, find
from harness.rabbit_api import create, delivers
from operations.calls import events, pause, resume, scan, summary
from operations.drift import OFTEN, OWNED, PATIENCE, furnish, lose, marked, remove, repairs, update

pytestmark = ours_only("platform D19")


# Pause


def test_pause_keeps_a_hand_fix_until_it_is_lifted(new_server, kafka, rabbit, ns):
    server = new_server(**OFTEN)
    agent, neighbour = server.account(ns), server.account(f"{ns}-b")
    (name, connection), other = furnish(agent), ask(neighbour)["name"]
    pause(neighbour, ns, expect=403)
    for _ in range(2):
        pause(agent, ns)
    resume(neighbour, ns, expect=403)
    server.stop()
    server.start()

    kafka.set_config(name, "retention.ms", "1")
    remove(rabbit, "queues", name, "billing")
    lose(kafka, other)

    eventually(lambda: repairs(server) == [1, 0], PATIENCE)
    eventually(lambda: (marked(server, "drifted"), marked(server, "lost")) == ([1, 0], [0, 1]), PATIENCE)
    items = scan(server.manager, namespace=ns, repair=True)
    assert items and all("paused" in item["reason"] for item in items)
    assert kafka.overrides(name) == {"retention.ms": "1"} and not rabbit.get("queues", name, "billing")

    resume(server.manager, ns)

    eventually(lambda: marked(server, "drifted") == marked(server, "lost") == [0, 0], PATIENCE)
    assert kafka.overrides(name) == OWNED and delivers(connection)
    assert [event["action"] for event in events(agent) if event["kind"] == "pause"] == ["delete", "create"]


def test_pause_of_either_side_covers_a_topic_that_both_share(maas, kafka, ns):
    domain = Domain(maas, ns).init()
    name = ask(domain.origin, configs=OWNED)["name"]
    domain.warmup()
    assert find(domain.peer)["name"] == name
    pause(domain.peer, domain.peer.namespace)
    kafka.set_config(name, "retention.ms", "1")

    assert summary(scan(domain.peer, repair=True)) == {("topic", name, "drifted", False)}


def test_recovery_call_works_in_a_paused_namespace(agent, kafka, ns):
    name = ask(agent)["name"]
    pause(agent, ns)
    kafka.delete(name)

    agent.post(f"kafka/recovery/{ns}", expect=200)

    eventually(lambda: kafka.has(name))


@pytest.mark.parametrize("namespace", ["a%00b", "x" * 2000], ids=["NUL", "long"])
def test_pause_needs_a_sane_name(maas, namespace):
    pause(maas.manager, namespace, expect=400)


# A changed address


@pytest.fixture
def moved(new_server, kafka2, rabbit2, ns):
    """A server whose instances now point at empty brokers, and has scanned those. With it, an agent and `furnish`."""
    server = new_server(**OFTEN)
    agent = server.account(ns)
    name, connection = furnish(agent)
    update(server, kafka2, "k1")
    update(server, rabbit2, "r1")
    eventually(lambda: marked(server, "lost") == [1, 1], PATIENCE)
    assert not kafka2.has(name) and not rabbit2.get("vhosts", name)
    return server, agent, name, connection


def holds(server):
    """The instances whose repairs are held."""
    latest = {e["entity"]: e["action"] for e in reversed(events(server.manager)) if e["kind"] == "repair-hold"}
    return {id for id, action in latest.items() if action == "create"}


def test_new_address_gets_repairs_once_a_scan_asks_for_them(moved, kafka2, rabbit2):
    server, agent, name, old = moved
    assert holds(server) == {"k1", "r1"}

    assert all(item["repaired"] for item in scan(server.manager, repair=True))

    new = create(agent, expect=200)
    assert new["cnn"].startswith(rabbit2.amqp_url) and new["password"] == old["password"] and delivers(new)
    assert holds(server) == set()
    lose(kafka2, name)
    eventually(lambda: repairs(server) == [2, 1], PATIENCE)


def test_recovery_calls_end_the_hold_too(moved, ns):
    server, agent, *_ = moved

    agent.post(f"kafka/recovery/{ns}", expect=200)
    agent.post(f"rabbit/recovery/{ns}", expect=200)

    eventually(lambda: holds(server) == set(), PATIENCE)
    assert delivers(create(agent, expect=200))


def test_mistyped_address_that_is_corrected_leaves_no_trace(moved, kafka, kafka2, rabbit, rabbit2):
    server, _, name, _ = moved

    update(server, kafka, "k1")
    update(server, rabbit, "r1")

    eventually(lambda: holds(server) == set() and marked(server, "lost") == [0, 0], PATIENCE)
    assert repairs(server) == [0, 0]
    assert not kafka2.has(name) and not rabbit2.get("vhosts", name) and not rabbit2.get("users", name)


def test_agent_repairs_its_own_on_a_held_instance_and_nothing_else(new_server, kafka2, ns):
    server = new_server(**OFTEN)
    agent = server.account(ns)
    own, other = ask(agent)["name"], ask(server.account(f"{ns}-b"))["name"]
    update(server, kafka2, "k1")
    eventually(lambda: marked(server, "lost") == [2, 0], PATIENCE)

    assert summary(scan(agent, repair=True)) == {("topic", own, "lost", True)}

    eventually(lambda: marked(server, "lost") == [1, 0], PATIENCE)
    assert holds(server) == {"k1"} and not kafka2.has(other)
