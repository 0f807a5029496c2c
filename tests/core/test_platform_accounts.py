"""Creating, listing, changing and deleting accounts."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import differs
from harness.platform_api import classifier
from harness.server import Caller


@pytest.fixture
def client(ns):
    return {"username": f"{ns}-app", "password": "first-secret", "namespace": ns, "roles": ["agent"]}


def can_log_in(server, username, password, namespace):
    caller = Caller(server.url, (username, password), namespace)
    status = caller.post("rabbit/vhost/get-by-classifier", classifier(namespace)).status_code
    assert status in (403, 404)
    return status == 404


def listed(server, username):
    accounts = server.manager.get("auth/accounts", expect=200).json()
    return [account for account in accounts if account["username"].lower() == username.lower()]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_first_manager_needs_no_credentials_but_the_second_does(new_maas, version):
    server, path = new_maas(manager=False), f"/api/{version}/auth/account/manager"

    reply = server.anonymous.post(path, {"username": "ops", "password": "secret"}, expect=201)
    assert reply.json() == {"username": "ops", "password": "***"}
    server.anonymous.post(path, {"username": "late", "password": "secret"}, expect=403)

    [account] = Caller(server.url, ("ops", "secret")).get("auth/accounts", expect=200).json()
    assert (account["username"], account["manager"], account["namespace"]) == ("ops", ["manager"], "_GLOBAL")


def test_racing_first_managers_have_one_winner(new_maas):
    server = new_maas(manager=False)

    def claim(number):
        return server.anonymous.post("auth/account/manager", {"username": f"ops{number}", "password": "x"}).status_code

    with ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(claim, range(6)))

    assert set(statuses) <= {201, 403}
    assert statuses.count(201) in differs("platform D6", ours=[1], original=range(1, 7))


def test_last_global_manager_cannot_be_deleted(new_maas, ns):
    server = new_maas()
    server.account(ns, ["manager"])

    status = differs("platform D6", ours=409, original=204)
    server.manager.delete("auth/account/client", {"username": "manager"}, expect=status)

    status = differs("platform D6", ours=403, original=201)
    server.anonymous.post("auth/account/manager", {"username": "stranger", "password": "x"}, expect=status)


def test_manager_that_is_not_the_last_can_be_deleted(maas, ns):
    maas.manager.post("auth/account/manager", {"username": ns, "password": "secret"}, expect=201)
    second = Caller(maas.url, (ns, "secret"))
    second.get("auth/accounts", expect=200)

    maas.manager.delete("auth/account/client", {"username": ns}, expect=204)
    second.get("auth/accounts", expect=403)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"username": "", "password": "secret"}, 400),
        ({"username": "no-password"}, 400),
        ({"username": "manager", "password": "other"}, 409),
        ({"username": "MANAGER", "password": "other"}, 409),
    ],
)
def test_manager_needs_a_free_name_and_a_password(maas, body, status):
    maas.manager.post("auth/account/manager", body, expect=status)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_client_is_created_once_and_then_confirmed(maas, client, ns, version):
    for status in 201, 200:
        reply = maas.manager.post(f"/api/{version}/auth/account/client", client, expect=status)
        assert reply.json() == {**client, "password": "***"}

    assert can_log_in(maas, client["username"], "first-secret", ns)


@pytest.mark.parametrize("change", [{"password": "other"}, {"namespace": "other"}, {"roles": ["agent", "manager"]}])
def test_taken_username_is_not_overwritten(maas, client, ns, change):
    maas.manager.post("auth/account/client", client, expect=201)

    maas.manager.post("auth/account/client", client | change, expect=differs("platform D10", ours=409, original=500))

    [account] = listed(maas, client["username"])
    assert (account["namespace"], account["manager"]) == (ns, ["agent"])
    assert can_log_in(maas, client["username"], "first-secret", ns)


@pytest.mark.parametrize("change", [{"username": ""}, {"password": ""}, {"namespace": ""}, {"roles": None}])
def test_client_needs_every_field(maas, client, change):
    maas.manager.post("auth/account/client", client | change, expect=400)
    assert not listed(maas, client["username"])


@pytest.mark.parametrize(("roles", "status"), [([], 201), (["admin"], differs("platform D10", ours=400, original=201))])
def test_account_without_a_known_role_can_do_nothing(maas, client, ns, roles, status):
    maas.manager.post("auth/account/client", client | {"roles": roles}, expect=status)
    assert not can_log_in(maas, client["username"], "first-secret", ns)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_list_shows_roles_and_namespace_but_no_secret(maas, client, ns, version):
    maas.manager.post("auth/account/client", client | {"roles": ["agent", "bgoperator"]}, expect=201)

    assert {
        "username": client["username"],
        "manager": ["agent", "bgoperator"],
        "salt": "***",
        "password": "***",
        "namespace": ns,
        "DomainNamespaces": None,
        **differs("platform D10", ours={"roles": ["agent", "bgoperator"]}, original={}),
    } in maas.manager.get(f"/api/{version}/auth/accounts", expect=200).json()


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_deleted_account_is_refused_at_once(maas, client, ns, version):
    maas.manager.post("auth/account/client", client, expect=201)
    assert can_log_in(maas, client["username"], "first-secret", ns)

    for _ in "existing", "already gone":
        maas.manager.delete(f"/api/{version}/auth/account/client", {"username": client["username"]}, expect=204)
        assert not can_log_in(maas, client["username"], "first-secret", ns)


def test_delete_needs_a_username(maas):
    maas.manager.delete("auth/account/client", {}, expect=400)


def test_new_password_is_the_raw_body_and_replaces_the_old_at_once(maas, client, ns):
    maas.manager.post("auth/account/client", client, expect=201)
    assert can_log_in(maas, client["username"], "first-secret", ns)

    reply = maas.manager.put(f"auth/account/manager/{client['username']}/password", '"a:b c"', expect=200)

    assert reply.text == ""
    assert not can_log_in(maas, client["username"], "first-secret", ns)
    assert can_log_in(maas, client["username"], '"a:b c"', ns)


def test_password_change_needs_a_password_and_a_known_account(maas, agent, ns):
    maas.manager.put(f"auth/account/manager/{agent.auth[0]}/password", "", expect=400)
    maas.manager.put(f"auth/account/manager/{ns}/password", "secret", expect=404)


def test_name_in_another_case_is_taken(maas, client):
    maas.manager.post("auth/account/client", client, expect=201)
    twin = client | {"username": client["username"].upper(), "password": "other"}

    maas.manager.post("auth/account/client", twin, expect=differs("platform D10", ours=409, original=201))


def test_password_change_and_deletion_ignore_the_case_of_the_name(maas, agent):
    name = agent.auth[0].upper()

    maas.manager.put(
        f"auth/account/manager/{name}/password", "x", expect=differs("platform D10", ours=200, original=404)
    )

    maas.manager.delete("auth/account/client", {"username": name}, expect=204)
    assert len(listed(maas, name)) == differs("platform D10", ours=0, original=1)


def test_accounts_survive_a_restart(new_maas, ns):
    server = new_maas()
    username, password = server.account(ns).auth

    server.kill()
    server.start()

    assert can_log_in(server, username, password, ns)
    server.anonymous.post("auth/account/manager", {"username": "stranger", "password": "x"}, expect=403)
