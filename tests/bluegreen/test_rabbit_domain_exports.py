"""Exports through warmup, promote, rollback and commit."""

import pytest
from harness import differs
from harness.bluegreen import OPERATION, Domain, Namespace, exchange, exporting, queue


@pytest.fixture
def a(maas, rabbit, ns):
    return Namespace(maas, rabbit, f"{ns}-a")


@pytest.fixture
def b(maas, rabbit, ns):
    return Namespace(maas, rabbit, f"{ns}-b")


@pytest.fixture
def domain(maas, a, b):
    return Domain(maas, a.name, b.name).init()


@pytest.fixture
def outside(domain, a):
    """The export vhost after warmup: `a` is the active v1 and `b` the candidate v2."""
    a.declare(*exporting())
    domain.run("warmup", "active v1", "candidate v2")
    return a.vhost("orders-exported")


def sq(side):
    return f"in-{side.name}-sq"


def shovels(*sides):
    return {f"{source}-{side.name}-exported" for side in sides for source in ("out", sq(side))}


def assert_routes(outside, default, **versions):
    """Checks the wiring, then sends a real message along each inbound and outbound path."""
    assert outside.version_routes("in") == {version: sq(side) for version, side in versions.items()}
    assert outside.targets("in-ae") == [sq(default)]
    assert set(outside.shovels()) == shovels(*versions.values())
    inside = {side: side.vhost() for side in versions.values()}
    for header in None, "v1", "v2", "v3":
        message = outside.send("in", header)
        assert inside[versions.get(header, default)].receive("inbox") == [message], header
    for vhost in inside.values():
        message = vhost.send("", key="out")
        assert outside.receive("out") == [message]
        assert vhost.take("inbox") == []


def test_worked_example_rolled_back(domain, a, b):
    a.declare(*exporting())
    outside = a.vhost("orders-exported")
    assert_routes(outside, default=a, v1=a)

    domain.run("warmup", "active v1", "candidate v2")
    assert list(b.registrations()) == [f"maas.{b.name}.orders-v2"]
    assert_routes(outside, default=a, v1=a, v2=b)

    domain.run("promote", "legacy v1", "active v2")
    assert_routes(outside, default=b, v1=a, v2=b)

    domain.run("rollback", "active v1", "candidate v2")
    assert_routes(outside, default=a, v1=a, v2=b)

    domain.run("commit", "active v1", "idle")
    assert b.registrations() == {}
    assert_routes(outside, default=a, v1=a)
    # The original deletes a queue before its shovel, which may then declare it again.
    assert outside.queues() - differs("rabbit-blue-green B15", ours=set(), original={sq(b)}) == {"out", sq(a)}


def test_worked_example_committed_to_the_peer(domain, a, b, outside):
    domain.run("promote", "legacy v1", "active v2")

    domain.run("commit", "idle", "active v2")
    assert list(a.registrations()) == [outside.name]
    if differs("rabbit-blue-green B11", ours=False, original=True):  # stalled until the next config
        assert (outside.shovels(), outside.queues()) == ({}, {"out", sq(a), sq(b)})
        b.declare()
    else:
        assert outside.queues() == {"out", sq(b)}
    assert_routes(outside, default=b, v2=b)

    domain.run("warmup", "candidate v3", "active v2")
    assert set(a.registrations()) == {outside.name, f"maas.{a.name}.orders-v3"}
    assert_routes(outside, default=b, v2=b, v3=a)
    assert a.vhost("orders-exported").connection == outside.connection


def test_version_binding_of_a_former_version_is_removed(domain, a, b, outside):
    domain.run("warmup", "active v1", "candidate v3")

    stale = differs("rabbit-blue-green B16", ours={}, original={"v2": sq(b)})
    assert outside.version_routes("in") == {"v1": sq(a), "v3": sq(b), **stale}


def test_side_without_a_version_has_no_version_binding(domain, a, b):
    domain.run("warmup", "active", "candidate v2")

    a.declare(*exporting())

    outside = a.vhost("orders-exported")
    assert outside.version_routes("in") == differs("rabbit-blue-green B16", ours={}, original={"": sq(a)})
    assert outside.targets("in-ae") == [sq(a)]


def test_warmup_with_the_other_side_active_leaves_one_default_route(domain, a, b, outside):
    domain.run("warmup", "candidate v1", "active v2")

    assert outside.targets("in-ae") == differs("rabbit-blue-green B16", ours=[sq(b)], original=[sq(a), sq(b)])


def test_promote_to_a_side_that_no_longer_exports_leaves_no_default_route(domain, a, b, outside):
    b.declare(exchange("in"))
    assert outside.version_routes("in") == {"v1": sq(a)}

    domain.run("promote", "legacy v1", "active v2")
    assert outside.targets("in-ae") == []

    domain.run("rollback", "active v1", "candidate v2")
    assert outside.targets("in-ae") == [sq(a)]


def test_export_of_the_candidate_alone_is_published_under_the_origin(domain, a, b):
    domain.run("warmup", "active v1", "candidate v2")

    b.declare(*exporting())

    outside = a.vhost("orders-exported")
    assert (outside.version_routes("in"), outside.targets("in-ae")) == ({"v2": sq(b)}, [])
    domain.run("promote", "legacy v1", "active v2")
    assert_routes(outside, default=b, v2=b)


def test_peer_exports_as_if_alone_until_the_first_warmup(domain, a, b):
    b.declare(*exporting())

    assert a.registrations() == {}
    assert_routes(b.vhost("orders-exported"), default=b, v1=b)


def test_exported_queue_follows_the_declaration_of_the_peer(b, outside, rabbit):
    b.declare(deletions={"queues": [{"name": "out"}]})

    b.declare(queue("out", exported=True, arguments={"x-max-length": 7}))

    assert rabbit.get("queues", outside.name, "out")["arguments"]["x-max-length"] == 7


def test_current_state_is_the_one_with_the_latest_update_time(domain, a, b):
    domain.run("warmup", "active v4", "candidate v5")
    outdated = domain.state("candidate v1", "active v2")
    outdated["BGState"]["updateTime"] = "2020-01-01T00:00:00Z"
    domain.operator.post(f"{OPERATION}/promote", outdated, expect=200)

    a.declare(*exporting())

    assert_routes(a.vhost("orders-exported"), default=a, v4=a)


def test_quiet_domain_keeps_its_state_while_another_is_busy(new_maas, rabbit, ns):
    maas = new_maas()
    maas.register(rabbit, "r1")
    a = Namespace(maas, rabbit, f"{ns}-a")
    Domain(maas, a.name, f"{ns}-b").init().run("warmup", "active v4", "candidate v5")
    busy = Domain(maas, "busy-a", "busy-b").init()
    for _ in range(100):
        busy.run("promote")

    a.declare(*exporting())

    version = differs("platform D16", ours="v4", original="v1")
    assert a.vhost("orders-exported").version_routes("in") == {version: sq(a)}
