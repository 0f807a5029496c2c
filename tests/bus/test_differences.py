"""The eleven defects of broQue that the bus does not have, and the one promise of its that the bus keeps."""

import json
import time
from functools import partial

import pytest
from bus.authenticator import user
from bus.steps import exists, refused, subscriptions, sweep, until_dead, until_pending
from harness import eventually, unique
from harness.bus import MASTER
from harness.faults import in_background, together

# The message "slow" gets its id, and is committed a second later.
SLOW_COMMIT = """
    create function dawdle() returns trigger language plpgsql as 'begin perform pg_sleep(1); return null; end';
    create trigger dawdle after insert on maas_bus.messages
    for each row when (new.body = 'slow') execute function dawdle()"""


@pytest.fixture
def replicas(open_bus, new_bus):
    return [open_bus.client, new_bus(database=open_bus.database).client]


def test_difference_1_a_slow_commit_is_not_overtaken_and_lost(new_bus, postgres):
    first = new_bus()
    other, reader = new_bus(database=first.database).client, "c/subscriptions/s"
    other.put(reader)
    with postgres.connect(first.database) as database:
        database.execute(SLOW_COMMIT)
        slow = in_background(first.client.publish, "c", "slow")
        asleep = "select from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'"
        eventually(lambda: database.execute(asleep).rowcount)

    other.publish("c", "fast")
    seen = other.receive(reader)
    slow.result()

    assert seen + other.receive(reader) == ["slow", "fast"]


def test_difference_2_complete_cursors_and_maintenance_work(api, channel):
    cursor = f"{channel}/cursors/{api.post(f'{channel}/cursors')['id']}"
    [id] = api.publish(channel, "a")

    assert api.put(cursor, default_read_timeout=9)["default_read_timeout"] == 9
    assert api.receive(cursor) == ["a"]
    api.call("PUT", f"{cursor}/messages/{id}/complete", expect=204)
    assert api.put(f"{cursor}/reset")["last_message_id"] is None
    api.call("DELETE", cursor, expect=204)
    refused(api.call("GET", cursor), 404)
    sweep(api)


def test_difference_2_kubernetes_authentication_works(new_bus, authenticator, tmp_path):
    bus = new_bus(**authenticator.kubernetes(tmp_path))

    receipt = user(bus, "system:serviceaccount:shop:cart").post("orders/messages", message="a")

    assert receipt["publisher_uid"] == "system:serviceaccount:shop:cart"


def test_difference_3_the_timeout_is_the_cursors_else_the_channels(api, channel):
    api.put(channel, default_read_timeout=1)
    inherits, own = f"{channel}/subscriptions/inherits", f"{channel}/subscriptions/own"
    assert api.put(inherits)["default_read_timeout"] == 1
    assert api.put(own, default_read_timeout=60)["default_read_timeout"] == 60
    api.publish(channel, "a")
    api.receive(own)
    began = time.monotonic()
    api.receive(inherits)

    until_pending(api, inherits, 1)

    assert time.monotonic() - began >= 1
    assert (api.receive(inherits), api.receive(own)) == (["a"], [])


def test_difference_3_the_channels_read_limit_counts_unless_the_cursor_has_its_own(api, channel):
    api.put(channel, default_max_reads=1, default_read_timeout=1)
    inherits, unlimited = f"{channel}/subscriptions/inherits", f"{channel}/subscriptions/unlimited"
    api.put(inherits)
    api.put(unlimited, default_max_reads=0)
    api.publish(channel, "a")
    assert api.receive(unlimited) == api.receive(inherits) == ["a"]

    until_dead(api, inherits, 1)

    assert (api.receive(inherits), api.receive(unlimited)) == ([], ["a"])


def test_difference_3_a_limit_lowered_below_the_read_count_ends_the_retries(api, channel):
    reader = f"{channel}/subscriptions/s"
    api.put(reader, default_max_reads=10, default_read_timeout=1)
    api.publish(channel, "a")
    assert api.receive(reader) == api.receive(reader, wait=10) == ["a"]

    api.put(reader, default_max_reads=1)

    assert api.receive(reader, wait=10) == ["a"]
    assert until_dead(api, reader, 1)[0]["read_count"] == 3
    assert api.receive(reader) == []


def test_difference_4_racing_first_uses_converge_on_one_row(replicas):
    for _ in range(5):
        channel = unique("channel")

        made = together([partial(api.get, f"{channel}/subscriptions/s") for api in replicas * 6])

        assert len({(found["id"], found["channel_id"]) for found in made}) == 1
        assert subscriptions(replicas[0], channel) == ["s"]


def test_difference_4_racing_duplicates_converge_on_one_message(replicas, channel):
    for round in "abcde":
        body = {"message": round, "message_origination_reference": round}

        receipts = together([partial(api.post, f"{channel}/messages", **body) for api in replicas * 6])

        assert receipts == receipts[:1] * 12
    assert replicas[0].stored(channel) == list("abcde")


def test_difference_5_the_sweep_keeps_unread_messages_and_does_not_stall(api, channel):
    unread, no_cursors, finished, busy = names = [f"{channel}-{number}" for number in range(4)]
    api.put(f"{unread}/subscriptions/at-the-start")
    for name in names:
        api.put(name, expire_messages=True)
        if name != no_cursors:
            api.put(f"{name}/subscriptions/s")
        api.publish(name, "a")
    api.receive(f"{busy}/subscriptions/s")
    for name in unread, finished:
        api.receive(f"{name}/subscriptions/s", autocomplete=True)

    sweep(api)

    assert [api.stored(name) for name in names] == [["a"], ["a"], [], ["a"]]


def test_difference_6_reset_keeps_the_reading_at_the_new_position(api, channel, new_reader):
    reader = new_reader(default_read_timeout=1)
    ids = api.publish(channel, "before", "at", "beyond")
    api.receive(reader)

    api.put(f"{reader}/reset", last_message_id=ids[1])

    until_pending(api, reader, 3)
    assert api.receive(reader) == ["before", "at", "beyond"]


def test_difference_7_names_keep_their_dots(api, channel):
    assert api.get(f"{channel}.b.json")["name"] == f"{channel}.b.json"
    assert api.get(f"{channel}.b.json/subscriptions/a.b")["name"] == "a.b"
    assert not exists(api, channel) and not exists(api, f"{channel}.b")


def test_difference_7_post_takes_a_name_and_requires_one(api, channel):
    for path in "/v1/channels", f"{channel}/subscriptions":
        assert api.post(path, name=channel)["name"] == channel
        for body in {}, {"name": ""}, {"id": None}:
            assert "name" in refused(api.call("POST", path, body), 400)


def test_difference_8_a_json_message_is_stored_as_json_text(api, channel):
    values = [{"a": [1, None, "é"], "b": {"c": True}}, [1, 2], 12.5, False, 2**70]

    for value in values:
        api.post(f"{channel}/messages", message=value)

    assert [json.loads(text) for text in api.stored(channel)] == values


def test_difference_8_a_missing_message_is_refused(api, channel):
    for body in None, {"metadata": {"a": "b"}}, {"message": None}:
        assert "message" in refused(api.call("POST", f"{channel}/messages", body), 400)

    assert not exists(api, channel)


def test_difference_9_a_subscriptions_reader_is_granted_listed_and_revoked(guarded_bus, channel):
    owner, ann, reader = guarded_bus.master, user(guarded_bus, "ann"), f"{channel}/subscriptions/s"
    grant = {"uid": "ann", "permission": "reader"}
    owner.post(f"{reader}/permissions", **grant)
    owner.publish(channel, "a")

    assert owner.get(f"{reader}/permissions") == [grant]
    assert ann.receive(reader) == ["a"]

    owner.delete(f"{reader}/permissions", **grant)

    assert owner.get(f"{reader}/permissions") == []
    refused(ann.call("GET", f"{reader}/messages"), 403)


@pytest.mark.parametrize("setting", [{"AUTH_REQUIRED": "true"}, MASTER], ids=["required", "bootstrap"])
def test_difference_10_anonymous_callers_are_refused_on_older_channels_too(new_bus, authenticator, setting):
    bus = new_bus(**authenticator.custom())
    bus.client.publish("older", "a")

    bus.stop()
    bus.start(**setting)

    for name in "older", "newer":
        refused(bus.client.call("POST", f"{name}/messages", {"message": "b"}), 403)
    assert user(bus, "ann").stored("older") == ["a"]


def test_difference_11_receiving_from_a_channel_itself_is_400(api, channel):
    assert "subscription" in refused(api.call("GET", f"{channel}/messages"), 400)
    assert not exists(api, channel)


def test_concurrent_readers_never_share_a_message_new_or_retried(replicas, channel, new_reader):
    api, reader = replicas[0], new_reader(default_read_timeout=1)
    texts = [f"{number:03}" for number in range(300)]
    api.publish(channel, *texts)
    api.receive(reader, max_messages=150)
    api.put(reader, default_read_timeout=600)
    until_pending(api, reader, 300)

    def drain(api):
        return [text for batch in iter(lambda: api.receive(reader, max_messages=7), []) for text in batch]

    shares = together([partial(drain, api) for api in replicas * 4])

    assert sorted(text for share in shares for text in share) == texts
