"""Two replicas that reach PostgreSQL, Kafka and RabbitMQ only through links of their own."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from harness import unique
from harness.faults import Link
from harness.server import Caller, Maas
from harness.services import Kafka, Postgres, Rabbit

START_PATIENCE = 60


class KafkaLink(Link):
    """A client dials the address that the broker advertises, so in replies the link puts its own in that place."""

    def __init__(self, port: int) -> None:
        Link.__init__(self, port)

    def _copy(self, source: socket.socket, sink: socket.socket, inspect: Callable[[bytes], None]) -> None:
        ports = self._target[1], self._listener.getsockname()[1]
        Link._copy(self, source, Rewriting(sink, *(b"127.0.0.1" + port.to_bytes(4) for port in ports)), inspect)


class Rewriting:
    """A socket that replaces some bytes in what it sends."""

    def __init__(self, sink: socket.socket, old: bytes, new: bytes) -> None:
        self.sink, self.old, self.new = sink, old, new
        self.setsockopt, self.shutdown = sink.setsockopt, sink.shutdown

    def sendall(self, data: bytes) -> None:
        self.sink.sendall(data.replace(self.old, self.new))


@dataclass
class Site:
    postgres: Postgres
    kafka: Kafka
    rabbit: Rabbit
    # Each of the run's namespaces begins with it.
    prefix: str
    replicas: list[Maas]
    links: dict[str, Link]
    auth: tuple[str, str]

    def caller(self, replica: int, namespace: str) -> Caller:
        return Caller(self.replicas[replica].url, self.auth, namespace)


def start(replica: Maas) -> None:
    """As a supervisor does: a server does not start while its link to PostgreSQL is cut."""
    give_up = time.monotonic() + START_PATIENCE
    while True:
        try:
            replica.start()
            return
        except ChildProcessError:
            if time.monotonic() > give_up:
                raise
            time.sleep(0.2)


@contextmanager
def new_site() -> Iterator[Site]:
    """The replicas' logs are left for the caller to delete."""
    postgres, kafka, rabbit, prefix = Postgres(), Kafka(), Rabbit(), unique("chaos")
    with ExitStack() as stack:
        stack.callback(kafka.sweep, prefix)
        stack.callback(rabbit.sweep, prefix)
        database = stack.enter_context(postgres.scratch_database())
        links = {
            "PostgreSQL 0": Link(postgres.port),
            "PostgreSQL 1": Link(postgres.port),
            "Kafka": KafkaLink(kafka.port),
            "RabbitMQ": Link(rabbit.port + 1),
        }
        for link in links.values():
            stack.enter_context(closing(link))
        replicas = []
        for number in range(2):
            address = links[f"PostgreSQL {number}"].address
            replicas.append(Maas(postgres, database, DB_POSTGRESQL_ADDRESS=address, DRIFT_MODE="report"))
            stack.callback(replicas[-1].kill)
            start(replicas[-1])
        first = replicas[0]
        first.create_manager()
        instances = {
            "kafka": {**kafka.registration("k1"), "addresses": {"PLAINTEXT": [links["Kafka"].address]}},
            "rabbit": {**rabbit.registration("r1"), "apiUrl": f"http://{links['RabbitMQ'].address}/api"},
        }
        for kind, instance in instances.items():
            first.manager.post(f"{kind}/instance", instance, expect=200)
        auth = first.account(prefix, ("manager", "agent"), covers="_GLOBAL").auth
        yield Site(postgres, kafka, rabbit, prefix, replicas, links, auth)
