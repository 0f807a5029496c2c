"""The blue/green domain API, apart from its effects on brokers."""

import pytest
from harness import differs, ours_only, unique
from harness.bluegreen import OPERATION, Domain

TRANSITIONS = ["warmup", "promote", "rollback", "commit"]
ROUTES = [("POST", name) for name in ("init-domain", *TRANSITIONS)] + [
    ("GET", "list-domains"),
    ("DELETE", "destroy-domain"),
]


@pytest.fixture
def domain(maas):
    """Not yet registered."""
    return Domain(maas, unique("origin"), unique("peer"))


def entry(domain, controller=""):
    return {"originNamespace": domain.origin, "peerNamespace": domain.peer, "controllerNamespace": controller}


def every_route_as(caller, domain):
    """The statuses of a whole life cycle."""
    bodies = {"POST": domain.state(), "GET": None, "DELETE": entry(domain)}
    return {caller.call(method, f"{OPERATION}/{name}", bodies[method]).status_code for method, name in ROUTES}


def test_life_cycle(domain):
    replies = [
        domain.run("init-domain", "active v1", "idle"),
        domain.run("warmup", "active v1", "candidate v2"),
        domain.run("promote", "legacy v1", "active v2"),
        domain.run("rollback", "active v1", "candidate v2"),
        domain.run("commit", "active v1", "idle"),
    ]
    assert domain.listed() == [entry(domain)]

    replies.append(domain.destroy())

    assert domain.listed() == []
    assert [reply.json() for reply in replies] == [
        {"status": "completed", "message": f"{name} successfully finished"}
        for name in ("Init", "Warmup", "Promote", "Rollback", "Commit", "Destroy Domain")
    ]


def test_names_are_free_again_after_destroy(maas, domain):
    domain.init().destroy()

    swapped = Domain(maas, domain.peer, domain.origin).init()

    assert swapped.listed() == [entry(swapped)]


def test_init_again_changes_nothing(domain):
    domain.init()
    domain.controller = unique("controller")

    domain.init()

    assert domain.listed() == [entry(domain)]


@pytest.mark.parametrize(
    ("origin", "peer", "controller"),
    [
        ("{origin}", "{new}", ""),
        ("{new}", "{peer}", ""),
        ("{peer}", "{origin}", ""),
        ("{new}", "{controller}", ""),
        ("{new}", "{new}-b", "{origin}"),
        ("{new}", "{PEER}", ""),
    ],
)
def test_namespace_belongs_to_one_domain(maas, domain, origin, peer, controller):
    domain.controller = unique("controller")
    domain.init()
    names = {**vars(domain), "new": unique("new"), "PEER": domain.peer.upper()}
    rival = Domain(maas, *(name.format(**names) for name in (origin, peer, controller)))

    rival.run("init-domain", expect=differs("platform D10", ours=409, original=500))

    assert entry(rival, rival.controller) not in rival.listed()
    assert domain.listed() == [entry(domain, domain.controller)]


def test_init_with_another_peer_is_refused_without_a_controller_too(maas, domain):
    domain.init()

    Domain(maas, domain.origin, unique("new")).run(
        "init-domain", expect=differs("platform D10", ours=409, original=200)
    )

    assert domain.listed() == [entry(domain)]


@pytest.mark.parametrize("member", ["peer", "controller"])
def test_members_must_differ(domain, member):
    setattr(domain, member, domain.origin.upper())

    domain.run("init-domain", expect=differs("platform D10", ours=409, original=500))

    assert domain.listed() == []


def test_warmup_adopts_a_controller_once(domain):
    domain.init()
    domain.controller = adopted = unique("controller")
    domain.run("warmup")

    for domain.controller in unique("other"), "":
        domain.run("warmup", expect=400)
        domain.run("promote", expect=200)

    assert domain.listed() == [entry(domain, adopted)]


@pytest.mark.parametrize(("origin", "peer"), [("new", "peer"), ("origin", "new"), ("peer", "origin")])
def test_only_the_registered_pair_is_found(maas, domain, origin, peer):
    names = {**vars(domain.init()), "new": unique("new")}
    stranger = Domain(maas, names[origin], names[peer])

    for operation in TRANSITIONS:
        stranger.run(operation, expect=404)
    stranger.destroy(expect=404)

    assert domain.listed() == [entry(domain)]


@pytest.mark.parametrize("operation", ["init-domain", *TRANSITIONS])
def test_malformed_state_is_400(domain, operation):
    valid = domain.init().state()["BGState"]
    side = valid["peerNamespace"]

    for change in (
        {"originNamespace": None},
        {"peerNamespace": None},
        {"peerNamespace": {**side, "name": ""}},
        {"peerNamespace": {**side, "state": None}},
        {"peerNamespace": {**side, "state": "IDLE"}},
        {"peerNamespace": {**side, "version": "2"}},
        {"peerNamespace": {**side, "version": "v2.1"}},
        {"updateTime": None},
        {"updateTime": "yesterday"},
    ):
        reply = domain.operator.post(f"{OPERATION}/{operation}", {"BGState": {**valid, **change}})
        assert reply.status_code == 400, change
    domain.operator.post(f"{OPERATION}/{operation}", "not json", expect=400)


@ours_only("platform D8")
def test_body_without_a_state_is_400(domain):
    for operation in "init-domain", *TRANSITIONS:
        domain.operator.post(f"{OPERATION}/{operation}", {}, expect=400)


def test_destroy_needs_both_names(domain):
    domain.init()

    for body in {"originNamespace": domain.origin}, {"peerNamespace": domain.peer}, "not json":
        domain.operator.delete(f"{OPERATION}/destroy-domain", body, expect=400)

    assert domain.listed() == [entry(domain)]


def test_switch_needs_an_active_side_and_commit_an_idle_one(domain):
    domain.init()

    domain.run("promote", "legacy v1", "candidate v2", expect=400)
    domain.run("rollback", "legacy v1", "candidate v2", expect=400)
    domain.run("commit", "legacy v1", "active v2", expect=400)


def test_order_of_operations_is_not_checked(domain):
    domain.init()

    for operation in reversed(TRANSITIONS):
        domain.run(operation, "idle", "active V7", expect=200)


def test_who_may_call(maas, domain):
    wrong_password = maas.account(domain.origin, roles=["bgoperator"])
    wrong_password.auth = wrong_password.auth[0], "wrong"

    assert every_route_as(domain.operator.acting_in(None), domain) == {200}
    assert every_route_as(maas.manager, domain) == {differs("platform D2", ours=200, original=403)}
    assert every_route_as(maas.anonymous, domain) == {differs("platform D2", ours=403, original=200)}
    assert every_route_as(maas.account(domain.origin), domain) == {403}
    assert every_route_as(wrong_password, domain) == {403}


def test_setting_opens_the_routes_to_anonymous_operators(new_maas):
    maas = new_maas(SECURITY_ANONYMOUS_ROUTES="bluegreen")

    assert maas.anonymous.get(f"{OPERATION}/list-domains", expect=200).json() == []
    assert every_route_as(maas.anonymous, Domain(maas, "shop", "shop-b")) == {200}


def test_account_of_one_member_acts_in_the_others_while_the_domain_exists(maas, domain):
    def statuses():
        return {agent.acting_in(name).get("tenants").status_code for name in (domain.peer, domain.controller)}

    agent = maas.account(domain.origin)
    domain.controller = unique("controller")
    assert statuses() == {403}

    domain.init()
    assert statuses() == {200}

    domain.destroy()
    assert statuses() == {403}


def test_domain_outlives_its_namespaces(maas, domain):
    domain.init()

    for namespace in domain.origin, domain.peer:
        maas.manager.delete("namespace", {"namespace": namespace}, expect=200)

    assert domain.listed() == [entry(domain)]
