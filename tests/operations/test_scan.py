"""Scans on request, what holds repairs back, and when scans run. resilience/test_drift.py has the plain repairs."""

import shutil
import socket
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import NewPartitions
from harness import eventually, ours_only
from harness.bluegreen import Namespace, exporting, versioned
from harness.bluegreen import binding as fan_binding
from harness.bluegreen import exchange as fan_exchange
from harness.faults import together
from harness.kafka_api import Domain, ask, find, refusing
from harness.platform_api import COMPOSITES, samples
from harness.rabbit_api import ManagementProxy, binding, create, declare, delivers, exchange, policy, queue, vhost_of
from harness.services import BASE_PORT, HOME, Kafka, Rabbit
from operations.calls import OPS, changes, events, pause, resume, scan, summary
from resilience.app import connects

pytestmark = ours_only("platform D19")

OFTEN = {"DRIFT_MODE": "repair", "DRIFT_INTERVAL": "500ms"}
# No scan that a test waits for can be the periodic one.
RARELY = {"DRIFT_MODE": "repair", "DRIFT_INTERVAL": "1h", "HEALTH_CHECK_INTERVAL": "300ms"}
OWNED = {"retention.ms": "60000"}
PATIENCE = 60


class RecordingProxy(ManagementProxy):
    def __init__(self, broker):
        super().__init__(broker)
        self.requests = []

        class Recorder(self.RequestHandlerClass):
            def answer(self, *reply):
                self.server.requests.append(self.requestline)
                super().answer(*reply)

        self.RequestHandlerClass = Recorder


@pytest.fixture
def proxy(rabbit):
    with RecordingProxy(rabbit) as proxy:
        yield proxy


def furnish(agent):
    """Topic and vhost `orders`, which have one name on their brokers. Returns it, and the vhost's connection."""
    ask(agent, numPartitions=2, configs=OWNED)
    declare(agent, exchanges=[exchange()], queues=[queue()], bindings=[binding()])
    connection = create(agent, expect=200)
    return vhost_of(connection), connection


def lose(kafka, topic):
    """Does not wait to see it gone: it may be back already."""
    kafka.admin.delete_topics([topic])[topic].result(30)


def remove(rabbit, *path):
    assert rabbit.call("DELETE", *path).status_code == 204


def marked(server, status):
    """The gauge for `k1` and for `r1`."""
    return [sum(samples(server, "maas_drift_marked_entities", broker_id=id, status=status)) for id in ("k1", "r1")]


def repairs(server):
    return [sum(samples(server, "maas_drift_repairs_total", broker_id=id)) for id in ("k1", "r1")]


def update(server, broker, id, **changed):
    server.manager.put(f"{broker.kind}/instance", {**broker.registration(id), "default": True, **changed}, expect=200)


# A scan on request


def test_scan_reports_and_repairs_only_when_told_to(agent, kafka, rabbit, ns):
    name, connection = furnish(agent)
    lost = ask(agent, "lost")["name"]
    assert scan(agent) == []
    kafka.delete(lost)
    kafka.set_config(name, "retention.ms", "1")
    remove(rabbit, "queues", name, "billing")

    items = scan(agent)

    by_name = {item["name"]: item for item in items}
    assert by_name[name] == {
        "kind": "topic",
        "name": name,
        "instance": "k1",
        "namespace": ns,
        "status": "drifted",
        "fields": [{"field": "configs.retention.ms", "from": "1", "to": "60000"}],
        "repaired": False,
        "reason": by_name[name]["reason"],
    }
    assert (by_name["billing"]["instance"], by_name["billing"]["vhost"]) == ("r1", name)
    found = sorted((item["kind"], item["status"]) for item in items)
    assert found == [("binding", "lost"), ("queue", "lost"), ("topic", "drifted"), ("topic", "lost")]
    assert scan(agent, repair=False) == items
    assert not kafka.has(lost) and events(agent, "repair") == []

    assert summary(scan(agent, repair=True)) == {(*item[:3], True) for item in summary(items)}

    eventually(lambda: kafka.has(lost) and kafka.overrides(name) == OWNED)
    assert delivers(connection)
    assert scan(agent) == []


def test_what_only_a_deletion_could_mend_is_marked_and_left(agent, kafka, rabbit, ns):
    name, _ = furnish(agent)
    external = f"{ns}-external"
    kafka.create(external)
    ask(agent, "external", name=external, externallyManaged=True)
    kafka.delete(external)
    kafka.admin.create_partitions([NewPartitions(name, 5)])[name].result(30)
    eventually(lambda: kafka.topics(name) == {name: 5})
    remove(rabbit, "queues", name, "billing")
    assert rabbit.call("PUT", "queues", name, "billing", json={"durable": True, "arguments": {"x-max-length": 7}}).ok

    left = {item["name"]: item for item in scan(agent, repair=True) if not item["repaired"]}

    assert {name: (item["status"], changes(item)) for name, item in left.items()} == {
        external: ("lost", {}),
        name: ("drifted", {"numPartitions": ("5", "2")}),
        "billing": ("drifted", {"arguments.x-max-length": ("7", None)}),
    }
    assert not kafka.has(external)


def test_config_is_restored_on_a_topic_that_also_has_more_partitions(agent, kafka):
    name = ask(agent, numPartitions=2, configs=OWNED)["name"]
    kafka.admin.create_partitions([NewPartitions(name, 5)])[name].result(30)
    kafka.set_config(name, "retention.ms", "1")

    items = scan(agent, repair=True)

    assert [item.get("reason") for item in items if not item["repaired"]] == []
    eventually(lambda: kafka.overrides(name) == OWNED)
    assert [changes(item) for item in scan(agent)] == [{"numPartitions": ("5", "2")}]


def test_topic_made_again_with_too_few_partitions_is_grown(agent, kafka):
    name = ask(agent, numPartitions=3)["name"]
    kafka.delete(name)
    kafka.create(name, partitions=1)

    [item] = scan(agent, repair=True)

    assert (changes(item), item["repaired"]) == ({"numPartitions": ("1", "3")}, True)
    eventually(lambda: kafka.topics(name) == {name: 3})


def test_policy_is_put_back_and_set_right(agent, rabbit):
    declare(agent, policies=[policy("cap"), {**policy("other"), "pattern": "^x"}])
    name = vhost_of(create(agent, expect=200))
    before = rabbit.get("policies", name)
    remove(rabbit, "policies", name, "other")
    assert rabbit.call("PUT", "policies", name, "cap", json=policy(length=1)).ok

    items = scan(agent, repair=True)

    assert summary(items) == {("policy", "cap", "drifted", True), ("policy", "other", "lost", True)}
    assert {"definition.max-length": ("1", "500")} in map(changes, items)
    assert sorted(rabbit.get("policies", name), key=str) == sorted(before, key=str)


def test_shovels_are_put_back_and_their_passwords_are_never_shown(maas, rabbit, ns):
    app = Namespace(maas, rabbit, ns)
    app.declare(*exporting())
    inside, outside = app.vhost(), app.vhost("orders-exported")
    assert scan(app.agent) == []
    shovels = [(vhost, name, value) for vhost in (inside, outside) for name, value in vhost.shovels().items()]
    (home, lost, _), (other_home, changed, value) = shovels
    remove(rabbit, "parameters", "shovel", home.name, lost)
    tampered = {"value": {**value, "reconnect-delay": 77}}
    assert rabbit.call("PUT", "parameters", "shovel", other_home.name, changed, json=tampered).ok

    items = scan(app.agent, repair=True)

    assert {("shovel", lost, "lost", True), ("shovel", changed, "drifted", True)} <= summary(items)
    assert other_home.shovels()[changed] == value
    inbound, outbound = outside.send("in"), inside.send("", key="out")
    assert (inside.receive("inbox"), outside.receive("out")) == ([inbound], [outbound])
    repaired = events(app.agent, "repair")
    assert all(any(name in str(event["fields"]) for event in repaired) for name in (lost, changed))
    for vhost in inside, outside:
        assert vhost.connection["password"].removeprefix("plain:") not in str([items, events(app.agent)])


@pytest.mark.parametrize("lost", ["jobs", "jobs-ae", "jobs-v1"])
def test_router_is_put_back_with_its_routes(maas, rabbit, ns, lost):
    app = Namespace(maas, rabbit, ns)
    for version in "v1", "v2":
        app.roll_out(version, cart=versioned(fan_exchange("jobs"), queue("todo"), fan_binding("jobs", "todo")))
    vhost = app.vhost()
    before = {version: vhost.lands("jobs", version) for version in (None, "v1", "v2")}
    assert all(before.values()) and scan(app.agent) == []
    remove(rabbit, "exchanges", vhost.name, lost)

    assert ("exchange", lost, "lost", True) in summary(scan(app.agent, repair=True))

    assert {version: vhost.lands("jobs", version) for version in before} == before
    assert scan(app.agent) == []


def test_queue_that_the_broker_removes_by_design_is_not_missed(agent, rabbit):
    declare(agent, queues=[queue(arguments={"x-expires": 600_000})])
    remove(rabbit, "queues", vhost_of(create(agent, expect=200)), "billing")

    assert scan(agent, repair=True) == []


def test_scan_covers_what_its_filters_name_and_its_caller_reaches(new_server, kafka, rabbit, ns):
    server = new_server()
    own, satellite, stranger = (server.account(name) for name in (ns, f"{ns}-sat", f"{ns}-other"))
    server.manager.post(COMPOSITES, {"id": ns, "namespaces": [ns, f"{ns}-sat"]}, expect=204)
    kafka.delete(*(ask(caller)["name"] for caller in (own, satellite, stranger)))
    remove(rabbit, "vhosts", vhost_of(create(own)))

    def found(caller, **body):
        return sorted((item["namespace"].removeprefix(ns), item["instance"]) for item in scan(caller, **body))

    assert found(server.manager) == [("", "k1"), ("", "r1"), ("-other", "k1"), ("-sat", "k1")]
    assert found(server.manager, namespace=f"{ns}-other") == [("-other", "k1")]
    assert found(server.manager, instance="r1") == [("", "r1")]
    assert found(server.manager, namespace=ns, instance="k1") == [("", "k1")]
    assert found(server.manager, namespace="nobody") == []
    assert found(stranger) == [("-other", "k1")]
    assert found(satellite, instance="k1") == [("", "k1"), ("-sat", "k1")]
    stranger.post(f"{OPS}/drift/scan", {"namespace": ns, "repair": True}, expect=403)
    stranger.acting_in(ns).post(f"{OPS}/drift/scan", {"repair": True}, expect=403)
    server.anonymous.post(f"{OPS}/drift/scan", {}, expect=403)

    assert found(stranger, repair=True) == [("-other", "k1")]
    assert found(server.manager) == [("", "k1"), ("", "r1"), ("-sat", "k1")]


@pytest.mark.parametrize(
    "body, status, text",
    [
        ("", 200, "items"),
        ({"repiar": True}, 400, "repair"),
        ({"repair": [1]}, 400, "repair"),
        ("{", 400, ""),
        ({"instance": "nowhere"}, 404, "nowhere"),
    ],
)
def test_body_of_a_scan_is_checked(agent, body, status, text):
    assert text in agent.post(f"{OPS}/drift/scan", body, expect=status).text


def test_standby_reports_and_writes_nothing(new_server, postgres, kafka, ns):
    server = new_server()
    name = ask(server.account(ns))["name"]
    server.stop()
    kafka.delete(name)
    before = revision(postgres, server)
    standby = new_server(database=server.database, EXECUTION_MODE="standby", **OFTEN)

    assert summary(scan(standby.manager)) == {("topic", name, "lost", False)}
    standby.manager.post(f"{OPS}/drift/scan", {"repair": True}, expect=405)
    pause(standby.manager, ns, expect=405)
    assert events(standby.manager, entity=name)

    assert not kafka.has(name)
    assert revision(postgres, server) == before


def revision(postgres, server):
    with postgres.connect(server.database) as connection:
        return connection.execute("select revision, (select count(*) from events) from head").fetchone()


def test_scan_that_finds_nothing_writes_nothing(new_server, proxy, postgres, rabbit, ns):
    server = new_server(rabbit=proxy)
    app = Namespace(server, rabbit, ns)
    furnish(app.agent)
    quorum = queue("safe", arguments={"x-queue-type": "quorum", "x-message-ttl": 5000})
    app.declare(*exporting(), quorum, policies=[policy()])
    app.roll_out("v1", cart=versioned(fan_exchange("jobs"), queue("todo"), fan_binding("jobs", "todo")))

    def writes():
        calls = {
            method: samples(server, "maas_kafka_helper_count", method=method)
            for method in ("createTopic", "updateTopic", "deleteTopic")
        }
        return calls, revision(postgres, server)

    before = writes()
    assert before[0]["createTopic"]
    proxy.requests.clear()

    assert scan(server.manager, repair=True) == []

    assert {request.split()[0] for request in proxy.requests} == {"GET"}
    assert writes() == before


# What cannot be seen is unknown


@pytest.mark.parametrize(
    "request_start, status",
    [
        ("GET /api/queues/", 500),
        ("GET /api/exchanges/", 503),
        ("GET /api/bindings/", 404),
        ("GET /api/policies/", 401),
        ("GET /api/permissions/", 500),
        pytest.param("", 404, id="an ingress that has lost its route"),
    ],
)
def test_failed_listing_is_unknown_and_never_missing(new_server, proxy, ns, request_start, status):
    server = new_server(rabbit=proxy)
    name, _ = furnish(server.account(ns))
    proxy.canned[request_start] = status, {"error": "trouble"}
    proxy.requests.clear()

    assert summary(scan(server.manager, repair=True)) == {("vhost", name, "unknown", False)}

    assert {request.split()[0] for request in proxy.requests} == {"GET"}
    assert events(server.manager, "repair") == []
    proxy.canned.clear()
    assert scan(server.manager) == []


def test_topic_that_kafka_will_not_describe_is_unknown(new_server, kafka, ns):
    server = new_server(**OFTEN)
    name = ask(server.account(ns))["name"]

    with refusing(server, kafka, ns):
        assert summary(scan(server.manager, repair=True)) == {("topic", name, "unknown", False)}
        eventually(lambda: marked(server, "unknown") == [1, 0], PATIENCE)

    eventually(lambda: marked(server, "unknown") == [0, 0], PATIENCE)
    assert events(server.manager, "repair") == []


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


# When scans run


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


# Brokers that lose everything


def free_ports():
    """The first of ten. They lie below the ephemeral range, so they stay free while their broker is down."""
    for first in range(BASE_PORT + 700, BASE_PORT + 1000, 10):
        try:
            with ExitStack() as stack:
                for port in range(first, first + 10):
                    stack.enter_context(socket.create_server(("127.0.0.1", port)))
        except OSError:
            continue
        yield first


@contextmanager
def own_broker(kind, port):
    folder = HOME / f"{kind.kind}-{port}"
    broker = kind((port - BASE_PORT - kind.first_port) // 10)
    try:
        yield broker
    finally:
        broker.down()
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def own_brokers():
    with ExitStack() as stack:
        brokers = map(own_broker, (Kafka, Rabbit), free_ports())
        yield together([partial(stack.enter_context, broker) for broker in brokers])


def round_trip(topic):
    """Through the address and name that a look-up gave."""
    settings = {"bootstrap.servers": topic["addresses"]["PLAINTEXT"][0], "log_level": 0}
    producer = Producer(settings)
    producer.produce(topic["name"], b"hello", partition=0)
    assert producer.flush(30) == 0
    consumer = Consumer({**settings, "group.id": "reader", "enable.auto.commit": False})
    consumer.assign([TopicPartition(topic["name"], 0, 0)])
    try:
        return consumer.poll(30).value()
    finally:
        consumer.close()


@pytest.mark.timeout(600)
def test_wiped_brokers_get_everything_back_with_no_call(own_brokers, new_server, ns):
    kafka, rabbit = own_brokers
    server = new_server(kafka, rabbit, KAFKA_CLIENT_TIMEOUT="5s", **RARELY)
    app = Namespace(server, rabbit, ns)
    name, connection = furnish(app.agent)
    topic = find(app.agent)
    app.declare(*exporting(), policies=[policy()])
    app.roll_out("v1", cart=versioned(fan_exchange("jobs"), queue("todo"), fan_binding("jobs", "todo")))
    inside, outside = app.vhost(), app.vhost("orders-exported")

    def contents():
        return [(each.exchanges(), each.queues(), each.shovels()) for each in (inside, outside)]

    before = contents()

    together([kafka.down, rabbit.down])
    eventually(lambda: samples(server, "maas_health_broker_status") == [30, 30], PATIENCE)
    assert {item["status"] for item in scan(server.manager)} == {"unknown"}
    assert find(app.agent) == topic
    for broker in own_brokers:
        shutil.rmtree(broker.dir)
    together([kafka.up, rabbit.up])

    eventually(lambda: repairs(server) == [1, 2] and marked(server, "unknown") == [0, 0], 2 * PATIENCE)
    eventually(lambda: scan(server.manager) == [], PATIENCE)
    kafka = Kafka((kafka.port - BASE_PORT - Kafka.first_port) // 10)  # The old client knows another cluster id.
    assert (kafka.topics(name), kafka.overrides(name)) == ({name: 2}, OWNED)
    assert round_trip(topic) == b"hello"
    assert create(app.agent, expect=200) == connection and delivers(connection)
    assert contents() == before and rabbit.names("policies", name) == {"cap"}
    assert inside.lands("jobs") == ["todo-v1"]
    inbound = outside.send("in")
    assert inside.receive("inbox") == [inbound]
    assert {event["account"] for event in events(server.manager, "repair")} == {"(maas)"}
