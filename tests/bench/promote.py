"""A promote over many routers, beside the same management calls sent straight to RabbitMQ."""

import base64
import queue
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

from harness.bluegreen import Namespace, exchange, versioned
from harness.server import Maas
from harness.services import Kafka, Rabbit

from .common import Results, beside_floor, timed

ROUTERS = 200
ROUNDS = 7
AT_ONCE = 8

Call = tuple[str, str]


def send_directly(rabbit: Rabbit, calls: Sequence[Call]) -> None:
    """Over kept connections, and not with `requests`, whose own work would raise the floor."""
    admin, api = rabbit.registration(""), urlsplit(rabbit.api_url)
    login = base64.b64encode(f"{admin['user']}:{admin['password']}".encode()).decode()
    headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
    waiting: queue.SimpleQueue[Call] = queue.SimpleQueue()
    for call in calls:
        waiting.put(call)

    def work(_: int) -> None:
        with closing(HTTPConnection(api.netloc, timeout=60)) as connection, suppress(queue.Empty):
            while True:
                method, path = waiting.get_nowait()
                connection.request(method, f"{api.path}/{path}", b"{}" if method == "POST" else None, headers)
                reply = connection.getresponse()
                body = reply.read()
                assert reply.status < 300, f"{method} {path}: {reply.status} {body!r}"

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(work, range(AT_ONCE)))


def promote(maas: Maas, kafka: Kafka, ns: str) -> Results:
    rabbit = Rabbit()
    app = Namespace(maas, rabbit, ns)
    routers = [f"e{i}" for i in range(ROUTERS)]
    for version in "v1", "v2":
        app.roll_out(version, api=versioned(*map(exchange, routers)))
    vhost = app.vhost().name
    kinds = "exchanges", "queues", "policies", "parameters/shovel"
    listings = [("GET", f"bindings/{vhost}"), *(("GET", f"{kind}/{vhost}?disable_stats=true") for kind in kinds)]

    def default_route(router: str, version: str) -> str:
        return f"bindings/{vhost}/e/{router}-ae/e/{router}-{version}"

    def switch_directly(old: str, new: str, reads: Sequence[Call]) -> None:
        """The server lists the vhost before it binds, and again before it unbinds."""
        binds = [("POST", default_route(router, new)) for router in routers]
        unbinds = [("DELETE", f"{default_route(router, old)}/~") for router in routers]
        for calls in reads, binds, reads, unbinds:
            send_directly(rabbit, calls)

    def one_round() -> tuple[float, float, float]:
        served = timed(lambda: app.set_status("v2", legacy="v1"))
        routes = [each["destination"] for each in rabbit.get("bindings", vhost) if each["source"].endswith("-ae")]
        assert sorted(routes) == sorted(f"{router}-v2" for router in routers), routes
        writes = timed(lambda: switch_directly("v2", "v1", reads=[]))
        floor = timed(lambda: switch_directly("v1", "v2", reads=listings))
        app.set_status("v1", candidates=["v2"])
        return served, floor, writes

    rounds = [one_round() for _ in range(ROUNDS)]
    served, floor, writes = map(statistics.median, zip(*rounds))
    figures = {"rounds_s": [each[0] for each in rounds], "writes_s": writes, "times_writes": round(served / writes, 1)}
    yield f"promote over {ROUTERS} routers", {**beside_floor(served, floor), **figures}
