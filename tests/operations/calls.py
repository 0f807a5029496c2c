"""Short forms of the routes under /api/ops/v1."""

from urllib.parse import urlencode

OPS = "/api/ops/v1"


def scan(caller, **body):
    return caller.post(f"{OPS}/drift/scan", body, expect=200).json()["items"]


def summary(items):
    """Each item of a scan as (kind, name, status, repaired)."""
    return {(item["kind"], item["name"], item["status"], item["repaired"]) for item in items}


def pause(caller, namespace, expect=204):
    caller.put(f"{OPS}/namespaces/{namespace}/pause", expect=expect)


def resume(caller, namespace, expect=204):
    caller.delete(f"{OPS}/namespaces/{namespace}/pause", expect=expect)


def event_page(caller, expect=200, **query):
    return caller.get(f"{OPS}/events?{urlencode(query)}", expect=expect).json()


def events(caller, action=None, **query):
    """Newest first."""
    items = event_page(caller, limit=1000, **query)["items"]
    return [event for event in items if action in (None, event["action"])]


def changes(item):
    """The fields of an event or a scan's item, as {field: (from, to)}."""
    return {each["field"]: (each["from"], each["to"]) for each in item["fields"]}
