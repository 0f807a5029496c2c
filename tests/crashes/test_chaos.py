"""A short chaos run, and proof that its audit notices what it is there to notice."""

import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest
from chaos.audit import audit
from chaos.calls import calls
from chaos.model import Cell, Model
from chaos.site import new_site
from chaos.storm import Storm


@pytest.mark.timeout(300)
def test_a_short_run_finds_no_fault(postgres, kafka, rabbit):
    command = [sys.executable, "-m", "chaos", "--seed", "1", "--kills", "10"]

    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)

    assert run.returncode == 0, run.stdout + run.stderr
    assert {"seed: 1", "faults: 0"} <= set(run.stdout.splitlines())


def test_the_audit_finds_a_lost_write_a_ghost_and_an_orphan(postgres, kafka, rabbit):
    with new_site() as site:
        storm = Storm(site, seed=1)
        for call, replica in islice(calls(1, site.prefix), 15):
            assert storm.make(call, replica)
        assert audit(site, storm.model) == []
        lost, ghost, *_ = kafka.topics(f"maas.{site.prefix}")
        orphan = f"maas.{site.prefix}.orphan"

        site.caller(0, lost.split(".")[1]).delete("kafka/topic", {"topic": lost}, expect=200)
        kafka.delete(ghost)
        rabbit.call("PUT", "users", orphan, json={"password": "none", "tags": ""}).raise_for_status()

        faults = "\n".join(audit(site, storm.model))
    for replica in site.replicas:
        replica.log.unlink()
    assert "topic {} {} is None in the registry".format(*lost.split(".", 2)[1:]) in faults
    assert f"only the registry has ('partitions', '{ghost}'" in faults
    assert f"only a broker has ('users', '{orphan}')" in faults


@pytest.mark.parametrize(
    "writes, allowed",
    [
        pytest.param([("a", 1, 2, False)], {None, "a"}, id="unanswered"),
        pytest.param([("a", 1, 2, True), ("b", 3, 4, False)], {"a", "b"}, id="unanswered after acknowledged"),
        pytest.param([("a", 1, 2, False), ("b", 3, 4, True)], {"b"}, id="acknowledged after unanswered"),
        pytest.param([("a", 1, 4, True), ("b", 2, 3, True)], {"a", "b"}, id="overlapping"),
        pytest.param([("a", 1, 2, True), (None, 3, 4, True)], {None}, id="deleted"),
    ],
)
def test_what_the_model_allows(writes, allowed):
    model, cell = Model(), Cell("topic", "shop", "orders")
    for value, *call in writes:
        model.note({cell: value}, *call)

    assert model.allowed(cell) == allowed
