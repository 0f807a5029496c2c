"""/ready and /live, and the rolling restart that they make possible."""

import itertools
import socket
import threading
import time
from contextlib import closing, suppress
from urllib.parse import urlsplit

import requests
from harness import eventually, ours_only
from harness.faults import Link, figure, in_background
from harness.kafka_api import ask, find
from harness.platform_api import classifier, topics_of, vhosts_of
from harness.rabbit_api import ManagementProxy
from harness.server import Caller

pytest_plugins = ["harness.agent"]
pytestmark = ours_only("platform D21")

# Longer than any test, which ends the process itself.
LONG_DELAY = {"SHUTDOWN_DELAY": "10m"}


def probes(process):
    return [process.anonymous.get(path, timeout=10).status_code for path in ("/ready", "/live")]


def test_server_stays_ready_without_its_database_or_a_broker(new_server, postgres, rabbit, ns):
    with closing(Link(postgres.port)) as link, ManagementProxy(rabbit) as proxy:
        server = new_server(rabbit=proxy, DB_POSTGRESQL_ADDRESS=link.address, HEALTH_CHECK_INTERVAL="200ms")
        agent = server.account(ns)
        topic = ask(agent)
        assert probes(server) == [200, 200]

        def health():
            return server.anonymous.get("/health").json()

        proxy.down = True
        eventually(lambda: health()["rabbit"]["status"] != "UP")
        for fault in link.cut, link.hung:
            eventually(lambda: health()["postgres"]["status"] == "UP", 30)
            with fault():
                eventually(lambda: health()["postgres"]["status"] != "UP", 30)
                assert probes(server) == [200, 200]
                assert find(agent)["name"] == topic["name"]


def test_standby_is_ready(new_maas):
    assert probes(new_maas(database=new_maas().database, EXECUTION_MODE="standby")) == [200, 200]


def test_server_that_is_leaving_is_not_ready_and_still_serves(new_server, ns):
    server = new_server(**LONG_DELAY)
    agent = server.account(ns)
    watch = in_background(agent.post, "kafka/topic/watch-create", [classifier(ns)])

    server.child.terminate()

    eventually(lambda: probes(server) == [503, 200])
    topic = ask(agent)
    assert [each["name"] for each in watch.result().json()] == [topic["name"]]


def test_agent_that_is_leaving_is_not_ready_and_still_serves(new_agent, issuer):
    agent = new_agent(**LONG_DELAY)
    assert probes(agent) == [200, 200]

    agent.child.terminate()

    eventually(lambda: probes(agent) == [503, 200])
    issuer.caller(agent, "shop").get("tenants", expect=200)


def test_agent_is_ready_without_asking_its_server(new_agent, upstream):
    assert probes(new_agent()) == probes(new_agent(MAAS_ENABLED="false")) == [200, 200]
    assert upstream.requests == []


def test_both_exit_once_the_delay_is_over(new_maas, new_agent):
    for process in new_maas(SHUTDOWN_DELAY="1s"), new_agent(SHUTDOWN_DELAY="1s"):
        began = time.monotonic()
        process.stop()
        assert process.child.returncode == 0 and time.monotonic() - began >= 1


class Balancer:
    """Like a Kubernetes Service, it spreads new connections over the replicas last seen ready. It never retries."""

    def __init__(self, replicas):
        self.replicas, self.ready = replicas, list(replicas)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = "http://{}:{}".format(*self._listener.getsockname())
        self._closed = threading.Event()
        in_background(self._probe)
        in_background(self._accept)

    def close(self):
        self._closed.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _probe(self):
        while not self._closed.wait(0.2):
            self.ready = [replica for replica in self.replicas if self._is_ready(replica)]

    @staticmethod
    def _is_ready(replica):
        with suppress(requests.RequestException):
            return replica.anonymous.get("/ready", timeout=10).ok

    def _accept(self):
        for turn in itertools.count():
            caller, _ = self._listener.accept()
            in_background(self._serve, caller, self.ready, turn)

    def _serve(self, caller, ready, turn):
        with caller, socket.create_connection(("127.0.0.1", urlsplit(ready[turn % len(ready)].url).port)) as replica:
            sending = in_background(self._copy, caller, replica)
            self._copy(replica, caller)
            sending.result()

    @staticmethod
    def _copy(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)


def test_rolling_restart_fails_no_request(new_server, kafka, rabbit, ns):
    first = new_server(SHUTDOWN_DELAY="3s")
    replicas = [first, new_server(database=first.database, SHUTDOWN_DELAY="3s")]
    account = first.account(ns)
    ask(account)
    stop, numbers = threading.Event(), itertools.count()

    def look_ups(url):
        """On a connection that is kept, as a client's pool does."""
        with requests.Session() as session:
            session.auth, session.headers["X-Origin-Namespace"] = account.auth, ns
            for count in itertools.count():
                if stop.wait(0.01):
                    return count
                reply = session.post(f"{url}/api/v2/kafka/topic/get-by-classifier", json=classifier(ns), timeout=60)
                assert reply.status_code == 200, reply.text

    def creates(url, kind, pause):
        """Each is looked up at once, on whichever replica is next."""
        caller, names = Caller(url, account.auth, ns), set()
        while not stop.wait(pause):
            names.add(name := f"n{next(numbers)}")
            caller.post(kind, {"classifier": classifier(ns, name)}, expect=201)
            caller.post(f"{kind}/get-by-classifier", classifier(ns, name), expect=200)
        return names

    with closing(Balancer(replicas)) as balancer:
        readers = [in_background(look_ups, balancer.url) for _ in range(3)]
        topics = in_background(creates, balancer.url, "kafka/topic", 0.1)
        vhosts = in_background(creates, balancer.url, "rabbit/vhost", 0.5)
        try:
            for replica in replicas:
                replica.stop()
                assert replica.child.returncode == 0
                replica.start()
                eventually(lambda: len(balancer.ready) == 2)
        finally:
            stop.set()
        counts = sum(reader.result() for reader in readers), len(topics.result()), len(vhosts.result())

    figure("look-ups, new topics and new vhosts", counts)
    assert all(counts)
    assert (set(topics_of(kafka, ns)), vhosts_of(rabbit, ns)) == (topics.result() | {"orders"}, vhosts.result())
