"""Importing a large Qubership MaaS database, beside one of a tenth of its size."""

import statistics
from contextlib import ExitStack

from harness.qubership import Qubership, qubership
from harness.server import Maas
from harness.services import Kafka, Postgres

from .common import Results, timed

FEW, MANY = 10_000, 100_000
ROUNDS = 3


def import_once(postgres: Postgres, source: Qubership, topics: int) -> float:
    with postgres.scratch_database() as target:

        def run() -> None:
            done = source.import_into(target)
            assert done.returncode == 0, done.stderr

        # So that no import pays for writing out the one before.
        postgres.execute("checkpoint")
        seconds = timed(run)
        with postgres.connect(target) as connection:
            [imported] = connection.execute("select count(*) from records where kind = 'topic'").fetchone()
        assert imported >= topics, imported
        return seconds


def importing(maas: Maas, kafka: Kafka, ns: str) -> Results:
    postgres = Postgres()
    with ExitStack() as stack:
        sources = {count: stack.enter_context(qubership(postgres)) for count in (MANY, FEW)}
        for count, source in sources.items():
            source.add_topics(count)
            source.execute("vacuum analyze")
        rounds = [[import_once(postgres, source, count) for count, source in sources.items()] for _ in range(ROUNDS)]
    many, few = map(statistics.median, zip(*rounds))
    figures = {"s": many, f"with_{FEW}_s": few, "ratio": round(many / few, 1), "rounds_s": rounds}
    yield f"import of {MANY:,} topics", figures
