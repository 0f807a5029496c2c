"""Pages and searches of the inventory and the console, among many entities and among few."""

import re
import statistics
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import requests
from harness import eventually
from harness.server import Maas
from harness.services import Kafka, Postgres

from .common import Results, mib, server, timed
from .load import headers_of
from .lookups import load_rows

FEW, MANY = 1000, 100_000
ROUNDS, REQUESTS = 21, 10
ENTITIES, CONSOLE = "/api/ops/v1/entities", "/console/entities"
RARE, ABSENT = "namespace-7.topic-42", "topic-of-nobody"

# Each with its path, and with how many of the loaded topics its reply names: at least, and at most.
QUESTIONS = {
    "search that matches nothing": (f"{ENTITIES}?q={ABSENT}", 0, 0),
    "search that matches one": (f"{ENTITIES}?q={RARE.upper()}", 1, 1),
    "search that fills a page": (f"{ENTITIES}?q=topic-7", 100, 100),
    "status that nothing has": (f"{ENTITIES}?status=drifted", 0, 0),
    "page of entities": (ENTITIES, 99, 100),
    "page of namespaces": ("/api/ops/v1/namespaces", 0, 0),
    "console search that matches nothing": (f"{CONSOLE}?q={ABSENT}", 0, 0),
    "console search that matches one": (f"{CONSOLE}?q={RARE}", 1, 1),
    "console search that fills a page": (f"{CONSOLE}?q=topic-7", 20, 100),
}

ONE_USER_EACH = """
insert into request_counts (id, broker, namespace, microservice, entity, instance, requests)
select id, 'kafka', body #>> '{topic,classifier,namespace}', 'app', body #>> '{topic,name}', 'k1', 1
from records where kind = 'topic';
analyze request_counts
"""


def fill(maas: Maas, kafka: Kafka, ns: str, total: int) -> None:
    """With copies of a topic that is marked lost already, so that the scan at start-up has nothing to write."""
    maas.account(ns).post("kafka/topic", {"classifier": {"name": "model", "namespace": ns}}, expect=201)
    kafka.sweep(ns)
    maas.manager.post("/api/ops/v1/drift/scan", {}, expect=200)
    maas.stop()
    load_rows(maas, total)
    Postgres().execute(ONE_USER_EACH, maas.database)
    maas.start(DRIFT_INTERVAL="1h", DISCREPANCY_METRICS_INTERVAL="1h")
    eventually(lambda: is_idle(maas), seconds=600)


def is_idle(maas: Maas) -> bool:
    """Whether it uses next to no processor time for two seconds."""

    def ticks() -> int:
        assert maas.child
        return sum(map(int, Path(f"/proc/{maas.child.pid}/stat").read_text().rpartition(")")[2].split()[11:13]))

    before = ticks()
    time.sleep(2)
    return ticks() - before < 5


def console_cookie(maas: Maas) -> str:
    url, (username, password) = f"{maas.url}/console/sign-in", maas.manager.auth
    with requests.Session() as browser:
        [token] = re.findall(r'name="csrf" value="([^"]+)"', browser.get(url).text)
        browser.post(url, {"username": username, "password": password, "csrf": token}).raise_for_status()
        return "; ".join(f"{cookie.name}={cookie.value}" for cookie in browser.cookies)


class Reader:
    """A manager on one open connection, with a client so lean that it hides little of the server's time."""

    def __init__(self, maas: Maas, connection: HTTPConnection) -> None:
        self.connection = connection
        self.headers = {"Authorization": headers_of(maas.manager)["Authorization"], "Cookie": console_cookie(maas)}

    def get(self, path: str) -> bytes:
        self.connection.request("GET", path, headers=self.headers)
        reply = self.connection.getresponse()
        body = reply.read()
        assert reply.status == 200, (path, reply.status, body)
        return body

    def topics_in(self, path: str) -> int:
        return len(set(re.findall(rb"maas\.loaded-namespace-\d+\.topic-\d+", self.get(path))))

    def milliseconds(self, path: str) -> float:
        return timed(lambda: [self.get(path) for _ in range(REQUESTS)]) * 1000 / REQUESTS


@contextmanager
def reader(maas: Maas) -> Iterator[Reader]:
    with closing(HTTPConnection(maas.url.removeprefix("http://"), timeout=60)) as connection:
        yield Reader(maas, connection)


def inventory(maas: Maas, kafka: Kafka, ns: str) -> Results:
    with server(kafka) as small:
        fill(small, kafka, ns, FEW)
        fill(maas, kafka, ns, MANY)
        with reader(maas) as among_many, reader(small) as among_few:
            before, readers = mib(maas), (among_many, among_few)
            first = timed(lambda: among_many.get(f"{ENTITIES}?q={ABSENT}"))
            yield "first search, which makes the index", {"s": first, "mib_before": before, "mib": mib(maas)}
            for name, (path, least, most) in QUESTIONS.items():
                counts = [each.topics_in(path) for each in readers]
                assert least <= counts[0] == counts[1] <= most, (name, counts)
                rounds = [[each.milliseconds(path) for each in readers] for _ in range(ROUNDS)]
                many, few = map(statistics.median, zip(*rounds))
                figures = {"ms": round(many, 2), f"with_{FEW}_ms": round(few, 2), "ratio": round(many / few, 2)}
                yield f"{name}, among {MANY:,}", figures
