"""`pragma: {on-change: migrate}`: a queue gets other arguments and keeps its messages. crashes/ has the kills."""

import json
import threading
from contextlib import contextmanager, suppress

import pika
import pika.exceptions
import pytest
from harness import eventually, ours_only
from harness.bluegreen import Namespace, binding, drain, entities, exchange, exporting, plain, queue, versioned
from harness.faults import figure, in_background
from harness.platform_api import APPLY, resource, topic_document
from harness.rabbit_api import unacknowledged
from harness.services import amqp
from operations.calls import scan

pytestmark = ours_only("rabbit D11")

MIGRATE = {"pragma": {"on-change": "migrate"}}
CLASSIC, QUORUM = {"x-queue-type": "classic"}, {"x-queue-type": "quorum"}
CHANGED = {"x-message-ttl": 3_600_000}


class Deployer(Namespace):
    """Each of its documents has the pragma."""

    def document(self, spec, api="v2"):
        return {**super().document(spec, api), **MIGRATE}

    def billing(self, arguments, expect=200, **spec):
        """Declares queue `billing`, which gets the `paid.*` of exchange `events`."""
        route = exchange("events", type="topic"), binding("events", "billing", routing_key="paid.*")
        document = self.document(plain(queue("billing", arguments=arguments), *route, **spec), "v1")
        [entry] = self.agent.post("/api/v1/config", document, expect=expect, timeout=150).json()
        return entry["result"]


@pytest.fixture
def app(maas, rabbit, ns):
    return Deployer(maas, rabbit, ns)


def fill(vhost, count=5, exchange="events", key="paid.card"):
    bodies = [f"old-{number}" for number in range(count)]
    with vhost.channel() as channel:
        for body in bodies:
            channel.basic_publish(exchange, key, body, pika.BasicProperties(delivery_mode=2))
    return bodies


def arguments_of(vhost, name="billing"):
    found = vhost.rabbit.get("queues", vhost.name, name)
    return {**found["arguments"], "x-queue-type": found["type"]}


def routes(vhost):
    """`properties_key` is the broker's hash of the arguments, which depends on the protocol that they came by."""
    return sorted(({**each, "properties_key": None} for each in vhost.rabbit.get("bindings", vhost.name)), key=str)


def assert_tidy(vhost):
    assert [name for name in vhost.queues() | vhost.exchanges() if name.startswith("maas-")] == []


@contextmanager
def publishing(vhost, exchange, key, mandatory=False, pause=0.02):
    """Yields the bodies that the broker has confirmed so far, and those that it has returned or refused."""
    confirmed, refused, stop = [], [], threading.Event()

    def run():
        with vhost.channel() as channel:
            while not stop.wait(pause):
                body = f"new-{len(confirmed) + len(refused)}"
                try:
                    channel.basic_publish(exchange, key, body, pika.BasicProperties(delivery_mode=2), mandatory)
                    confirmed.append(body)
                except (pika.exceptions.UnroutableError, pika.exceptions.NackError):
                    refused.append(body)

    publisher = in_background(run)
    try:
        eventually(lambda: confirmed)
        yield confirmed, refused
        count = len(confirmed)
        eventually(lambda: len(confirmed) > count or publisher.done())
    finally:
        stop.set()
        publisher.result()


@contextmanager
def holding(vhost, count, way="consume"):
    """A client that has taken messages, and neither acknowledges them nor leaves."""
    connection = amqp(vhost.connection)
    channel = connection.channel()
    if way == "consume":
        channel.basic_qos(prefetch_count=count)
        channel.basic_consume("billing", lambda *_: None)
    else:
        assert all(channel.basic_get("billing")[0] for _ in range(count))
    eventually(lambda: unacknowledged(vhost.rabbit, vhost.connection) == count, 30)
    try:
        yield connection
    finally:
        with suppress(pika.exceptions.AMQPError):
            connection.close()


@pytest.mark.parametrize(
    "old, new",
    [(CLASSIC, CLASSIC | CHANGED), (CLASSIC, QUORUM), (QUORUM, CLASSIC)],
    ids=["arguments", "classic to quorum", "quorum to classic"],
)
def test_no_confirmed_message_is_lost(app, old, new):
    app.billing(old)
    vhost = app.vhost()
    waiting = fill(vhost, 130)

    with holding(vhost, 20) as consumer, publishing(vhost, "events", "paid.card") as (confirmed, _):
        app.billing(new)
        with pytest.raises(pika.exceptions.AMQPConnectionError):
            consumer.sleep(10)

    found = vhost.take("billing")
    figure("confirmed, and duplicates", (len(waiting + confirmed), len(found) - len(set(found))))
    assert set(waiting + confirmed) - set(found) == set()
    assert arguments_of(vhost) == new
    assert_tidy(vhost)
    assert scan(app.agent) == []


def test_messages_fetched_and_not_acknowledged_are_kept(app):
    app.billing(CLASSIC)
    vhost = app.vhost()
    waiting = fill(vhost)

    with holding(vhost, 2, "get"):
        app.billing(CHANGED)

    assert sorted(vhost.take("billing")) == waiting


def test_messages_keep_their_keys_and_properties_and_others_keep_their_bindings(app):
    app.billing(CLASSIC)
    vhost = app.vhost()
    properties = {"headers": {"tenant": "acme", "n": 7}, "message_id": "m-1", "priority": 3, "delivery_mode": 2}
    with vhost.channel() as channel:
        channel.queue_declare("audit", durable=True)
        channel.queue_bind("audit", "events", "#")
        channel.queue_bind("billing", "events", "refund/é.#")
        channel.queue_bind("billing", "amq.headers", "", {"x-match": "all", "kind": "bill", "size": 1})
        channel.basic_publish("events", "paid.card", b"\x00\xff", pika.BasicProperties(**properties))
        channel.basic_publish("", "billing", b"direct")
        bindings = routes(vhost)

        app.billing(CHANGED)

        (first, kept, body), (second, *_) = (channel.basic_get("billing", auto_ack=True) for _ in range(2))
        assert (first.routing_key, body, second.routing_key) == ("paid.card", b"\x00\xff", "billing")
        assert {name: getattr(kept, name) for name in properties} == properties
        assert drain(channel, "billing") == []
        assert channel.queue_declare("audit", passive=True).method.message_count == 1
    assert routes(vhost) == bindings


def test_unchanged_queue_is_left_alone(app):
    app.billing(CLASSIC)
    vhost = app.vhost()
    fill(vhost)

    with holding(vhost, 2) as consumer:
        app.billing(CLASSIC)
        consumer.sleep(0.1)
        assert unacknowledged(vhost.rabbit, vhost.connection) == 2


@pytest.mark.parametrize("new", [{"x-message-ttl": "soon"}, QUORUM | {"x-queue-mode": "lazy", "x-max-length": 5}])
def test_refused_arguments_leave_the_old_queue_untouched(app, new):
    app.billing(CHANGED)
    vhost = app.vhost()
    waiting = fill(vhost)

    with holding(vhost, 2) as consumer:
        assert "billing" in app.billing(new, expect=500)["error"]
        consumer.sleep(0.1)
        assert unacknowledged(vhost.rabbit, vhost.connection) == 2

    assert arguments_of(vhost) == CLASSIC | CHANGED
    assert_tidy(vhost)
    assert scan(app.agent) == []
    assert set(vhost.take("billing")) == set(waiting)
    assert vhost.lands("events", key="paid.card") == ["billing"]


def test_stream_is_refused(app):
    app.billing({"x-queue-type": "stream"})
    vhost = app.vhost()

    assert "stream cannot migrate" in app.billing(QUORUM, expect=500)["error"]

    assert arguments_of(vhost) == {"x-queue-type": "stream"} and vhost.targets("events") == ["billing"]
    assert_tidy(vhost)


def test_auto_delete_queue_is_refused(app):
    app.agent.post("/api/v1/config", app.document(plain(queue("billing", auto_delete=True)), "v1"), expect=200)

    assert "auto_delete queue cannot migrate" in app.billing(QUORUM, expect=500)["error"]

    assert_tidy(app.vhost())


def test_without_the_pragma_the_refusal_names_it(app):
    app.billing(CLASSIC)
    waiting = fill(app.vhost())
    document = Namespace.document(app, plain(queue("billing", arguments=CHANGED)), "v1")

    assert "on-change: migrate" in app.agent.post("/api/v1/config", document, expect=500).text

    assert app.vhost().take("billing") == waiting


def test_pragma_is_checked(app, ns):
    unknown = {**app.document(plain(queue("billing")), "v1"), "pragma": {"on-change": "move"}}
    too_long = app.document(plain(queue("q" * 243)), "v1")
    for document, text in (unknown, "migrate"), (topic_document(ns) | MIGRATE, "vhosts only"), (too_long, "242"):
        reply = app.agent.post("/api/v1/config", document)
        assert not reply.ok and text in reply.text
    assert app.registrations() == {}


def test_custom_resource(app, ns):
    app.billing(CLASSIC)
    waiting = fill(app.vhost())
    changed = entities(queue("billing", arguments=QUORUM))

    app.agent.post(APPLY, resource("VHost", ns, entities=changed, pragma={"onChange": "migrate"}), expect=200)

    assert (arguments_of(app.vhost()), app.vhost().take("billing")) == (QUORUM, waiting)


def test_versioned_queue(app):
    def roll_out(arguments):
        app.roll_out(
            "v1", cart=versioned(exchange("jobs"), queue("todo", arguments=arguments), binding("jobs", "todo"))
        )

    roll_out({})
    vhost = app.vhost()
    waiting = fill(vhost, exchange="jobs")

    with publishing(vhost, "jobs", "") as (confirmed, _):
        roll_out(QUORUM)

    assert set(vhost.take("todo-v1")) == set(waiting + confirmed)
    assert arguments_of(vhost, "todo-v1") == QUORUM
    assert_tidy(vhost)
    assert scan(app.agent) == []


def test_exported_queue(app):
    app.declare(*exporting(), exchange("events"), binding("events", "out"))
    inside, outside = app.vhost(), app.vhost("orders-exported")
    waiting = fill(inside)

    with publishing(inside, "events", "") as (confirmed, _):
        app.declare(queue("out", exported=True, arguments=CHANGED))

    missing = {*waiting, *confirmed}
    eventually(lambda: missing.difference_update(outside.take("out")) or not missing, 60)
    for vhost in inside, outside:
        assert arguments_of(vhost, "out") == CLASSIC | CHANGED
        assert_tidy(vhost)
    assert scan(app.agent) == []


def test_default_exchange_loses_only_what_is_in_flight_as_the_queue_is_deleted(app):
    """RabbitMQ confirms a message whose queue goes just after it was routed. This publisher has one in flight."""
    app.billing(CLASSIC)
    vhost = app.vhost()

    with publishing(vhost, "", "billing", mandatory=True, pause=0.05) as (confirmed, refused):
        app.billing(QUORUM)

    lost = set(confirmed) - set(vhost.take("billing"))
    figure("confirmed, returned and lost", (len(confirmed), len(refused), len(lost)))
    assert len(lost) <= 1
    assert arguments_of(vhost) == QUORUM


def test_new_queue_that_is_too_short_for_all_takes_them_as_it_is_drained(app):
    app.billing(CLASSIC)
    vhost = app.vhost()
    waiting, found = fill(vhost, 30), []
    short = {"x-max-length": 10, "x-overflow": "reject-publish"}
    document = app.document(plain(queue("billing", arguments=short)), "v1")

    applying = in_background(app.agent.post, "/api/v1/config", json.dumps(document))
    eventually(
        lambda: (vhost.rabbit.get("queues", vhost.name, "billing") or {}).get("arguments", {}).get("x-max-length"), 60
    )

    with vhost.channel() as channel:
        eventually(lambda: found.extend(drain(channel, "billing")) or set(found) == set(waiting), 60)
    applying.result()
    eventually(lambda: vhost.queues() == {"billing"}, 60)
    assert sorted(found + vhost.take("billing")) == sorted(waiting)


def test_policy_for_other_queues_takes_nothing_from_the_holding_queue(app):
    policies = [
        {"name": "cap", "pattern": ".*", "apply-to": "queues", "definition": {"max-length": 3}},
        {"name": "roomy", "pattern": "^billing$", "priority": 5, "definition": {"max-length": 1000}},
    ]
    app.billing(CLASSIC, policies=policies)
    vhost = app.vhost()
    waiting = fill(vhost, 20)

    app.billing(CHANGED)

    assert set(vhost.take("billing")) == set(waiting)
    assert vhost.rabbit.names("policies", vhost.name) == {"cap", "roomy"}
