"""`maas topology scan rabbit`, against real brokers."""

from contextlib import contextmanager
from urllib.parse import quote

import pika
import pytest
from harness import eventually, unique
from harness.rabbit_api import ManagementProxy
from harness.services import Rabbit
from topology.http_brokers import ODD, PASSWORD, Scanned, asyncapi, failure, output

PARCELS, SORTED, FANOUT = (("exchange", name) for name in ("parcels", ODD, "amq.fanout"))
LABELS, WAITING = ("queue", "labels"), ("queue", ODD)
URI = "amqp://mover:uri-secret@127.0.0.1"


class DetailedRabbit(Rabbit):
    """It keeps the exchanges that each channel publishes to."""

    def up(self):
        self.dir.mkdir(parents=True, exist_ok=True)
        settings = "{rabbitmq_management_agent, [{rates_mode, detailed}]}"
        (self.dir / "advanced.config").write_text(f"[{settings}, {{rabbit, [{{collect_statistics_interval, 500}}]}}].")
        super().up()


@pytest.fixture
def detailed():
    broker = DetailedRabbit(3)
    yield broker
    broker.down()


class Depot:
    """A vhost with an odd name, and its own user, who has only the tag `management`."""

    def __init__(self, broker):
        self.broker, self.user = broker, unique("depot")
        self.vhost = f"{self.user}/é +%"

    def command(self, url=None, user=None, vhost=None):
        where = "--url", url or self.broker.api_url, "--vhost", vhost or self.vhost
        return "scan", "rabbit", *where, "--user", user or self.user

    def declare(self, channel):
        channel.exchange_declare("parcels", "topic")
        channel.exchange_declare(ODD, "headers")
        channel.queue_declare("labels", durable=True)
        channel.queue_declare(ODD, exclusive=True)
        channel.queue_bind("labels", "parcels", "parcel.*.packed")
        channel.queue_bind("labels", "parcels", ODD)
        channel.exchange_bind(ODD, "parcels", "#")
        channel.queue_bind(ODD, ODD, "", {"x-match": "any", "zone": "eu"})
        channel.queue_bind(ODD, ODD, "", {"from": [{"uri": URI}], "Api-Key": "key-secret"})
        channel.queue_bind(ODD, "amq.fanout", "")

    def connect_clients(self, connection):
        """Channel 2 consumes; 3 publishes; 4 does both. Returns once the broker's statistics hold them."""
        consumer, producer, both = (connection.channel(number) for number in (2, 3, 4))
        for channel in consumer, both:
            channel.basic_consume("labels", lambda *_: None)
        for channel, exchange in (producer, "parcels"), (producer, "amq.fanout"), (both, "amq.direct"):
            channel.confirm_delivery()
            channel.basic_publish(exchange, "parcel.eu.packed", b"payload-secret")

        def counted():
            channels = self.broker.get("vhosts", self.vhost, "channels")
            published = sum(it.get("message_stats", {}).get("publish", 0) for it in channels)
            details = [it for it in self.broker.get("consumers", self.vhost) if it["channel_details"]]
            return published == 3 and len(details) == 2 and {it["number"]: it["name"] for it in channels}

        names = eventually(counted, 30)
        return ("consumer", names[2]), ("producer", names[3]), ("consumer", names[4]), ("producer", names[4])


@contextmanager
def depot_on(broker):
    depot = Depot(broker)
    try:
        broker.call("PUT", "vhosts", depot.vhost).raise_for_status()
        broker.call("PUT", "users", depot.user, json={"password": PASSWORD, "tags": "management"}).raise_for_status()
        for user in depot.user, "admin":
            rights = dict.fromkeys(("configure", "write", "read"), ".*")
            broker.call("PUT", "permissions", depot.vhost, user, json=rights).raise_for_status()
        login = pika.PlainCredentials(depot.user, PASSWORD)
        with pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", broker.port, depot.vhost, login)) as link:
            depot.connection, depot.channel = link, link.channel(1)
            depot.declare(depot.channel)
            yield depot
    finally:
        broker.sweep(depot.user)


@pytest.fixture
def depot(rabbit):
    with depot_on(rabbit) as depot:
        yield depot


def test_scan_equals_the_known_topology_and_only_reads(depot):
    consumer, _, reader, _ = clients = depot.connect_clients(depot.connection)

    text = output(*depot.command())

    found = Scanned(text)
    facts = {"virtualHost": depot.vhost}
    assert found.broker == {"brokerType": "rabbitmq", "hostname": "127.0.0.1", "additionalAttributes": facts}
    assert found.clients == dict.fromkeys(clients, {"user": depot.user})
    assert found.channels == {
        PARCELS: {"exchangeType": "topic"},
        SORTED: {"exchangeType": "headers"},
        FANOUT: {"exchangeType": "fanout"},
        LABELS: {"durable": True, "exclusive": False},
        WAITING: {"durable": False, "exclusive": True},
    }
    assert found.flows == {(consumer, LABELS), (reader, LABELS)}
    assert found.links == {(LABELS, PARCELS), (PARCELS, SORTED), (WAITING, SORTED), (WAITING, FANOUT)}
    assert found.channel_subscriptions == {(LABELS, "parcel.*.packed"), (LABELS, ODD), (SORTED, "#"), (WAITING, "")}
    links = [it["additionalAttributes"] for it in found.document["channelToChannelRelationships"]]
    assert {it["subscriptionId"] for it in links} == {it["id"] for it in found.document["subscriptions"]}
    assert [it["arguments"] for it in links if "arguments" in it] == [
        {"Api-Key": "(hidden)", "from": [{"uri": "(hidden)"}]},
        {"x-match": "any", "zone": "eu"},
    ]
    assert "secret" not in text
    assert "rates_mode = detailed" in found.warnings["producers"] and "monitoring" in found.warnings["clients"]
    assert ODD in {channel["address"] for channel in asyncapi(text)["channels"].values()}

    assert output(*depot.command(url=depot.broker.api_url.removesuffix("api"))) == text
    whole = Scanned(output(*depot.command(user="admin"), password="admin-secret"))
    assert whole.clients == found.clients and whole.warnings.keys() == {"producers"}
    assert depot.channel.queue_declare(ODD, passive=True).method.message_count == 1
    assert not depot.channel.basic_get(ODD)[0].redelivered


def test_detailed_rates_give_the_producers_exchanges(detailed):
    with depot_on(detailed) as depot:
        consumer, producer, reader, writer = depot.connect_clients(depot.connection)
        eventually(lambda: sum(len(detailed.get("channels", name)["publishes"]) for _, name in (producer, writer)) == 3)

        text = output(*depot.command())

        published = {(producer, PARCELS), (producer, FANOUT), (writer, ("exchange", "amq.direct"))}
        assert Scanned(text).flows == {(consumer, LABELS), (reader, LABELS), *published}
        assert Scanned(text).warnings.keys() == {"clients"}
        assert output(*depot.command()) == text


def test_what_vanishes_is_no_fault_and_what_fails_is_a_warning(depot):
    # Only the first listing is canned. The broker itself answers about the channel, which it does not have.
    first_listing = f"GET /api/vhosts/{quote(depot.vhost, safe='')}/channels?columns=name,user"
    with ManagementProxy(depot.broker) as proxy:
        command = depot.command(url=f"http://127.0.0.1:{proxy.server_port}")
        proxy.canned = {
            "GET /api/overview": (200, {"rates_mode": "detailed"}),
            first_listing: (200, [{"name": "closed (1)", "message_stats": {"publish": 1}}, {}]),
            "GET /api/queues/": (200, [{"name": "labels"}, {"durable": True}]),
            "GET /api/consumers/": (500, {"reason": URI}),
        }

        text = output(*command)
        proxy.canned.update({"GET /api/vhosts/": proxy.canned[first_listing], "GET /api/channels/": (500, {})})
        while_still_listed = Scanned(output(*command))

    found = Scanned(text)
    assert found.warnings.keys() == {"clients", "consumers"} and "secret" not in text
    assert found.links == {(LABELS, PARCELS), (PARCELS, SORTED)}
    assert "answered 500" in while_still_listed.warnings["producers"]


def test_each_failure_is_one_line(depot, tmp_path):
    assert "refused the login" in failure(tmp_path, *depot.command(), password="not-this-one")
    assert "has no vhost 'no\\nwhere'" in failure(tmp_path, *depot.command(vhost="no\nwhere"))
    assert "out of vhost '/'" in failure(tmp_path, *depot.command(vhost="/"))
    with ManagementProxy(depot.broker) as proxy:
        proxy.down = True
        assert "cannot be reached" in failure(tmp_path, *depot.command(url=f"http://127.0.0.1:{proxy.server_port}"))
