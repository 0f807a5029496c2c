"""Runs the scenarios against one server, and prints each figure as a line of JSON."""

import argparse
import json
import os
import time
from collections.abc import Sequence
from pathlib import Path

from harness import unique
from harness.server import Maas
from harness.services import Kafka, Postgres, Rabbit

from .load import PROGRAMS
from .scenarios import SCENARIOS, Figures

REST_SECONDS = 10


def show(name: str, figures: Figures) -> None:
    print(json.dumps({"name": name, **figures}), flush=True)


def memory(maas: Maas, field: str) -> Figures:
    assert maas.child
    status = Path(f"/proc/{maas.child.pid}/status").read_text()
    kib = int(status.partition(f"{field}:")[2].split()[0])
    return {"mib": round(kib / 1024, 1)}


def measure(maas: Maas, kafka: Kafka, rabbit: Rabbit, scenarios: Sequence[str]) -> None:
    maas.start().create_manager()
    maas.register(kafka, "k1")
    maas.register(rabbit, "r1")
    time.sleep(int(os.environ.get("BENCH_WARMUP", "0")))
    for scenario in scenarios:
        ns = unique("bench")
        try:
            for name, figures in SCENARIOS[scenario](maas, kafka, ns):
                show(name, figures)
            time.sleep(REST_SECONDS)
            show(f"RssAnon, {REST_SECONDS} s after {scenario}", memory(maas, "RssAnon"))
        finally:
            kafka.sweep(ns)
            rabbit.sweep(ns)
    show("peak memory", memory(maas, "VmHWM"))


def main() -> None:
    parser = argparse.ArgumentParser("cargo xtask bench")
    parser.add_argument("scenarios", nargs="*", help=f"any of {', '.join(SCENARIOS)}; all by default")
    parser.add_argument("--check", action="store_true", help="only see that the benchmark can run")
    arguments = parser.parse_args()
    scenarios = arguments.scenarios or list(SCENARIOS)
    if unknown := [name for name in scenarios if name not in SCENARIOS]:
        parser.error(f"there is no scenario {unknown[0]}: choose from {', '.join(SCENARIOS)}")
    if "lookups" in scenarios and (missing := [name for name, path in PROGRAMS.items() if not path]):
        parser.error(
            f"lookups needs {' and '.join(missing)}. On Debian or Ubuntu: sudo apt-get install wrk nginx-light"
        )
    if arguments.check:
        return

    postgres, kafka, rabbit = Postgres(), Kafka(), Rabbit()
    with postgres.scratch_database() as database:
        maas = Maas(postgres, database, LOG_LEVEL=os.environ.get("LOG_LEVEL", "info"))
        try:
            measure(maas, kafka, rabbit, scenarios)
        finally:
            maas.kill()
            maas.log.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
