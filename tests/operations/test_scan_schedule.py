"""When scans run."""

from functools import partial

from harness import eventually, ours_only
from harness.faults import together
from harness.platform_api import samples
from harness.rabbit_api import delivers
from operations.calls import changes, events, pause, resume, scan, summary
from operations.drift import OFTEN, PATIENCE, RARELY, furnish, marked, remove, repairs, update
from resilience.app import connects

pytestmark = ours_only("platform D19")


def test_updated_instance_is_scanned_at_once(new_server, kafka, rabbit, ns):
    server = new_server(**RARELY)
    name, connection = furnish(server.account(ns))
    kafka.delete(name)
    remove(rabbit, "vhosts", name)

    update(server, kafka, "k1", addresses={"PLAINTEXT": [kafka.address], "SASL_PLAINTEXT": [kafka.scram_address]})
    update(server, rabbit, "r1", amqpUrl=f"amqp://localhost:{rabbit.port}")

    eventually(lambda: kafka.has(name) and scan(server.manager) == [], PATIENCE)
    assert delivers(connection)


def test_instance_that_returns_is_scanned_at_once(new_server, proxy, rabbit, ns):
    server = new_server(rabbit=proxy, **RARELY)
    name, connection = furnish(server.account(ns))
    proxy.down = True
    eventually(lambda: samples(server, "maas_health_broker_status", broker_id="r1") == [30], PATIENCE)
    remove(rabbit, "users", connection["username"])
    assert summary(scan(server.manager, repair=True)) == {("vhost", name, "unknown", False)}

    proxy.down = False

    eventually(lambda: connects(connection), PATIENCE)


def test_two_replicas_repair_once_and_tell_of_it(new_server, proxy, kafka, rabbit, ns):
    first = new_server(rabbit=proxy, **OFTEN)
    second = new_server(database=first.database, **OFTEN)
    agent = first.account(ns)
    name, connection = furnish(agent)
    # A series that began at 1 would show no increase.
    eventually(lambda: all(samples(each, "maas_drift_repairs_total") == [0, 0] for each in (first, second)))
    pause(agent, ns)
    kafka.delete(name)
    remove(rabbit, "queues", name, "billing")
    eventually(lambda: marked(first, "lost") == marked(second, "lost") == [1, 1], PATIENCE)
    proxy.requests.clear()

    resume(agent, ns)
    eventually(lambda: marked(first, "lost") == marked(second, "lost") == [0, 0], PATIENCE)
    together([partial(scan, each.manager, repair=True) for each in (first, second)])

    assert sum(request.startswith("PUT") for request in proxy.requests) == 1
    assert [a + b for a, b in zip(repairs(first), repairs(second))] == [1, 1]
    topic, vhost = sorted(events(agent, "repair"), key=lambda event: event["kind"])
    assert (topic["account"], topic["namespace"], topic["entity"]) == ("(maas)", ns, name)
    assert changes(topic) == {f"topic '{name}'": ("lost", "present")}
    assert changes(vhost)["queue 'billing'"] == ("lost", "present")
    assert delivers(connection)


def test_scans_that_race_repair_once(maas, new_maas, agent, kafka, rabbit):
    replica = new_maas(database=maas.database)
    name, _ = furnish(agent)
    kafka.delete(name)
    remove(rabbit, "exchanges", name, "events")

    replies = together([partial(scan, agent.at(each), repair=True) for each in (maas, replica) * 2])

    assert sorted(item["kind"] for items in replies for item in items) == ["binding", "exchange", "topic"]
    assert len(events(agent, "repair")) == 2
