"""A scan of a Kafka of its own, beside the two tools of Kafka that describe the same."""

import json
import os
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import NewTopic
from harness import eventually
from harness.connect import own_kafka
from harness.server import Maas
from harness.services import Kafka

from .common import Figures, Results
from .topics import ROUNDS, SETTLE_SECONDS

TOPICS = int(os.environ.get("TOPOLOGY_TOPICS") or 2000)
TOPICS_PER_GROUP = 10
TOOLS = ["TopicCommand", "--describe"], ["consumer.group.ConsumerGroupCommand", "--describe", "--all-groups"]


def grow(kafka: Kafka, start: int, end: int) -> None:
    """Each group has an offset in ten topics of its own."""
    names = [f"topic-{number}" for number in range(start, end)]
    for created in kafka.admin.create_topics([NewTopic(name, 1, 1) for name in names], request_timeout=600).values():
        created.result(600)
    eventually(lambda: len(kafka.topics("topic-")) == end, seconds=600)
    for first in range(0, len(names), TOPICS_PER_GROUP):
        offsets = [TopicPartition(name, 0, 0) for name in names[first : first + TOPICS_PER_GROUP]]
        with closing(Consumer({"bootstrap.servers": kafka.address, "group.id": f"group-{start + first}"})) as member:
            member.commit(offsets=offsets, asynchronous=False)
    time.sleep(SETTLE_SECONDS)


def run(command: list[str]) -> tuple[float, str]:
    start = time.perf_counter()
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - start, output


def peak_mib(command: list[str]) -> float:
    """Read while it waits to write more than a pipe holds. The kernel's figure for a child would count Python too."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=4096) as child:
        assert child.stdout and os.read(child.stdout.fileno(), 1)
        status = Path(f"/proc/{child.pid}/status").read_text()
        child.stdout.read()
    return round(int(status.partition("VmHWM:")[2].split()[0]) / 1024, 1)


def tool_commands(kafka: Kafka) -> list[list[str]]:
    """With the broker's own Java and jars."""
    broker = Path(f"/proc/{kafka.pid}/cmdline").read_text().split("\0")
    java = broker[: broker.index("kafka.Kafka")]
    return [
        [*java, f"org.apache.kafka.tools.{name}", *rest, "--bootstrap-server", kafka.address] for name, *rest in TOOLS
    ]


def measure(kafka: Kafka, topics: int) -> tuple[float, Figures]:
    scan = [os.environ["MAAS_CLI"], "topology", "scan", "kafka", "--bootstrap", kafka.address]
    rounds = []
    for _ in range(ROUNDS):
        seconds, output = run(scan)
        counts = [len(json.loads(output)[key]) for key in ("channels", "clientToChannelRelationships", "clients")]
        assert counts == [topics, topics, topics // TOPICS_PER_GROUP]
        tools = [run(command) for command in tool_commands(kafka)]
        assert all(f"topic-{topics - 1}" in output for _, output in tools)
        rounds.append((round(seconds, 4), round(sum(seconds for seconds, _ in tools), 4)))
    ours, theirs = map(statistics.median, zip(*rounds))
    figures = {"s": ours, "kafka_tools_s": theirs, "ratio": round(ours / theirs, 3), "peak_mib": peak_mib(scan)}
    return ours, {**figures, "rounds_s": rounds}


def topology(_maas: Maas, _shared: Kafka, _ns: str) -> Results:
    with own_kafka() as kafka:
        grow(kafka, 0, TOPICS // 10)
        tenth, figures = measure(kafka, TOPICS // 10)
        yield f"scan of {TOPICS // 10:,} topics and {TOPICS // 10 // TOPICS_PER_GROUP} groups", figures
        grow(kafka, TOPICS // 10, TOPICS)
        whole, figures = measure(kafka, TOPICS)
        name = f"scan of {TOPICS:,} topics and {TOPICS // TOPICS_PER_GROUP} groups"
        yield name, {**figures, "times_a_tenth": round(whole / tenth, 1)}
