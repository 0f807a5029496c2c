"""Each route's behaviour. A test that takes a reader runs on a subscription and on a cursor."""

import uuid
from datetime import UTC, datetime, timedelta

import pytest
from bus.steps import exists, refused, subscriptions, until_pending

CHANNEL_SETTINGS = {
    "expire_messages": True,
    "force_message_expiration_time": 3600,
    "default_max_reads": 3,
    "default_read_timeout": 45,
}


def holds(found, **expected):
    assert {key: found[key] for key in expected} == expected


def test_a_new_channel_has_nothing_set(api, channel):
    made = api.get(channel)

    holds(made, name=channel, owner_uid=None, authentication_required=False, permission_required=False)
    holds(made, **dict.fromkeys(CHANNEL_SETTINGS) | {"expire_messages": False})
    assert abs(datetime.fromisoformat(made["created_at"]) - datetime.now(UTC)) < timedelta(minutes=1)
    assert api.get(channel) == made


@pytest.mark.parametrize("key", ["id", "name"])
def test_post_creates_a_channel_and_then_updates_it(api, channel, key):
    made = api.post("/v1/channels", **{key: channel}, **CHANNEL_SETTINGS)
    holds(made, name=channel, **CHANNEL_SETTINGS)

    again = api.post("/v1/channels", **{key: channel}, default_max_reads=4)

    holds(again, id=made["id"], **CHANNEL_SETTINGS | {"default_max_reads": 4})


@pytest.mark.parametrize("method", ["PUT", "PATCH"])
def test_an_update_of_a_channel_keeps_what_it_omits_and_unsets_a_null(api, channel, method):
    api.call(method, channel, CHANNEL_SETTINGS, expect=200)

    changed = api.call(method, channel, {"default_max_reads": None, "default_read_timeout": 5}, expect=200).json()

    holds(changed, **CHANNEL_SETTINGS | {"default_max_reads": None, "default_read_timeout": 5})
    assert api.get(channel) == changed


def test_deleting_a_channel_removes_everything_in_it(api, channel, reader):
    api.post(f"{channel}/messages", message="old", message_origination_reference="once")
    api.receive(reader)
    api.post(f"{channel}/permissions", uid="ann", permission="writer")
    api.put(f"{channel}/keys/app", secret="0123456789abcdef")
    api.publish(f"{channel}-other", "kept")

    for _ in range(2):
        api.call("DELETE", channel, expect=204)
        assert not exists(api, channel)

    api.post(f"{channel}/messages", message="new", message_origination_reference="once")
    assert (api.stored(channel), api.stored(f"{channel}-other")) == (["new"], ["kept"])
    holds(api.get(f"{channel}/status"), keys=[], subscriptions=[])
    assert api.get(f"{channel}/permissions") == []


def test_the_status_counts_what_each_subscription_has_left(api, channel):
    refused(api.call("GET", f"{channel}/status"), 404)
    for name in "ahead", "behind":
        api.put(f"{channel}/subscriptions/{name}")
    ids = api.publish(channel, *"abcde")
    api.receive(f"{channel}/subscriptions/ahead", max_messages=3)
    api.put(f"{channel}/subscriptions/ahead/messages/{ids[0]}/complete")

    assert api.get(f"{channel}/status") == {
        "channel": api.get(channel),
        "keys": [],
        "subscriptions": [
            {"name": "ahead", "lag": 2, "unfinished": 2, "dead": 0},
            {"name": "behind", "lag": 5, "unfinished": 0, "dead": 0},
        ],
    }


def test_a_message_is_its_receipt_and_its_content(api, channel, reader):
    receipt = api.post(f"{channel}/messages", message="héllo\n'\"\\", metadata={"colour": "red"})

    assert uuid.UUID(receipt["message_reference"]) and uuid.UUID(receipt["message_origination_reference"])
    assert receipt["publisher_uid"] is None
    content = {"channel_id": str(api.get(channel)["id"]), "message": "héllo\n'\"\\", "metadata": {"colour": "red"}}
    for path in channel, reader:
        for name in receipt["id"], receipt["message_reference"]:
            assert api.get(f"{path}/messages/{name}") == receipt | content
    assert api.get(f"{reader}/messages") == [receipt | content]


def test_an_unknown_message_and_another_channels_are_null(api, channel, reader):
    foreign = api.post(f"{channel}-other/messages", message="theirs")

    for path in channel, reader:
        for name in foreign["id"], foreign["message_reference"], "0", "nonsense", "9" * 30:
            assert api.call("GET", f"{path}/messages/{name}", expect=200).text == "null"


def test_publishing_through_a_reader_reaches_the_whole_channel(api, channel, new_reader):
    first, second = new_reader(), new_reader()

    receipt = api.post(f"{first}/messages", message="hello")

    assert api.get(f"{channel}/messages/{receipt['id']}")["metadata"] == {}
    assert api.receive(first) == api.receive(second) == ["hello"]


@pytest.mark.parametrize("key", ["id", "name"])
def test_post_creates_a_subscription_once(api, channel, key):
    made = api.post(f"{channel}/subscriptions", **{key: "billing"}, default_max_reads=2)

    holds(made, name="billing", subscriber_uid=None, originator_uid=None, default_message_cursor_id=int(made["id"]))
    holds(made, channel_id=str(api.get(channel)["id"]), last_message_id=None, default_max_reads=2)
    assert api.post(f"{channel}/subscriptions", **{key: "billing"})["id"] == made["id"]


def test_a_subscriptions_cursor_is_reached_by_its_id_too(api, channel):
    id = api.put(f"{channel}/subscriptions/s")["id"]
    api.publish(channel, "a", "b")

    assert api.receive(f"{channel}/cursors/{id}", max_messages=1) == ["a"]
    assert api.receive(f"{channel}/subscriptions/s") == ["b"]


@pytest.mark.parametrize(
    "route",
    ["GET ", "PUT /reset", "GET /messages", "GET /messages/pending_count", "GET /messages/dead", "GET /messages/1"]
    + ["PUT /messages/1/complete", "PUT /messages/dead/clear", "GET /permissions", "POST /messages?message=m"],
)
def test_naming_a_subscription_creates_it_and_its_channel(api, channel, route):
    method, rest = route.split(" ")

    assert api.call(method, f"{channel}/subscriptions/s{rest}").ok

    assert subscriptions(api, channel) == ["s"]


def test_naming_a_cursor_does_not_create_it(api, channel):
    foreign = api.post(f"{channel}-other/cursors")["id"]

    for id in foreign, "0", "nonsense", "9" * 30:
        for method, rest in ("GET", ""), ("PUT", ""), ("GET", "/messages"), ("POST", "/messages?message=m"):
            refused(api.call(method, f"{channel}/cursors/{id}{rest}"), 404)

    assert not exists(api, channel)


def test_a_reader_starts_after_the_newest_message_unless_told(api, channel, new_reader):
    ids = api.publish(channel, "a", "b")
    readers = [new_reader(), new_reader(last_message_id=ids[0]), new_reader(last_message_id=0)]
    assert api.get(readers[0])["last_message_id"] == int(ids[1])

    api.publish(channel, "c")

    assert [api.receive(reader) for reader in readers] == [["c"], ["b", "c"], ["a", "b", "c"]]


@pytest.mark.parametrize("method", ["PUT", "PATCH"])
def test_an_update_of_a_reader_keeps_what_it_omits(api, channel, new_reader, method):
    reader = new_reader(default_max_reads=2, default_read_timeout=7)
    ids = api.publish(channel, "a", "b")

    moved = api.call(method, reader, {"last_message_id": ids[0]}, expect=200).json()
    holds(moved, last_message_id=int(ids[0]), default_max_reads=2, default_read_timeout=7)
    unset = api.call(method, reader, {"default_max_reads": None, "default_read_timeout": None}, expect=200).json()
    holds(unset, last_message_id=int(ids[0]), default_max_reads=None, default_read_timeout=30)

    assert api.get(reader) == unset
    assert api.receive(reader) == ["b"]


def test_a_deleted_subscription_starts_anew(api, channel):
    path = f"{channel}/subscriptions/s"
    old = api.put(path, default_max_reads=2)
    api.publish(channel, "a", "b")
    api.receive(path, max_messages=1)

    api.call("DELETE", path, expect=204)

    assert subscriptions(api, channel) == []
    refused(api.call("GET", f"{channel}/cursors/{old['id']}"), 404)
    assert (api.get(path)["default_max_reads"], api.pending(path), api.stored(channel)) == (None, 0, ["a", "b"])


@pytest.mark.parametrize("method, route", [("GET", "messages"), ("PUT", "messages/receive")])
def test_receive_takes_a_hundred_in_order_and_advances(api, channel, reader, method, route):
    def receive(**query):
        return [found["id"] for found in api.call(method, f"{reader}/{route}", params=query, expect=200).json()]

    ids = api.publish(channel, *["m"] * 105)
    assert api.pending(reader) == 105

    assert receive() == ids[:100]
    assert receive(max_messages=2) == ids[100:102]
    assert (api.pending(reader), api.get(reader)["last_message_id"]) == (3, int(ids[101]))
    assert receive(max_messages=1000) == ids[102:]
    assert receive() == []


def test_only_what_is_not_completed_comes_again_and_before_newer_messages(api, channel, new_reader):
    reader, other = new_reader(default_read_timeout=1), new_reader()
    api.publish(channel, "automatic")
    assert api.receive(reader, autocomplete=True) == ["automatic"]
    api.publish(channel, "by id", "by reference", "listed", "listed too", "left", "left too")
    got = api.get(f"{reader}/messages")

    for name in got[0]["id"], got[0]["id"], got[1]["message_reference"], "0", "nonsense":
        api.call("PUT", f"{reader}/messages/{name}/complete", expect=204)
    listed = [int(got[2]["id"]), got[3]["message_reference"], "0"]
    api.call("PUT", f"{reader}/messages/complete", {"ids": listed}, expect=204)
    api.put(f"{other}/messages/{got[4]['id']}/complete")
    api.publish(channel, "new")

    until_pending(api, reader, 3)
    assert api.receive(reader, max_messages=1) == ["left"]
    assert api.receive(reader) == ["left too", "new"]
    assert api.pending(other) == 8


def test_reset_goes_to_a_message_or_to_the_start(api, channel, reader):
    ids = api.publish(channel, "a", "b", "c")
    api.receive(reader)

    assert api.put(f"{reader}/reset", last_message_id=ids[0]) == api.get(reader)
    assert api.receive(reader) == ["b", "c"]
    assert api.put(f"{reader}/reset")["last_message_id"] is None
    assert api.pending(reader) == 3
    assert api.receive(reader, max_messages=1) == ["a"]
    assert api.put(f"{reader}/reset", last_message_id=ids[2])["last_message_id"] == int(ids[2])
    assert api.receive(reader) == []


def test_an_unknown_route_or_method_is_404(api, channel):
    for method, path in ("GET", "/"), ("GET", "/v2/channels"), ("GET", f"{channel}/nothing"), ("POST", channel):
        refused(api.call(method, path), 404)

    assert not exists(api, channel)


def test_a_head_request_receives_nothing(api, channel, reader):
    api.publish(channel, "a")

    api.call("HEAD", f"{reader}/messages")

    assert api.pending(reader) == 1
