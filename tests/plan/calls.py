"""Short forms of plan, apply and export."""

from operations.calls import OPS, changes


def plan(caller, body, query="", *, clean=True):
    reply = caller.post(f"{OPS}/plan{query}", body, expect=200).json()
    assert not (clean and reply["errors"]), reply["errors"]
    return reply


def apply(caller, body, query=""):
    reply = caller.post(f"{OPS}/apply{query}", body, expect=200).json()
    assert reply["applied"] and not reply["errors"], reply
    return reply


def settle(caller, body, query=""):
    """Plans and applies. The apply must do what was planned, and leave nothing to do."""
    planned = plan(caller, body, query)
    assert apply(caller, body, f"{query or '?'}&expect={planned['fingerprint']}")["changes"] == planned["changes"]
    assert plan(caller, body, query)["changes"] == []
    return planned


def export(caller, namespace=None):
    return caller.get(f"{OPS}/namespaces/{namespace or caller.namespace}/export", expect=200).text


def brief(reply):
    """Each change as "action kind name", with ! if it is destructive and with the namespace's prefix left out."""
    return {
        f"{it['action']} {it['kind']} {it['name']}{'!' * it['destructive']}".replace(f"maas.{reply['namespace']}.", "")
        for it in reply["changes"]
    }


def fields(reply, name):
    [change] = [it for it in reply["changes"] if it["name"] == name or it["name"].endswith(f".{name}")]
    return changes(change)


def messages(problems):
    return " | ".join(problem["message"] for problem in problems)
