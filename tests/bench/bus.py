"""The bus beside pgbench on one database: publishes, then receives, with few messages stored and with millions."""

import json
import math
import os
import re
import secrets
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from harness.bus import MASTER, Bus
from harness.services import Postgres

from .common import Figures, Results, mib, timed
from .load import PROGRAMS

SECONDS = int(os.environ.get("BUS_SECONDS") or 3)
ROUNDS = int(os.environ.get("BUS_ROUNDS") or 7)
STORED = int(os.environ.get("BUS_STORED") or 5_000_000)
CONNECTIONS, READERS = 32, 8
FILLERS, FILL_BATCH = 2, 1000
MESSAGE = secrets.token_hex(100)
CHANNEL, SUBSCRIPTION = "bench", "reader"
READER = f"{CHANNEL}/subscriptions/{SUBSCRIPTION}"
# For the time in which wrk must have ended itself.
AT_MOST_SECONDS = 1800


class Round(NamedTuple):
    inserts_per_s: float
    publishes_per_s: float
    reads_per_s: float
    p99_ms: float
    per_commit: float


class Bench:
    def __init__(self, postgres: Postgres, bus: Bus) -> None:
        self.postgres, self.bus = postgres, bus
        secret = secrets.token_hex(16)
        # Naming the channel lets the checks use the primary key.
        self.messages = f"maas_bus.messages where channel_id = {bus.master.put(CHANNEL)['id']}"
        bus.master.put(f"{CHANNEL}/keys/bench", secret=secret)
        self.key = bus.key("bench", secret)
        self.sql("create table baseline (id bigserial primary key, message text not null)")

    def sql(self, statement: str) -> Any:
        """The first value of the reply, if it has one."""
        with self.postgres.connect(self.bus.database) as connection:
            reply = connection.execute(statement)
            return reply.fetchone()[0] if reply.description else None

    def check_durability(self) -> None:
        for setting in "fsync", "synchronous_commit":
            assert self.sql(f"show {setting}") == "on", f"turn {setting} on in the tests' PostgreSQL"
        assert self.sql("select count(*) from pg_class where relpersistence = 'u'") == 0, "a table is unlogged"

    def wrk(self, script: str, path: str, connections: int, seconds: int, *arguments: object) -> list[float]:
        options = "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s"
        headers = "-H", f"Authorization: {self.key.authorization}", "-H", "Content-Type: application/json"
        url, lua = f"{self.bus.url}/v1/channels/{path}", Path(__file__).with_name(script)
        command = PROGRAMS["wrk"], *options, *headers, "-s", lua, url, "--", *arguments
        output = subprocess.check_output([str(word) for word in command], text=True)
        assert "RESULT" in output, f"wrk did not finish:\n{output}"
        return [float(word) for word in output.partition("RESULT")[2].split()]

    def post(self, route: str, body: object, connections: int, seconds: int, *count: int) -> list[float]:
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump(body, file)
            file.flush()
            return self.wrk("bus_publish.lua", f"{CHANNEL}/{route}", connections, seconds, file.name, *count)

    def insert(self) -> float:
        # PostgreSQL's own, which need not be on the PATH.
        pgbench = Path(Path(f"/proc/{self.postgres.pid}/cmdline").read_text().split("\0")[0]).with_name("pgbench")
        options = "--no-vacuum", "--protocol=prepared", f"--client={CONNECTIONS}", f"--time={SECONDS}", "--file=-"
        command = [str(pgbench), *options, self.bus.settings["DATABASE_URL"]]
        output = subprocess.check_output(
            command, input=f"insert into baseline (message) values ('{MESSAGE}')", text=True
        )
        [rate] = re.findall(r"tps = ([\d.]+) \((?:without|excluding)", output)
        return float(rate)

    def newest(self) -> int:
        """The id of the last message, once the publishes that wrk abandoned are in."""
        before, now = -1, self.bus.metric("published_total")
        while before != now:
            time.sleep(0.2)
            before, now = now, self.bus.metric("published_total")
        return int(self.sql(f"select coalesce(max(id), 0) from {self.messages}"))

    def stored(self, after: int = 0) -> int:
        return int(self.sql(f"select count(*) from {self.messages} and id > {after}"))

    def round(self) -> Round:
        inserts = self.insert()

        start, commits = self.newest(), self.bus.metric("commits_total") or 0
        acknowledged, seconds, p99, failures = self.post("messages", {"message": MESSAGE}, CONNECTIONS, SECONDS)
        end, added = self.newest(), self.stored(start)
        assert not failures and 0 < acknowledged <= added <= acknowledged + CONNECTIONS, (failures, acknowledged, added)
        per_commit = added / (self.bus.metric("commits_total") - commits)

        began = time.perf_counter()
        [completed] = self.wrk("bus_read.lua", READER, READERS, AT_MOST_SECONDS, added)
        reads = completed / (time.perf_counter() - began)
        assert (completed, self.key.get(READER)["last_message_id"]) == (added, end)
        assert self.sql("select count(*) from maas_bus.readings") == 0
        return Round(inserts, acknowledged / seconds, reads, p99, per_commit)

    def rounds(self) -> list[Round]:
        self.key.put(f"{READER}/reset", last_message_id=self.newest() or None)
        for statement in "truncate baseline", "vacuum analyze", "checkpoint":
            self.sql(statement)
        self.round()  # to warm up
        return [self.round() for _ in range(ROUNDS)]

    def fill(self) -> None:
        if (batches := math.ceil((STORED - self.stored()) / FILL_BATCH)) > 0:
            body = {"messages": [{"message": MESSAGE}] * FILL_BATCH}
            self.post("messages/batch", body, FILLERS, AT_MOST_SECONDS, batches)


def medians(rounds: list[Round]) -> Round:
    return Round(*map(statistics.median, zip(*rounds)))


def report(when: str, rounds: list[Round], earlier: Round | None = None) -> Results:
    median = medians(rounds)

    def rate(field: str) -> Figures:
        value = getattr(median, field)
        kept = {"of_empty": round(value / getattr(earlier, field), 3)} if earlier else {}
        return {"per_s": round(value), **kept, "rounds_per_s": [round(getattr(each, field)) for each in rounds]}

    yield f"pgbench, {when}", rate("inserts_per_s")
    details = {"p99_ms": round(median.p99_ms, 2), "per_commit": round(median.per_commit, 1)}
    share = round(median.publishes_per_s / median.inserts_per_s, 3)
    yield f"publishes, {when}", {"of_pgbench": share, **details, **rate("publishes_per_s")}
    share = round(median.reads_per_s / median.publishes_per_s, 3)
    yield f"receive and complete, {when}", {"of_publishes": share, **rate("reads_per_s")}


def bus() -> Results:
    postgres = Postgres()
    with Bus(postgres, LOG_LEVEL=os.environ.get("LOG_LEVEL", "info"), **MASTER) as process:
        bench = Bench(postgres, process)
        bench.check_durability()
        empty = bench.rounds()
        yield from report("from empty", empty)
        yield "the bus's memory, before the fill", {"peak_mib": mib(process, "VmHWM")}

        seconds, stored = timed(bench.fill), bench.stored()
        assert stored >= STORED
        size = bench.sql("select pg_total_relation_size('maas_bus.messages')")
        yield "fill", {"s": seconds, "stored": stored, "bytes_a_message": round(size / stored)}
        yield from report(f"with {STORED:,} stored", bench.rounds(), medians(empty))
        yield "the bus's memory", {"mib": mib(process), "peak_mib": mib(process, "VmHWM")}
