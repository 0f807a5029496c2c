from contextlib import ExitStack

import pytest
from harness.qubership import qubership


@pytest.fixture
def old(postgres):
    """The sample installation, whose brokers are away."""
    with qubership(postgres) as installation:
        yield installation


@pytest.fixture
def target(postgres):
    """A database without even a table."""
    with postgres.scratch_database() as name:
        yield name


@pytest.fixture
def moved(new_maas, postgres):
    """moved(old, **settings): a server on an import of `old`."""
    with ExitStack() as stack:

        def move(old, **settings):
            database = stack.enter_context(postgres.scratch_database())
            done = old.import_into(database)
            assert done.returncode == 0, done.stdout + done.stderr
            # The sample's audit counters must not age out.
            return new_maas(database=database, EVENT_RETENTION="876000h", **settings)

        yield move
