"""Short forms of the inventory's routes."""

from urllib.parse import quote, urlencode

from .calls import OPS


def page(caller, what, expect=200, **query):
    return caller.get(f"{OPS}/{what}?{urlencode(query)}", expect=expect).json()


def items(caller, what, **query):
    """Of all pages."""
    first = page(caller, what, **query)
    return first["items"] + (items(caller, what, **{**query, "after": first["next"]}) if first["next"] else [])


def describe(caller, kind, instance, name, expect=200):
    return caller.get(f"{OPS}/entities/{kind}/{instance}/{quote(name, safe='')}", expect=expect).json()
