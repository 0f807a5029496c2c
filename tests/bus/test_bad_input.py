"""Limits and malformed requests: a plain 400 or 413, with nothing stored."""

import socket
import time
from contextlib import ExitStack, suppress
from urllib.parse import quote

import pytest
from bus.steps import exists, refused
from harness import eventually
from harness.faults import together

MIB = 1 << 20
JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}

BAD_PUBLICATIONS = {
    "a message one byte too long": (413, {"message": "x" * (MIB + 1)}),
    "too many bytes in fewer characters": (413, {"message": "é" * (MIB // 2 + 1)}),
    "an object whose text is too long": (413, {"message": {"a": "x" * MIB}}),
    "NUL in the message": (400, {"message": "a\0b"}),
    "no message": (400, {"message": None}),
    "65 entries of metadata": (400, {"metadata": {str(n): "v" for n in range(65)}}),
    "over 16 KiB of metadata": (400, {"metadata": {"k": "v" * 16384}}),
    "NUL in a metadata key": (400, {"metadata": {"k\0": "v"}}),
    "NUL in a metadata value": (400, {"metadata": {"k": "\0"}}),
    "metadata that is a list": (400, {"metadata": ["a"]}),
    "a long reference": (400, {"message_origination_reference": "é" * 128}),
    "a control character in the reference": (400, {"message_origination_reference": "a\nb"}),
    "a reference that is an object": (400, {"message_origination_reference": {"a": "b"}}),
}


@pytest.mark.parametrize("fault", BAD_PUBLICATIONS)
def test_a_bad_message_is_refused_alone_and_with_its_whole_batch(api, channel, fault):
    status, fields = BAD_PUBLICATIONS[fault]
    bad = {"message": "m"} | fields

    refused(api.call("POST", f"{channel}/messages", bad), status)
    refused(api.call("POST", f"{channel}/subscriptions/s/messages", bad), status)
    refused(api.call("POST", f"{channel}/messages/batch", {"messages": [{"message": "good"}, bad]}), status)

    assert not exists(api, channel)


BAD_PARAMETERS = [
    ("PUT", "", "default_max_reads", [-1, 1.5, "many", 2**63, [1], True]),
    ("PUT", "", "default_read_timeout", [0, -1, 0.5, "1e3", 2**63]),
    ("PUT", "", "force_message_expiration_time", [-1, "soon", 2**63]),
    ("PUT", "/subscriptions/s", "default_read_timeout", [0, {}]),
    ("POST", "/cursors", "last_message_id", [-1, "first", 2**63]),
    ("PUT", "/subscriptions/s/reset", "last_message_id", [-1, "first"]),
    ("PUT", "/subscriptions/s/messages/receive", "max_messages", [-1, "all", 1.5]),
    ("PUT", "/subscriptions/s/messages/receive", "wait", [-1, 60.5, "NaN", "inf", "long"]),
    ("PUT", "/subscriptions/s/messages/complete", "ids", [None, {"a": 1}, [[1]], ["1"] * 1001]),
    ("PUT", "/subscriptions/s/messages/release", "ids", [None, ["1"] * 1001]),
    ("GET", "/subscriptions/s/messages/dead", "last_message_id", ["first"]),
    ("GET", "/messages/search", "offset", [-1, "next", 2**63]),
    ("GET", "/messages/search", "publisher_uid", ["a\0"]),
    ("GET", "/messages/search", "metadata", [{"k": "\0"}, "text"]),
    ("POST", "/messages/batch", "messages", [None, [], "text", ["text"], [{"message": "m"}] * 1001]),
    ("PUT", "/keys/app", "secret", [None, "x" * 15]),
    ("POST", "/permissions?permission=writer", "uid", [None, "", "a\0", "x" * 256]),
]


@pytest.mark.parametrize("method, route, name, values", BAD_PARAMETERS, ids=[row[2] for row in BAD_PARAMETERS])
def test_a_bad_parameter_is_named(api, channel, method, route, name, values):
    for value in values:
        assert name in refused(api.call(method, channel + route, {name: value}), 400), value

    assert not exists(api, channel)


def test_a_bad_name_is_refused(api, channel):
    for name in "x" * 256, "é" * 128, "a\0b", "a\nb", "\x7f", ".", "..":
        refused(api.call("POST", "/v1/channels", {"name": name}), 400)
        refused(api.call("POST", f"{channel}/subscriptions", {"name": name}), 400)
    for name in "x" * 256, "a%00b", "a%0Ab", "%FF":
        for path in name, f"{channel}/subscriptions/{name}", f"{channel}/keys/{name}":
            refused(api.call("PUT", path, {"secret": "x" * 16}), 400)
    refused(api.call("PUT", f"{channel}/keys/a:b", {"secret": "x" * 16}), 400)

    assert not exists(api, channel)


def test_a_malformed_body_is_refused(api, channel):
    texts = [b"{", b"[]", b'"text"', b'{"message":"\xff"}', b'{"message":"\\ud800"}', b'{"message":' + b"[" * 100_000]
    forms = [b"message=%FF", b"message=%00", b"message=\xff"]

    for headers, body in [(JSON, text) for text in texts] + [(FORM, form) for form in forms]:
        refused(api.call("POST", f"{channel}/messages", data=body, headers=headers), 400)

    assert not exists(api, channel)


def test_a_bad_publish_does_not_fail_those_committed_with_it(api, channel):
    texts = ["good", "bad\0"] * 16

    replies = together([lambda t=text: api.call("POST", f"{channel}/messages", {"message": t}) for text in texts])

    assert [reply.status_code for reply in replies] == [200, 400] * 16
    assert api.stored(channel) == ["good"] * 16


def test_values_at_the_limits_are_taken(api, channel):
    name = quote(channel.ljust(253, "x") + "é")
    metadata = {f"{n:02}": "v" * 254 for n in range(64)}
    # As JSON, this takes six bytes for one.
    fields = {"message": "\x01" * MIB, "metadata": metadata, "message_origination_reference": "r" * 255}

    id = api.post(f"{name}/messages", **fields)["id"]

    assert api.get(f"{name}/messages/{id}").items() >= fields.items()


def test_the_largest_settings_do_not_overflow(api, channel):
    most = 2**31 - 1
    settings = dict.fromkeys(["default_read_timeout", "default_max_reads", "force_message_expiration_time"], most)
    api.put(channel, expire_messages=True, **settings)
    api.put(f"{channel}/subscriptions/s")
    api.publish(channel, "a")

    assert api.receive(f"{channel}/subscriptions/s", max_messages=most) == ["a"]
    api.get("/maintenance/periodic_maintenance")
    assert api.stored(channel) == ["a"]


def test_a_reply_is_cut_at_about_four_mib_and_loses_nothing(api, channel):
    reader = f"{channel}/subscriptions/s"
    api.put(reader)
    ids = [id for _ in range(2) for id in api.publish(channel, *["x" * MIB] * 4)]

    replies = list(iter(lambda: [found["id"] for found in api.get(f"{reader}/messages")], []))

    assert max(map(len, replies)) <= 5 and sum(replies, []) == ids
    assert 1 <= len(api.stored(channel)) <= 5


def test_a_reply_holds_at_most_ten_thousand_messages(api, channel):
    api.put(f"{channel}/subscriptions/s")
    for _ in range(11):
        api.publish(channel, *[""] * 1000)

    count = len(api.receive(f"{channel}/subscriptions/s", max_messages=20_000))

    assert 1000 < count <= 10_000
    assert api.pending(f"{channel}/subscriptions/s") == 11_000 - count


def test_an_announced_huge_body_is_refused_before_it_is_sent(open_bus, channel):
    head = f"POST /v1/channels/{channel}/messages HTTP/1.1\r\nHost: bus\r\nContent-Type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", open_bus.port), timeout=5) as caller:
        caller.sendall(f"{head}Content-Length: {8 * MIB + 1}\r\n\r\n{{".encode())

        assert caller.recv(4096).startswith(b"HTTP/1.1 413")


def test_the_message_limit_is_a_setting_and_bounds_a_chunked_body_too(new_bus):
    api = new_bus(MAX_MESSAGE_BYTES="10").client
    padded = iter([b'{"message":"m"}', b" " * (2 * MIB + 60)])

    api.publish("c", "x" * 10)

    assert "10" in refused(api.call("POST", "c/messages", {"message": "x" * 11}), 413)
    refused(api.call("POST", "c/messages", data=padded, headers=JSON), 413)
    assert api.stored("c") == ["x" * 10]


def test_stalled_large_bodies_are_bounded_and_do_not_shut_out_small_ones(new_bus):
    bus, limit = new_bus(MAX_MESSAGE_BYTES="10"), 2 * MIB + 60
    head = b"POST /v1/channels/c/messages HTTP/1.1\r\nHost: bus\r\nTransfer-Encoding: chunked\r\n\r\n"

    def publish(padding):
        return bus.client.call("POST", "c/messages", data='{"message":"m"}' + " " * padding, headers=JSON).status_code

    def beside_stalled_bodies():
        with ExitStack() as stalled, suppress(ConnectionError):
            # Eight bodies at the limit are all that a bus holds.
            for _ in range(8):
                caller = stalled.enter_context(socket.create_connection(("127.0.0.1", bus.port)))
                caller.sendall(head + b"%x\r\n" % limit + b" " * limit)
            time.sleep(0.3)
            return publish(MIB // 2) == 503 and publish(1000)

    # Tried again if the bus had not yet read them all.
    assert eventually(beside_stalled_bodies) == 200
    eventually(lambda: publish(MIB // 2) == 200)
