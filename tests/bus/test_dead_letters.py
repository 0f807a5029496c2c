"""A message that has used up its deliveries is set aside, for that cursor alone."""

import time

from bus.steps import dead, until_dead, until_pending


def test_a_message_is_dead_once_its_last_delivery_expires_and_a_redrive_starts_over(api, channel, new_reader):
    reader, other = new_reader(default_max_reads=2, default_read_timeout=1), new_reader()
    [id] = api.publish(channel, "a")
    assert api.receive(reader) == api.receive(reader, wait=10) == ["a"]

    [reading] = until_dead(api, reader, 1)

    expected = {"message_id": int(id), "message_cursor_id": int(api.get(reader)["id"]), "read_count": 2, "max_reads": 2}
    assert reading.items() >= expected.items() and reading["died"] is True
    assert (api.pending(reader), api.receive(reader)) == (0, [])
    assert (dead(api, other), api.receive(other)) == ([], ["a"])

    api.call("PUT", f"{reader}/messages/dead/redrive", expect=204)

    assert (dead(api, reader), api.receive(reader)) == ([], ["a"])
    until_pending(api, reader, 1)  # with its old count it would be dead again


def test_a_last_delivery_in_progress_is_not_dead_yet(api, channel):
    reader = f"{channel}/subscriptions/s"
    api.put(reader, default_max_reads=1)
    api.publish(channel, "a")
    api.receive(reader)

    assert dead(api, reader) == []
    for action in "redrive", "clear":
        api.put(f"{reader}/messages/dead/{action}")
        assert api.receive(reader) == []
        assert api.get(f"{channel}/status")["subscriptions"] == [{"name": "s", "lag": 0, "unfinished": 1, "dead": 0}]


def test_a_released_message_is_due_at_once_and_has_used_no_read(api, channel, new_reader):
    reader, other = new_reader(default_max_reads=1), new_reader()
    ids = api.publish(channel, "a", "b", "c")
    assert api.receive(reader) == api.receive(other) == ["a", "b", "c"]
    api.publish(channel, "d")
    reference = api.get(f"{channel}/messages/{ids[2]}")["message_reference"]

    for _ in range(2):
        api.call("PUT", f"{reader}/messages/release", {"ids": [reference, ids[1], "0"]}, expect=204)

    assert (api.receive(reader), api.receive(other)) == (["b", "c", "d"], ["d"])

    api.put(reader, default_max_reads=2, default_read_timeout=1)
    api.put(f"{reader}/messages/release", ids=ids[:1])
    assert api.receive(reader) == api.receive(reader, wait=10) == ["a"]
    until_dead(api, reader, 1)

    api.put(f"{reader}/messages/release", ids=ids[:1])
    assert (len(dead(api, reader)), api.receive(reader)) == (1, [])


def test_a_late_release_leaves_the_next_readers_delivery_alone(api, channel, new_reader):
    reader = new_reader(default_read_timeout=2)
    ids = api.publish(channel, "a")
    api.receive(reader)
    received = time.monotonic()
    api.put(reader, default_read_timeout=3600)
    assert api.receive(reader, wait=10) == ["a"]

    api.put(f"{reader}/messages/release", ids=ids, held_for=time.monotonic() - received)

    assert api.receive(reader) == []


def test_dead_readings_are_paged_completed_and_cleared(api, channel, new_reader):
    def listed(**query):
        return [str(reading["message_id"]) for reading in dead(api, reader, **query)]

    other, reader = (new_reader(default_max_reads=1, default_read_timeout=1) for _ in range(2))
    ids = api.publish(channel, *["m"] * 103)
    api.receive(other, max_messages=1)
    api.receive(reader, max_messages=103)
    until_dead(api, reader, 100)

    assert listed() == ids[:100]
    assert listed(last_message_id=ids[100], max_messages=2) == ids[100:102]

    api.put(f"{reader}/messages/{ids[0]}/complete")
    assert listed(max_messages=1) == ids[1:2]

    api.call("PUT", f"{reader}/messages/dead/clear", expect=204)
    api.put(f"{reader}/messages/dead/redrive")
    assert (listed(), api.receive(reader)) == ([], [])
    assert (len(dead(api, other)), len(api.stored(channel))) == (1, 103)


def test_autocomplete_ends_a_retry_too(api, channel):
    reader = f"{channel}/subscriptions/s"
    api.put(reader, default_read_timeout=1)
    api.publish(channel, "a")
    api.receive(reader)

    assert api.receive(reader, autocomplete=True, wait=10) == ["a"]

    assert api.get(f"{channel}/status")["subscriptions"] == [{"name": "s", "lag": 0, "unfinished": 0, "dead": 0}]
