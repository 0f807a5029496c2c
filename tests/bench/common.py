"""What scenarios share. A scenario yields named figures, and works in namespaces that begin with its own."""

import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness.server import Maas, Process
from harness.services import Kafka, Postgres, Rabbit

Figures = dict[str, object]
Results = Iterator[tuple[str, Figures]]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return round(time.perf_counter() - start, 4)


def beside_floor(seconds: float, floor: float) -> Figures:
    return {"s": seconds, "floor_s": floor, "times_floor": round(seconds / floor, 2)}


def medians_beside_floor(rounds: Sequence[tuple[float, float]]) -> Figures:
    """Each round is our time, then the floor's."""
    ours, floors = zip(*rounds)
    return {**beside_floor(statistics.median(ours), statistics.median(floors)), "rounds_s": rounds}


def mib(process: Process, field: str = "RssAnon") -> float:
    assert process.child
    status = Path(f"/proc/{process.child.pid}/status").read_text()
    return round(int(status.partition(f"{field}:")[2].split()[0]) / 1024, 1)


def classifiers(ns: str, count: int, prefix: str = "n") -> list[dict[str, str]]:
    return [{"name": f"{prefix}{i}", "namespace": ns} for i in range(count)]


@contextmanager
def server(kafka: Kafka, replica_of: Maas | None = None) -> Iterator[Maas]:
    """Unless it is a replica, on a new database, with a manager and the instances `k1` and `r1`."""
    postgres = Postgres()
    with ExitStack() as stack:
        database = replica_of.database if replica_of else stack.enter_context(postgres.scratch_database())
        maas = Maas(postgres, database, LOG_LEVEL=os.environ.get("LOG_LEVEL", "info"))
        stack.callback(maas.log.unlink, missing_ok=True)
        stack.callback(maas.kill)
        maas.start()
        if not replica_of:
            maas.create_manager()
            maas.register(kafka, "k1")
            maas.register(Rabbit(), "r1")
        yield maas
