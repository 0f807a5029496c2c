"""The calls of a run, which follow from its seed alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from random import Random
from typing import Any

from requests import Response

from .model import ANYTHING, Cell, Value

NAMESPACES = 6
QUEUES = ("a", "b", "c")
MARKS = {"exchange": "alternate-exchange", "queue": "x-max-length"}
TENANT_TOPICS = {"bills": "7200000", "carts": "3600000"}
# Calls go to a few names at a time and then move on. So callers meet, and a later call seldom mends a fault unseen.
NAMES_AT_ONCE = 8
CALLS_A_NAME = 15


@dataclass(frozen=True)
class Call:
    kind: str
    namespace: str
    method: str
    path: str
    body: object
    writes: dict[Cell, Value]
    # Whether a reply without an error says that it was written. A get-or-create may only have looked it up.
    acknowledges: Callable[[Response], bool] = lambda _: True
    # The values that only the reply tells.
    generated: Callable[[Any], dict[Cell, Value]] = lambda _: {}


def namespaces(prefix: str) -> list[str]:
    return [f"{prefix}-{number}" for number in range(NAMESPACES)]


def tenant_topic_definitions(namespace: str) -> list[object]:
    specs = [
        {"classifier": {"name": name, "namespace": namespace}, "configs": {"retention.ms": retention}}
        for name, retention in TENANT_TOPICS.items()
    ]
    return [{"apiVersion": "nc.maas.kafka/v2", "kind": "tenant-topic", "spec": spec} for spec in specs]


@dataclass
class Draw:
    """One call in the making. Its `mark` is a value that no other call writes."""

    random: Random
    namespace: str
    name: str
    mark: int

    @property
    def classifier(self) -> dict[str, str]:
        return {"name": self.name, "namespace": self.namespace}

    def cell(self, kind: str, part: str = "") -> Cell:
        return Cell(kind, self.namespace, self.name, part)

    def put_topic(self) -> Call:
        settings = {"minNumPartitions": self.random.randint(1, 3), "configs": {"retention.ms": str(self.mark)}}
        body = {"classifier": self.classifier, **settings}
        return Call("topic put", self.namespace, "POST", "kafka/topic", body, {self.cell("topic"): str(self.mark)})

    def delete_topic(self) -> Call:
        request = "DELETE", "kafka/topic", {"classifier": self.classifier}
        writes: dict[Cell, Value] = {self.cell("topic"): None}
        return Call("topic delete", self.namespace, *request, writes, lambda it: bool(it.json()["deletedSuccessfully"]))

    def create_vhost(self) -> Call:
        request, vhost = ("POST", "rabbit/vhost", {"classifier": self.classifier}), self.cell("vhost")
        return Call(
            "vhost create",
            self.namespace,
            *request,
            {vhost: ANYTHING},
            lambda reply: reply.status_code == 201,
            lambda connection: {vhost: connection["password"]},
        )

    def rotate_vhost(self) -> Call:
        request = "POST", "rabbit/password-rotation", {"classifier": self.classifier}
        return Call(
            "vhost rotate", self.namespace, *request, {self.cell("vhost"): ANYTHING}, lambda it: bool(it.json())
        )

    def delete_vhost(self) -> Call:
        cells = [self.cell("vhost"), self.cell("exchange", "events"), *(self.cell("queue", name) for name in QUEUES)]
        request = "DELETE", "rabbit/vhost", {"classifier": self.classifier}
        return Call("vhost delete", self.namespace, *request, dict.fromkeys(cells))

    def declare_vhost(self) -> Call:
        """It deletes one queue, and makes or replaces another and the exchange."""
        gone, kept = self.random.sample(QUEUES, 2)
        # The broker compares only the arguments that it knows.
        entities = {
            "exchanges": [{"name": "events", "type": "fanout", "arguments": {MARKS["exchange"]: str(self.mark)}}],
            "queues": [{"name": kept, "durable": True, "arguments": {MARKS["queue"]: self.mark}}],
            "bindings": [{"source": "events", "destination": kept}],
        }
        spec = {"classifier": self.classifier, "entities": entities, "deletions": {"queues": [{"name": gone}]}}
        pragma = {"pragma": {"on-change": "migrate"}} if self.random.random() < 0.25 else {}
        document = {"apiVersion": "nc.maas.rabbit/v1", "kind": "vhost", "spec": spec, **pragma}
        vhost = self.cell("vhost")
        writes = {
            vhost: ANYTHING,
            self.cell("exchange", "events"): str(self.mark),
            self.cell("queue", kept): str(self.mark),
            self.cell("queue", gone): None,
        }
        return Call(
            "vhost document",
            self.namespace,
            "POST",
            "/api/v1/config",
            [document],
            writes,
            generated=lambda entries: {vhost: entries[0]["result"]["data"]["vhost"]["password"]},
        )

    def add_tenants(self) -> Call:
        ids = [f"{self.name}-{letter}" for letter in self.random.sample("xyz", 2)]
        writes: dict[Cell, Value] = {}
        for id in ids:
            writes[Cell("tenant", self.namespace, id)] = id
            writes |= {Cell("topic", self.namespace, f"{id}.{name}"): value for name, value in TENANT_TOPICS.items()}
        body = [{"externalId": id} for id in ids]
        return Call("tenant sync", self.namespace, "POST", "synchronize-tenants", body, writes)


WEIGHTS = {
    Draw.put_topic: 7,
    Draw.delete_topic: 3,
    Draw.create_vhost: 2,
    Draw.declare_vhost: 4,
    Draw.rotate_vhost: 1,
    Draw.delete_vhost: 2,
    Draw.add_tenants: 1,
}


def calls(seed: int, prefix: str) -> Iterator[tuple[Call, int]]:
    """Each with the replica that it goes to."""
    random, names = Random(f"calls {seed}"), namespaces(prefix)
    for number in count():
        name = number // CALLS_A_NAME + random.randrange(NAMES_AT_ONCE)
        [make] = random.choices(list(WEIGHTS), list(WEIGHTS.values()))
        yield make(Draw(random, names[name % NAMESPACES], f"n{name}", 10_000_000 + number)), random.randrange(2)
