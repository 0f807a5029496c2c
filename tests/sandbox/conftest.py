import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from harness.services import BASE_PORT


@pytest.fixture(scope="session")
def own_variables(tmp_path_factory):
    """The user's variables, without those that choose a server, and with a context file of the tests' own."""
    connection = {"URL", "CONTEXT", "NAMESPACE", "USERNAME", "PASSWORD", "TOKEN", "CA_FILE"}
    unset = {f"MAAS_{name}": "" for name in connection}
    return {**os.environ, **unset, "XDG_CONFIG_HOME": str(tmp_path_factory.mktemp("config"))}


@pytest.fixture(scope="session")
def cli(own_variables):
    """cli(*arguments): runs `maas sandbox`. Reading its output to the end shows that no service holds the pipes."""

    def run(*arguments, expect=0, program=os.environ["MAAS_CLI"], **variables):
        command = [program, "sandbox", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env={**own_variables, **variables})
        assert done.returncode == expect, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def first_port():
    """Beyond those of the shared services."""
    return BASE_PORT + 300


@pytest.fixture(scope="module")
def home():
    """Unlike pytest's own folders, it can be entered by the user that runs PostgreSQL in place of root."""
    folder = Path(tempfile.mkdtemp(prefix="maas-sandbox-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def occupy():
    """occupy(*ports): another program listens on them until the test ends."""
    listeners = []
    yield lambda *ports: listeners.extend(socket.create_server(("127.0.0.1", port)) for port in ports)
    for listener in listeners:
        listener.close()


@pytest.fixture(scope="session")
def processes_in():
    """processes_in(folder): the ids of those that work in it, as every process of a service does."""

    def find(folder):
        found = set()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "cwd").readlink().is_relative_to(folder):
                    found.add(int(process.name))
        return found

    return find
