"""`maas sandbox service`: single services, as tests use them."""

import os
import signal
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from confluent_kafka.admin import AdminClient, NewTopic
from harness import eventually, unique
from harness.faults import together


@pytest.fixture
def service(cli, home):
    """service(kind, port, *options): starts one in `service.dir(port)`, and stops it when the test ends."""
    folder = home / unique("test")

    def up(kind, port, *options, **settings):
        stack.callback(cli, "service", "down", kind, "--dir", up.dir(port))
        return cli("service", "up", kind, "--dir", up.dir(port), "--port", port, *options, **settings)

    up.dir = lambda port: folder / str(port)
    with ExitStack() as stack:
        yield up


def test_callers_at_the_same_instant_share_one_service(service, first_port):
    calls = together([lambda: service("postgres", first_port)] * 4)
    assert sum("starting" in call.stderr for call in calls) == 1
    psycopg.connect(calls[0].stdout.strip()).close()


def test_data_survives_a_crash(service, first_port, processes_in):
    url = service("postgres", first_port).stdout.strip()
    with psycopg.connect(url) as connection:
        connection.execute("create table kept as select 7")
    os.kill(int((service.dir(first_port) / "pid").read_text()), signal.SIGKILL)
    eventually(lambda: not processes_in(service.dir(first_port)))

    service("postgres", first_port)
    with psycopg.connect(url) as connection:
        assert connection.execute("table kept").fetchall() == [(7,)]


def test_stale_pid_file_never_stops_a_stranger(cli, service, first_port):
    service("postgres", first_port)
    cli("service", "down", "postgres", "--dir", service.dir(first_port))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        (service.dir(first_port) / "pid").write_text(str(stranger.pid))
        service("postgres", first_port)
        assert stranger.poll() is None


def test_taken_port_is_named(service, first_port, occupy):
    occupy(first_port + 1)
    assert f"port {first_port + 1}, which another program" in service("rabbit", first_port, expect=1).stderr


def test_without_a_program_or_an_installer_one_message_says_what_to_install(service, first_port, tmp_path):
    refusal = service("kafka", first_port, expect=1, PATH=str(tmp_path), MAAS_CACHE_DIR=str(tmp_path)).stderr
    [line] = refusal.splitlines()
    assert "apt-get install" in line and "micromamba" in line


def test_bad_kafka_property_is_shown(service, first_port):
    assert "num.partitions" in service("kafka", first_port, "--property", "num.partitions=many", expect=1).stderr


def test_three_brokers_form_a_cluster_with_racks(service, first_port):
    address = service("kafka", first_port, "--property", "broker.rack=a").stdout.strip()
    for id, rack in (2, "b"), (3, "c"):
        options = "--join", first_port, "--node-id", id, "--property", f"broker.rack={rack}"
        service("kafka", first_port + 10 * id, *options)

    admin = AdminClient({"bootstrap.servers": address, "log_level": 0})
    eventually(lambda: len(admin.list_topics(timeout=30).brokers) == 3)
    assert {node.id: node.rack for node in admin.describe_cluster().result(30).nodes} == {1: "a", 2: "b", 3: "c"}
    admin.create_topics([NewTopic("everywhere", 1, 3)])["everywhere"].result(30)


def test_zookeeper_serves_many_connections_on_one_loopback_port(service, first_port):
    assert service("zookeeper", first_port).stdout.strip() == f"127.0.0.1:{first_port}"

    with ExitStack() as stack:
        # By default it takes 60 from one address.
        *_, last = (stack.enter_context(socket.create_connection(("127.0.0.1", first_port), 30)) for _ in range(100))
        last.sendall(b"srvr")
        assert "Mode: standalone" in last.makefile().read()

    process = Path("/proc") / (service.dir(first_port) / "pid").read_text().strip()
    own = {os.path.realpath(file).rpartition("[")[2].rstrip("]") for file in (process / "fd").iterdir()}
    rows = [line.split() for table in process.glob("net/tcp*") for line in table.read_text().splitlines()]
    [listening] = [row[1] for row in rows if row[3] == "0A" and row[9] in own]
    assert listening.endswith(f"0100007F:{first_port:04X}")
