"""Who a caller is: nobody, what Kubernetes says, what a custom endpoint says, or the master token's uid."""

import pytest
from bus.authenticator import Authenticator, user
from bus.steps import exists, refused
from harness import eventually
from harness.bus import MASTER, Client
from harness.certificates import Certificate, mount


@pytest.fixture(params=["kubernetes", "custom"])
def method(request, authenticator, tmp_path):
    return authenticator.kubernetes(tmp_path) if request.param == "kubernetes" else authenticator.custom()


def uid(client):
    return client.get("/v1/whoami")["uid"]


def test_with_no_method_everyone_is_anonymous(open_bus, channel):
    caller = user(open_bus, "ann")

    assert caller.post(f"{channel}/messages", message="a")["publisher_uid"] is None
    found = caller.get("/v1/whoami")
    assert (found["uid"], found["permissions_enforced"]) == (None, False)


def test_the_uid_is_recorded_and_without_permissions_anyone_may_do_anything(new_bus, method):
    bus = new_bus(**method)
    ann, bob = user(bus, "ann"), user(bus, "bob")

    assert ann.get("c")["owner_uid"] == "ann"
    assert bob.post("c/messages", message="a")["publisher_uid"] == "bob"
    assert bob.post("c/cursors")["originator_uid"] == "bob"
    assert bob.put("c/subscriptions/s")["subscriber_uid"] == "bob"
    for nobody in bus.client, bus.bearer("rejected"):
        assert nobody.post("c/messages", message="b")["publisher_uid"] is None
        assert nobody.put("c", default_max_reads=1)["owner_uid"] == "ann"


def test_auth_required_refuses_all_but_known_callers(new_bus, method):
    bus = new_bus(**method, AUTH_REQUIRED="1")

    for header in None, "", "Bearer", "Bearer rejected", "Basic !!!", "Basic Og==", "Bearer \xff":
        refused(Client(bus.url, header).call("GET", "c"), 403)

    assert not exists(user(bus, "ann"), "c")
    made = user(bus, "ann").get("c")
    assert (made["authentication_required"], made["permission_required"]) == (True, False)
    assert user(bus, "bob").publish("c", "a")


def test_a_uid_is_cached_so_only_new_callers_feel_an_outage(new_bus, authenticator, method):
    bus = new_bus(**method, **MASTER, LOG_LEVEL="debug")
    assert [uid(user(bus, name)) for name in ("ann", "ann", "bob", "ann")] == ["ann", "ann", "bob", "ann"]
    assert uid(bus.master) == "master"
    assert len(authenticator.asked) == 2

    authenticator.status = 500
    refused(user(bus, "eve").call("GET", "/v1/whoami"), 503)
    authenticator.status = None
    assert uid(user(bus, "eve")) == "eve"

    authenticator.stop()
    assert "user-joe" not in refused(user(bus, "joe").call("GET", "/v1/whoami"), 503)
    assert (uid(user(bus, "ann")), uid(bus.master)) == ("ann", "master")
    for secret in "user-ann", "user-joe", MASTER["AUTH_MASTER_TOKEN"], authenticator.service_token:
        assert secret not in bus.log.read_text()


def test_the_cache_expires(new_bus, authenticator):
    ann = user(new_bus(**authenticator.custom(), AUTH_CACHE_EXPIRATION="1"), "ann")
    assert uid(ann) == "ann"

    authenticator.status = 401

    eventually(lambda: uid(ann) is None, 5)


def test_a_custom_endpoint_gets_the_whole_header_and_may_reject_in_three_ways(new_bus, authenticator):
    bus = new_bus(**authenticator.custom())

    assert uid(Client(bus.url, "Token user-ann")) == "ann"
    assert authenticator.asked == ["Token user-ann"]
    for authenticator.status in 401, 403, 404:
        assert uid(user(bus, f"bob{authenticator.status}")) is None


def test_an_authenticator_cannot_name_a_caller_into_a_keys_rights(guarded_bus, channel):
    guarded_bus.master.put(f"{channel}/keys/app", secret="0123456789abcdef")

    refused(user(guarded_bus, "key:app").call("POST", f"{channel}/messages", {"message": "a"}), 403)


def test_the_bus_reads_its_own_kubernetes_token_again_after_a_rotation(new_bus, authenticator, tmp_path):
    bus = new_bus(**authenticator.kubernetes(tmp_path))
    assert uid(user(bus, "ann")) == "ann"

    authenticator.service_token = "rotated"
    authenticator.kubernetes(tmp_path)

    assert uid(user(bus, "bob")) == "bob"


def test_kubernetes_over_https_must_match_the_ca_file(new_bus, tmp_path):
    authority = Certificate()
    mount(tmp_path / "tls", authority.issue().files())
    with Authenticator(tmp_path / "tls") as authenticator:
        for trusted, status in (Certificate(), 503), (authority, 200):
            (tmp_path / "ca.crt").write_bytes(trusted.pem)
            user(new_bus(**authenticator.kubernetes(tmp_path)), "ann").call("GET", "/v1/whoami", expect=status)

        assert authenticator.asked == ["user-ann"]


def test_the_master_token_needs_no_authenticator(new_bus):
    bus = new_bus(**MASTER)

    found = bus.master.get("/v1/whoami")

    assert (found["uid"], found["permissions_enforced"]) == ("master", True)
    assert set(found["global"]) == {"global_admin", "channel_admin", "reader"}
    for near in MASTER["AUTH_MASTER_TOKEN"][:-1], MASTER["AUTH_MASTER_TOKEN"] + "0", "master":
        refused(bus.bearer(near).call("GET", "c"), 403)


@pytest.mark.parametrize("spelling", ["AUTH_MASTER_BOOTSTRAP", "AUTH_MASTER_BOOSTRAP"])
def test_the_bootstrap_uid_turns_permissions_on(new_bus, authenticator, spelling):
    bus = new_bus(**authenticator.custom(), **{spelling: "root"})

    made = user(bus, "root").get("c")

    assert (made["owner_uid"], made["authentication_required"], made["permission_required"]) == ("root", True, True)
    refused(user(bus, "ann").call("GET", "c"), 403)
