"""A receive with `wait` returns as soon as there is something to return."""

import socket
import statistics
import time

import pytest
from bus.steps import until_dead, until_waiting
from harness.faults import in_background


def test_with_no_message_it_returns_nothing_after_its_time(api, reader):
    began = time.monotonic()

    assert api.get(f"{reader}/messages", wait=0.3) == []

    assert 0.3 <= time.monotonic() - began < 5


def test_with_a_message_it_does_not_wait(api, channel, reader):
    api.publish(channel, "a")

    reply = api.call("PUT", f"{reader}/messages/receive", {"wait": 60}, timeout=5, expect=200)

    assert len(reply.json()) == 1


@pytest.mark.parametrize("publish_only", ["false", "true"])
def test_a_publish_on_another_replica_wakes_it_at_once(open_bus, new_bus, api, channel, publish_only):
    other, reader = new_bus(database=open_bus.database, PUBLISH_ONLY=publish_only), f"{channel}/subscriptions/s"
    api.put(reader)
    delays = []

    for text in "abcdefg":
        waiting = in_background(api.receive, reader, wait=30)
        until_waiting(open_bus, 1)
        other.client.post(f"{channel}/messages", message=text)
        published = time.monotonic()
        assert waiting.result(5) == [text]
        delays.append(time.monotonic() - published)

    assert statistics.median(delays) < 0.2  # too short for polling


def test_waiting_receives_hold_no_connection_and_share_what_comes(new_bus):
    bus = new_bus(DB_POOL_SIZE="2")
    api = bus.client
    api.put("c/subscriptions/s")
    waiting = [in_background(api.receive, "c/subscriptions/s", wait=30, max_messages=1) for _ in range(20)]
    until_waiting(bus, 20)
    texts = [f"{number:02}" for number in range(20)]

    api.publish("c", texts[0])
    until_waiting(bus, 19)
    api.publish("c", *texts[1:])

    assert sorted(each.result(10) for each in waiting) == [[text] for text in texts]


@pytest.mark.parametrize("action", ["reset", "messages/dead/redrive"])
def test_a_reset_or_a_redrive_wakes_it(open_bus, api, channel, action):
    reader = f"{channel}/subscriptions/s"
    api.put(reader, default_max_reads=1, default_read_timeout=1)
    api.publish(channel, "a")
    api.receive(reader)
    until_dead(api, reader, 1)
    waiting = in_background(api.receive, reader, wait=30)
    until_waiting(open_bus, 1)

    api.put(f"{reader}/{action}")

    assert waiting.result(5) == ["a"]


def test_it_gets_what_another_waiter_took_and_did_not_complete(open_bus, api, channel):
    reader = f"{channel}/subscriptions/s"
    api.put(reader, default_read_timeout=1)
    waiting = [in_background(api.receive, reader, wait=30) for _ in range(2)]
    until_waiting(open_bus, 2)

    api.publish(channel, "a")

    assert [each.result(5) for each in waiting] == [["a"], ["a"]]


def test_a_caller_that_has_left_takes_no_message(open_bus, api, channel):
    reader = f"{channel}/subscriptions/s"
    with socket.create_connection(("127.0.0.1", open_bus.port)) as caller:
        caller.sendall(f"GET /v1/channels/{reader}/messages?wait=60 HTTP/1.1\r\nHost: bus\r\n\r\n".encode())
        until_waiting(open_bus, 1)
    until_waiting(open_bus, 0)

    api.publish(channel, "a")

    assert api.receive(reader) == ["a"]
