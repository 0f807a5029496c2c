"""Past the limits of open watches and of waiting passwords, the refusal is quick and others carry on."""

import base64
import http.client
import json
import select
import time
from collections import Counter
from contextlib import ExitStack, closing

import pytest
from harness import eventually, unique
from harness.faults import cap_memory, figure, peak_memory
from harness.kafka_api import ask, find
from harness.platform_api import classifier
from harness.server import Caller

WATCH = "/api/v2/kafka/topic/watch-create"
# A watch counts once, and once more for each full KiB. So 100 of these fill a namespace's 10,000.
HEAVY_BYTES, HEAVY_WATCHES = 99 * 1024, 100
WAITING_PASSWORDS = 64
QUICK = 5


@pytest.fixture
def server(new_server):
    server = new_server()
    cap_memory(server)
    return server


@pytest.fixture
def connections():
    with ExitStack() as stack:
        yield stack


def send(connections, caller, method, path, body=None):
    """Returns the connection, its reply unread."""
    connection = connections.enter_context(closing(http.client.HTTPConnection(caller.url[7:], timeout=120)))
    basic = base64.b64encode(":".join(caller.auth).encode()).decode()
    connection.request(method, path, body, {"Authorization": f"Basic {basic}", "X-Origin-Namespace": caller.namespace})
    return connection


def answered(connections):
    poll = select.poll()
    for connection in connections:
        poll.register(connection.sock, select.POLLIN)
    return len(poll.poll(0))


def statuses(connections):
    return Counter(connection.getresponse().status for connection in connections)


def heavy_watch(caller):
    return json.dumps([classifier(caller.namespace)]).ljust(HEAVY_BYTES)


def fill(connections, caller):
    """Opens one watch too many, since only a refusal shows that the others have all arrived."""
    watches = [send(connections, caller, "POST", WATCH, heavy_watch(caller)) for _ in range(HEAVY_WATCHES + 1)]
    eventually(lambda: answered(watches), 60)
    return watches


def brief_watch(caller):
    return caller.post(f"{WATCH}?timeout=1ms", [classifier(caller.namespace, "absent")], timeout=QUICK)


def test_watches_past_a_namespaces_share_are_refused(server, connections, ns):
    agent, neighbour = server.account(ns), server.account(f"{ns}-b")
    assert brief_watch(agent).ok and brief_watch(neighbour).ok
    watches = fill(connections, agent)
    before = peak_memory(server)

    assert "10000" in brief_watch(agent).text
    for _ in range(500):
        agent.post(WATCH, heavy_watch(agent), expect=429, timeout=QUICK)

    figure("peak MiB before and after 500 refused watches", (before, peak_memory(server)))
    assert peak_memory(server) - before < 16
    assert brief_watch(neighbour).json() == []
    ask(agent)
    assert statuses(watches) == {200: HEAVY_WATCHES, 429: 1}
    assert brief_watch(agent).json() == []


def test_watches_past_the_replicas_limit_are_refused_until_callers_hang_up(server, connections, ns):
    first, second, third = (server.account(f"{ns}-{letter}") for letter in "abc")
    ask(third)
    leaving = fill(connections, first)
    fill(connections, second)

    assert brief_watch(third).status_code == 429
    assert find(third)
    server.anonymous.get("/ready", expect=200)

    for watch in leaving:
        watch.close()
    eventually(lambda: brief_watch(third).ok)
    assert brief_watch(first).ok and brief_watch(second).status_code == 429


@pytest.mark.parametrize("is_known", [True, False], ids=["an account", "no account"])
def test_passwords_past_the_queue_are_refused(server, connections, ns, is_known):
    agent, newcomer = server.account(ns), server.account(ns)
    ask(agent)
    before = peak_memory(server)
    username = agent.auth[0] if is_known else "nobody"

    def guess():
        return send(connections, Caller(server.url, (username, unique("wrong")), ns), "GET", "/api/v2/tenants")

    began = time.monotonic()
    guesses = [guess() for _ in range(5 * WAITING_PASSWORDS)]
    eventually(lambda: answered(guesses) >= 3 * WAITING_PASSWORDS, QUICK)
    assert find(agent) and find(newcomer)
    found = statuses(guesses)

    figure("statuses, seconds, peak MiB", (found, round(time.monotonic() - began, 1), before, peak_memory(server)))
    assert found.keys() == {403, 429} and found[403] >= WAITING_PASSWORDS
    # Two hashes of 19 MiB run at once, where one did before.
    assert peak_memory(server) - before < 64
    assert guess().getresponse().status == 403


def test_many_callers_with_one_password_count_once(server, connections, ns):
    agent = server.account(ns)
    stale = Caller(server.url, (agent.auth[0], "stale"), ns)

    calls = [send(connections, each, "GET", "/api/v2/tenants") for each in (stale, agent) * 2 * WAITING_PASSWORDS]

    assert statuses(calls) == {200: 2 * WAITING_PASSWORDS, 403: 2 * WAITING_PASSWORDS}
