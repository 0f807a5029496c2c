"""A parameter may come in the query, a form or JSON."""

from urllib.parse import quote

import pytest
from bus.steps import subscriptions

AWKWARD = "a b+c&d=e%25/é?#'\";--\\"


@pytest.mark.parametrize("style", ["params", "data"], ids=["query", "form"])
def test_a_query_or_form_carries_a_message_with_metadata(api, channel, style):
    fields = {"message": AWKWARD, "metadata[colour]": "red", "metadata[a b]": AWKWARD}

    api.call("POST", f"{channel}/messages", **{style: fields | {"message_origination_reference": "r"}}, expect=200)

    [found] = api.get(f"{channel}/messages/search", message_origination_reference="r")
    assert (found["message"], found["metadata"]) == (AWKWARD, {"colour": "red", "a b": AWKWARD})


@pytest.mark.parametrize("style", ["params", "data"], ids=["query", "form"])
def test_a_query_or_form_carries_a_list_of_ids(api, channel, style):
    api.put(f"{channel}/subscriptions/s")
    ids = api.publish(channel, *"abc")
    api.receive(f"{channel}/subscriptions/s")

    api.call("PUT", f"{channel}/subscriptions/s/messages/complete", **{style: {"ids[]": ids[:2]}}, expect=204)

    assert api.get(f"{channel}/status")["subscriptions"][0]["unfinished"] == 1


@pytest.mark.parametrize("style", ["params", "data", "body"], ids=["query", "form", "json"])
def test_booleans_and_numbers_as_text(api, channel, style):
    def put(name, value):
        return api.call("PUT", channel, **{style: {name: value}}, expect=200).json()[name]

    for yes, no in zip(["1", "t", "true", "on", "no", "yes", "x", "2"], [*"0 f F false FALSE off OFF".split(), ""]):
        assert (put("expire_messages", yes), put("expire_messages", no)) == (True, False), (yes, no)
    assert (put("default_max_reads", "12"), put("default_max_reads", "")) == (12, None)


def test_json_booleans_may_be_numbers(api, channel):
    assert [api.put(channel, expire_messages=value)["expire_messages"] for value in (1, 0)] == [True, False]


def test_the_query_and_the_body_add_up_and_the_query_wins(api, channel):
    body = {"default_max_reads": 1, "default_read_timeout": 2}

    for style in "body", "data":
        found = api.call("PUT", f"{channel}-{style}?default_max_reads=3", **{style: body}, expect=200).json()
        assert (found["default_max_reads"], found["default_read_timeout"]) == (3, 2)


def test_the_path_wins_over_a_name_among_the_parameters(api, channel):
    assert api.put(f"{channel}/subscriptions/s", name="other", id="other")["name"] == "s"


def test_a_get_may_have_a_body_and_a_content_type_a_charset(api, channel):
    api.publish(channel, *"abc")
    headers = {"Content-Type": "Application/JSON; charset=utf-8"}

    reply = api.call("GET", f"{channel}/messages/search", data='{"max_messages":2}', headers=headers, expect=200)

    assert len(reply.json()) == 2


def test_a_name_is_any_text(api, channel):
    name = channel + AWKWARD

    api.get(f"{quote(name, safe='')}/subscriptions/{quote(AWKWARD, safe='')}")

    assert subscriptions(api, quote(name, safe="")) == [AWKWARD]
    assert api.post("/v1/channels", name=name) == api.get(quote(name, safe=""))
    assert api.get(channel)["id"] != api.get(channel.upper())["id"]


def test_an_empty_message_is_a_message(api, channel):
    api.post(f"{channel}/messages", message="")

    assert api.stored(channel) == [""]


def test_numbers_and_booleans_in_metadata_become_text(api, channel):
    id = api.post(f"{channel}/messages", message="m", metadata={"size": 3, "urgent": True})["id"]

    assert api.get(f"{channel}/messages/{id}")["metadata"] == {"size": "3", "urgent": "true"}
