"""What a sweep deletes."""

import time

from bus.steps import dead, sweep, until_dead
from harness import eventually


def test_nothing_goes_without_expire_messages(api, channel):
    api.put(channel, force_message_expiration_time=1)
    api.put(f"{channel}/subscriptions/s")
    api.publish(channel, "a")
    api.receive(f"{channel}/subscriptions/s", autocomplete=True)
    time.sleep(1.1)

    sweep(api)

    assert api.stored(channel) == ["a"]


def test_a_message_goes_when_every_cursor_has_passed_it_and_no_reading_is_left(api, channel, new_reader):
    api.put(channel, expire_messages=True, force_message_expiration_time=0)
    fast, slow = new_reader(), new_reader()
    ids = api.publish(channel, "finished", "unfinished", "finished too", "unread")
    api.receive(fast, autocomplete=True)
    api.receive(slow, max_messages=3)
    api.put(f"{slow}/messages/complete", ids=[ids[0], ids[2]])

    sweep(api)
    assert api.stored(channel) == ["unfinished", "unread"]

    api.put(f"{fast}/reset")
    assert api.pending(fast) == 2
    assert api.receive(fast, autocomplete=True) == ["unfinished", "unread"]
    api.delete(slow)
    sweep(api)
    assert api.stored(channel) == []


def test_a_dead_reading_keeps_its_message(api, channel):
    reader = f"{channel}/subscriptions/s"
    api.put(channel, expire_messages=True, default_max_reads=1, default_read_timeout=1)
    api.put(reader)
    api.publish(channel, "a")
    api.receive(reader)
    until_dead(api, reader, 1)

    sweep(api)
    assert api.stored(channel) == ["a"]

    api.put(f"{reader}/messages/dead/clear")
    sweep(api)
    assert api.stored(channel) == []


def test_forced_expiry_takes_old_messages_with_their_readings_and_references(api, channel):
    reader = f"{channel}/subscriptions/s"
    api.put(channel, expire_messages=True, force_message_expiration_time=2)
    api.put(reader, default_max_reads=1, default_read_timeout=1)
    api.publish(channel, "dead", "unfinished")
    api.post(f"{channel}/messages", message="unread", message_origination_reference="once")
    api.receive(reader, max_messages=1)
    api.put(reader, default_max_reads=0, default_read_timeout=60)
    api.receive(reader, max_messages=1)
    time.sleep(2.1)
    api.publish(channel, "young")

    sweep(api)

    api.post(f"{channel}/messages", message="again", message_origination_reference="once")
    assert api.stored(channel) == ["young", "again"]
    assert dead(api, reader) == []
    assert api.get(f"{channel}/status")["subscriptions"] == [{"name": "s", "lag": 2, "unfinished": 0, "dead": 0}]


def test_one_sweep_clears_a_long_backlog_and_ids_are_not_used_again(api, channel):
    api.put(channel, expire_messages=True)
    for _ in range(12):
        ids = api.publish(channel, *["m"] * 1000)
    api.put(f"{channel}/subscriptions/s")

    sweep(api)

    assert api.stored(channel) == []
    assert int(api.publish(channel, "new")[0]) > int(ids[-1])
    assert api.receive(f"{channel}/subscriptions/s") == ["new"]


def test_a_timer_sweeps_too(new_bus):
    bus = new_bus(SWEEP_INTERVAL="1s")
    bus.client.put("c", expire_messages=True)
    bus.client.publish("c", "a", "b")
    bus.client.put("c/subscriptions/s")

    eventually(lambda: bus.client.stored("c") == [])

    eventually(lambda: bus.metric("expired_total") == 2)
