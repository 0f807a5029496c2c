"""A namespace's own Kafka user: as a client logs in with it, and as the broker holds it."""

import io
import socket
import struct
import time
from contextlib import contextmanager

from confluent_kafka import KafkaError, Producer

from .kafka_api import scram_instance
from .server import running


def isolated(kafka, id="k1", **more):
    return {**scram_instance(kafka, id), "isolation": "namespace", "default": True, **more}


def isolate(server, kafka, id="k1"):
    """Switches a registered instance over, and makes it the default."""
    server.manager.put("kafka/instance", isolated(kafka, id), expect=200)


@contextmanager
def replicas(postgres, kafka, rabbit):
    """Two, with the isolated Kafka instance `k1` and RabbitMQ `r1`."""
    with running(postgres) as first:
        first.register(kafka, "k1")
        first.register(rabbit, "r1")
        isolate(first, kafka)
        with running(postgres, first.database) as second:
            yield first, second


def delete_namespace(manager, namespace):
    """A sweep does not take Kafka users, ACLs and byte rates off the broker. This does."""
    manager.delete("namespace", {"namespace": namespace}, expect=200)


def user_of(topic):
    return topic["credential"]["client"][0]["username"]


def client_settings(topic):
    """From a topic exactly as the API returned it."""
    [credential] = topic["credential"]["client"]
    return {
        "bootstrap.servers": ",".join(topic["addresses"]["SASL_PLAINTEXT"]),
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": credential["username"],
        "sasl.password": credential["password"].removeprefix("plain:"),
        "log_level": 0,
    }


def produce(topic, value=b"message", **settings):
    """Sends one record on a new connection. Returns None, or the name of the first error."""
    outcomes = []

    def note(error):
        if error.code() == KafkaError._AUTHENTICATION:
            outcomes.append(error)

    producer = Producer({**client_settings(topic), "error_cb": note, "linger.ms": 0, **settings})
    producer.produce(topic["name"], value, partition=0, on_delivery=lambda error, _: outcomes.append(error))
    deadline = time.monotonic() + 30
    while not outcomes:
        assert time.monotonic() < deadline, "neither delivered nor refused"
        producer.poll(0.02)
    producer.purge()
    producer.poll(0)
    return outcomes[0].name() if outcomes[0] else None


def kafka_users(kafka, namespace):
    found = kafka.admin.describe_user_scram_credentials().result(30)
    return {name for name in found if name.startswith(f"maas.{namespace}.")}


def byte_rates(kafka, user):
    """The user's quotas on the broker. librdkafka lacks the call, so this is DescribeClientQuotas v0 by hand."""

    def string(text):
        return struct.pack(">h", len(text.encode())) + text.encode()

    header = struct.pack(">hhi", 48, 0, 1) + string("tests")
    request = header + struct.pack(">i", 1) + string("user") + b"\0" + string(user) + b"\1"
    with socket.create_connection(("127.0.0.1", kafka.port), timeout=30) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        with connection.makefile("rb") as stream:
            reply = io.BytesIO(stream.read(int.from_bytes(stream.read(4))))

    def take(format):
        return struct.unpack(f">{format}", reply.read(struct.calcsize(f">{format}")))[-1]

    def take_string():
        return reply.read(max(take("h"), 0)).decode()

    error, message = take("iih"), take_string()
    assert error == 0, message
    rates = {}
    for _ in range(take("i")):
        assert [(take_string(), take_string()) for _ in range(take("i"))] == [("user", user)]
        rates |= {take_string(): take("d") for _ in range(take("i"))}
    return rates
