"""What is measured. A scenario yields named figures, and works in a namespace of its own."""

import json
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import yaml
from confluent_kafka.admin import ConfigResource, NewTopic
from harness import eventually
from harness.server import Caller, Maas
from harness.services import Kafka

from .load import load, nginx_answering, over_rounds

ENTITIES = 100
ROUNDS = 3
FLOOR = "floor: nginx, fixed reply"

Figures = dict[str, object]
Results = Iterator[tuple[str, Figures]]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return round(time.perf_counter() - start, 3)


def beside_floor(seconds: float, floor: float) -> Figures:
    return {"s": seconds, "floor_s": floor, "times_floor": round(seconds / floor, 1)}


def create_directly(kafka: Kafka, names: Sequence[str]) -> None:
    """The floor: one CreateTopics request, then one DescribeConfigs for what it made."""
    for done in kafka.admin.create_topics([NewTopic(name, 1, 1) for name in names], request_timeout=120).values():
        done.result(120)

    def described() -> bool:
        replies = kafka.admin.describe_configs([ConfigResource("topic", name) for name in names], request_timeout=120)
        return not any(reply.exception(120) for reply in replies.values())

    eventually(described, seconds=120)


def floor_names(ns: str, count: int) -> list[str]:
    return [f"{ns}.floor.{i}" for i in range(count)]


def classifiers(ns: str, count: int) -> list[dict[str, str]]:
    return [{"name": f"n{i}", "namespace": ns} for i in range(count)]


def documents(kind: str, ns: str, count: int) -> str:
    return yaml.dump_all(
        {"apiVersion": "nc.maas.kafka/v1", "kind": kind, "spec": {"classifier": classifier, "numPartitions": 1}}
        for classifier in classifiers(ns, count)
    )


def lookups(maas: Maas, kafka: Kafka, ns: str) -> Results:
    agent = maas.account(ns)
    known = classifiers(ns, ENTITIES)
    for route in "kafka/topic", "rabbit/vhost":
        for classifier in known:
            agent.post(route, {"classifier": classifier}, expect=201)
    bare = [json.dumps(classifier) for classifier in known]
    wrapped = [json.dumps({"classifier": classifier}) for classifier in known]
    with nginx_answering(agent.post("kafka/topic/get-by-classifier", known[0], expect=200).text) as url:
        targets = {
            FLOOR: (Caller(url, agent.auth, ns), "/", bare),
            "topic get-by-classifier": (agent, "/api/v2/kafka/topic/get-by-classifier", bare),
            "topic get-or-create, existing": (agent, "/api/v2/kafka/topic", wrapped),
            "vhost get-or-create, existing": (agent, "/api/v2/rabbit/vhost", wrapped),
        }
        # Each round takes them in turn, so that a slow spell of the machine falls on all alike.
        rounds = [{name: load(*target) for name, target in targets.items()} for _ in range(ROUNDS)]
    medians = {name: over_rounds([each[name] for each in rounds]) for name in targets}
    for name, median in medians.items():
        figures: Figures = {**median._asdict(), "rounds_per_s": [round(each[name].per_s) for each in rounds]}
        if name != FLOOR:
            figures["share_of_floor"] = round(median.per_s / medians[FLOOR].per_s, 4)
        yield name, figures


def creates(maas: Maas, kafka: Kafka, ns: str) -> Results:
    agent = maas.account(ns)
    names, wanted = floor_names(ns, 200), classifiers(ns, 200)

    def create_in_batches() -> None:
        for at in range(0, len(names), 16):
            create_directly(kafka, names[at : at + 16])

    def create_in_parallel() -> None:
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda each: agent.post("kafka/topic", {"classifier": each}, expect=201), wanted))

    floor = timed(create_in_batches)
    yield "200 new topics, 16 callers", beside_floor(timed(create_in_parallel), floor)


def config(maas: Maas, kafka: Kafka, ns: str) -> Results:
    agent = maas.account(ns)
    floor = timed(lambda: create_directly(kafka, floor_names(ns, 200)))
    body = documents("topic", ns, 200)

    def apply() -> None:
        agent.post("/api/v1/config", body, expect=200, timeout=600)

    yield "config of 200 new topics", beside_floor(timed(apply), floor)
    yield "the same config again", {"s": statistics.median(timed(apply) for _ in range(ROUNDS))}


def tenants(maas: Maas, kafka: Kafka, ns: str) -> Results:
    agent = maas.account(ns)
    agent.post("/api/v1/config", documents("tenant-topic", ns, 10), expect=200)
    floor = timed(lambda: create_directly(kafka, floor_names(ns, 1000)))
    kafka.sweep(f"{ns}.floor.")
    time.sleep(10)
    new = [{"externalId": f"t{i}"} for i in range(100)]
    seconds = timed(lambda: agent.post("synchronize-tenants", new, expect=200, timeout=900))
    assert len(kafka.topics(f"maas.{ns}.")) == 1000
    yield "1,000 tenant topics", beside_floor(seconds, floor)
    search = timed(lambda: agent.post("kafka/topic/search", {"namespace": ns}, expect=200, timeout=600))
    yield "search returning 1,000", {"s": search}


SCENARIOS = {scenario.__name__: scenario for scenario in (lookups, creates, config, tenants)}
