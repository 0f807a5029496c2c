"""Brokers that lose everything."""

import shutil
import socket
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from harness import eventually, ours_only
from harness.bluegreen import Namespace, exporting, versioned
from harness.bluegreen import binding as fan_binding
from harness.bluegreen import exchange as fan_exchange
from harness.faults import together
from harness.kafka_api import find
from harness.platform_api import samples
from harness.rabbit_api import create, delivers, policy, queue
from harness.services import BASE_PORT, HOME, Kafka, Rabbit
from operations.calls import events, scan
from operations.drift import OWNED, PATIENCE, RARELY, furnish, marked, repairs

pytestmark = ours_only("platform D19")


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
