"""De-duplication, batches, search and the publish-only mode."""

from functools import partial

from bus.authenticator import user
from bus.steps import refused
from harness.bus import MASTER
from harness.faults import together


def referenced(reference, text="m"):
    return {"message": text, "message_origination_reference": reference}


def test_a_repeated_reference_returns_the_first_receipt_whatever_the_body(api, channel, reader):
    first = api.post(f"{channel}/messages", **referenced("r", "first"))

    for path in channel, reader:
        assert api.post(f"{path}/messages", **referenced("r", "second"), metadata={"a": "b"}) == first

    assert [(found["message"], found["metadata"]) for found in api.get(f"{reader}/messages")] == [("first", {})]


def test_a_reference_counts_in_its_own_channel_and_ids_over_the_bus(api, channel):
    receipts = [api.post(f"{channel}-{name}/messages", **referenced("r", name)) for name in "ab"]

    assert receipts[0]["id"] != receipts[1]["id"]
    assert api.stored(f"{channel}-b") == ["b"]


def test_equal_messages_with_no_reference_are_all_stored(api, channel):
    api.publish(channel, "same", "same")

    assert api.stored(channel) == ["same", "same"]


def test_a_batch_is_stored_and_answered_in_its_order(api, channel):
    batch = [referenced(f"r{-n}", str(n)) | {"metadata": {"n": str(n)}} for n in range(1000)]

    receipts = api.post(f"{channel}/messages/batch", messages=batch)

    stored = api.get(f"{channel}/messages/search", max_messages=2000)
    assert [{key: found[key] for key in batch[0]} for found in stored] == batch
    assert [{key: found[key] for key in receipts[0]} for found in stored] == receipts


def test_a_batch_may_repeat_a_stored_reference_or_one_of_its_own(api, channel):
    old = api.post(f"{channel}/messages", **referenced("old", "a"))
    batch = [referenced("new", "b"), referenced("old", "x"), referenced("new", "y"), {"message": "c"}]

    receipts = api.post(f"{channel}/messages/batch", messages=batch)

    assert receipts[1:3] == [old, receipts[0]]
    assert api.stored(channel) == ["a", "b", "c"]


def test_concurrent_publishers_each_get_their_own_receipt(api, channel):
    def publish(name, text):
        return api.get(f"{name}/messages/{api.post(f'{name}/messages', message=text)['id']}")["message"]

    texts = [str(number) for number in range(48)]

    assert together([partial(publish, f"{channel}-{int(text) % 3}", text) for text in texts]) == texts


def test_search_filters_are_exact_and_all_must_match(guarded_bus, channel):
    def search(**query):
        return "".join(found["message"] for found in api.get(f"{channel}/messages/search", **query))

    api, ann = guarded_bus.master, user(guarded_bus, "ann")
    api.post(f"{channel}/permissions", uid="ann", permission="writer")
    api.put(f"{channel}/subscriptions/s")
    api.post(f"{channel}/messages", **referenced("ra", "a"), metadata={"colour": "red", "size": "1"})
    ann.post(f"{channel}/messages", **referenced("rb", "b"), metadata={"colour": "red", "size": "2"})
    ann.post(f"{channel}/messages", **referenced("rc", "c"), metadata={"colour": "Red", "red": "colour"})
    api.post(f"{channel}/messages", **referenced("rd", "d"))
    api.post(f"{channel}-other/messages", **referenced("ra", "x"), metadata={"colour": "red"})
    red = {"metadata[colour]": "red"}

    assert search() == "abcd"
    assert search(**red) == "ab"
    assert search(**red, **{"metadata[size]": "2"}) == "b"
    assert search(publisher_uid="ann") == "bc"
    assert search(**red, publisher_uid="ann") == "b"
    assert search(message_origination_reference="ra") == "a"
    assert search(message_origination_reference="ra", publisher_uid="ann") == ""
    for near in "re", "%", "r_d", "", "' or '1'='1":
        assert search(**{"metadata[colour]": near}) == ""
    assert (search(offset=1, max_messages=2), search(**red, offset=1), search(offset=4)) == ("bc", "b", "")
    assert api.pending(f"{channel}/subscriptions/s") == 4


def test_search_returns_a_hundred_by_default(api, channel):
    ids = api.publish(channel, *["m"] * 101)

    assert [found["id"] for found in api.get(f"{channel}/messages/search")] == ids[:100]


def test_a_publish_only_replica_accepts_writes_while_the_main_one_is_down(new_bus):
    main = new_bus(**MASTER)
    edge = new_bus(database=main.database, PUBLISH_ONLY="true", **MASTER)
    cursor = main.master.put("c/subscriptions/s")["id"]
    main.kill()

    for path in "c", "c/subscriptions/s", f"c/cursors/{cursor}":
        edge.master.post(f"{path}/messages", message="single")
    edge.master.publish("c", "batch")
    edge.master.publish("new", "first")

    refused(edge.client.call("POST", "c/messages", {"message": "anonymous"}), 403)
    assert "publish" in refused(edge.master.call("GET", "c/subscriptions/s/messages"), 404).lower()
    assert (edge.metric("published_total"), edge.metric("subscription_lag")) == (5, None)
    main.start()
    assert main.master.receive("c/subscriptions/s") == ["single"] * 3 + ["batch"]
    assert main.master.stored("new") == ["first"]


def test_a_channel_deleted_on_another_replica_is_made_anew_by_a_publish(open_bus, new_bus, api, channel):
    other = new_bus(database=open_bus.database).client
    other.publish(channel, "old")
    other.get(f"{channel}/subscriptions/s")

    api.delete(channel)

    other.publish(channel, "new")
    assert api.stored(channel) == ["new"]
    assert other.get(f"{channel}/subscriptions/s")["channel_id"] == str(api.get(channel)["id"])
