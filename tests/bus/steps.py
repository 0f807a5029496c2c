"""Steps and checks that several of the bus's test files share."""

from harness import eventually


def refused(reply, status):
    """The message of an error, which must have this status and the common shape."""
    assert reply.status_code == status, f"{reply.request.method} {reply.url[:200]}: {reply.text[:400]}"
    error = reply.json()
    assert set(error) == {"error", "message"} and all(error.values())
    assert (error["error"] == "Unauthorized") == (status == 403)
    return error["message"]


def exists(api, channel):
    status = api.call("GET", f"{channel}/status").status_code
    assert status in (200, 404)
    return status == 200


def subscriptions(api, channel):
    return [found["name"] for found in api.get(f"{channel}/status")["subscriptions"]]


def dead(api, reader, **query):
    return api.get(f"{reader}/messages/dead", **query)


def until_pending(api, reader, count):
    eventually(lambda: api.pending(reader) == count, 10)


def until_dead(api, reader, count):
    eventually(lambda: len(dead(api, reader)) == count, 10)
    return dead(api, reader)


def sweep(api):
    api.call("GET", "/maintenance/periodic_maintenance", expect=204)


def until_waiting(bus, count):
    eventually(lambda: bus.metric("waiting_receives") == count)
