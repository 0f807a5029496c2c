"""Settings, and accounts and instances given at start-up."""

import json

import pytest
from harness import ours_only
from harness.platform_api import classifier, topics_of, vhosts_of
from harness.server import Caller

MANAGER = {"MAAS_ACCOUNT_MANAGER_PASSWORD": "manager-secret"}


def accounts(caller):
    found = caller.get("auth/accounts", expect=200).json()
    return {account["username"]: (account["namespace"], sorted(account["manager"])) for account in found}


def defaults(server, kind):
    """Whether each instance is the default, by id."""
    return {each["id"]: each["default"] for each in server.manager.get(f"{kind}/instances", expect=200).json()}


@pytest.mark.parametrize(
    "setting",
    [
        {"EXECUTION_MODE": "sideways"},
        {"DB_CIPHER_KEY": ""},
        pytest.param({"DB_CIPHER_KEY": "too-short"}, marks=ours_only("platform D7")),
        pytest.param({"SECURITY_ANONYMOUS_ROUTES": "everything"}, marks=ours_only("platform D1")),
        pytest.param({"DRIFT_MODE": "delete"}, marks=ours_only("platform D19")),
        pytest.param({"MAAS_KAFKA_INSTANCE_BODY": "{not json"}, marks=ours_only("platform D11")),
    ],
    ids=lambda setting: " ".join(*setting.items()),
)
def test_bad_setting_aborts_start_up(new_maas, setting):
    with pytest.raises(ChildProcessError):
        new_maas(manager=False, **setting)


@ours_only("platform D11")
def test_fresh_server_is_usable_with_no_manual_step(new_maas, kafka, rabbit, ns):
    server = new_maas(
        manager=False,
        **MANAGER,
        MAAS_DEPLOYER_CLIENT_PASSWORD="deployer-secret",
        MAAS_KAFKA_INSTANCE_BODY=json.dumps(kafka.registration("east")),
        MAAS_RABBIT_INSTANCE_BODY=json.dumps(rabbit.registration("west")),
    )
    deployer = Caller(server.url, ("client", "deployer-secret"), ns)

    deployer.post("kafka/topic", {"classifier": classifier(ns)}, expect=201)
    deployer.post("rabbit/vhost", {"classifier": classifier(ns)}, expect=201)

    assert set(topics_of(kafka, ns)) == vhosts_of(rabbit, ns) == {"orders"}
    assert accounts(server.manager) == {
        "manager": ("_GLOBAL", ["manager"]),
        "client": ("_GLOBAL", ["agent", "manager"]),
    }
    server.anonymous.post("auth/account/manager", {"username": "stranger", "password": "x"}, expect=403)


@ours_only("platform D11")
def test_username_can_be_chosen_and_an_account_without_a_password_is_skipped(new_maas):
    server = new_maas(
        manager=False,
        **MANAGER,
        MAAS_ACCOUNT_MANAGER_USERNAME="ops",
        MAAS_DEPLOYER_CLIENT_USERNAME="deployer",
        MAAS_DEPLOYER_CLIENT_PASSWORD="",
    )
    assert set(accounts(Caller(server.url, ("ops", "manager-secret")))) == {"ops"}


@ours_only("platform D11")
def test_existing_account_only_has_its_password_reset(new_maas, ns):
    server = new_maas()
    agent = server.account(ns)
    username = agent.auth[0]

    server.stop()
    server.start(MAAS_DEPLOYER_CLIENT_USERNAME=username, MAAS_DEPLOYER_CLIENT_PASSWORD="new-secret")

    agent.post("rabbit/vhost/get-by-classifier", classifier(ns), expect=403)
    Caller(server.url, (username, "new-secret"), ns).post("rabbit/vhost/get-by-classifier", classifier(ns), expect=404)
    assert accounts(server.manager)[username] == (ns, ["agent"])


@ours_only("platform D11")
def test_instances_come_as_an_array_or_in_a_second_variable(new_maas, kafka, kafka2, rabbit, rabbit2):
    server = new_maas(
        MAAS_KAFKA_INSTANCE_BODY=json.dumps([kafka.registration("k1"), kafka2.registration("k2")]),
        MAAS_RABBIT_INSTANCE_BODY=json.dumps(rabbit.registration("r1")),
        MAAS_RABBIT_INSTANCE_BODY_2=json.dumps(rabbit2.registration("r2")),
    )
    assert defaults(server, "kafka") == {"k1": True, "k2": False}
    assert defaults(server, "rabbit") == {"r1": True, "r2": False}


@ours_only("platform D11")
def test_restart_updates_an_instance_but_keeps_the_default_chosen_since(new_maas, rabbit, rabbit2):
    server = new_maas(MAAS_RABBIT_INSTANCE_BODY=json.dumps(rabbit.registration("given") | {"default": True}))
    server.manager.post("rabbit/instance", rabbit.registration("chosen") | {"default": True}, expect=200)

    server.stop()
    server.start(MAAS_RABBIT_INSTANCE_BODY=json.dumps(rabbit2.registration("given") | {"default": True}))

    instances = server.manager.get("rabbit/instances", expect=200).json()
    assert {each["id"]: each["amqpUrl"] for each in instances} == {"given": rabbit2.amqp_url, "chosen": rabbit.amqp_url}
    assert defaults(server, "rabbit") == {"given": False, "chosen": True}


@ours_only("platform D11")
def test_unchanged_instance_is_not_checked_again_at_a_restart(new_maas, rabbit, ns):
    rabbit.call("PUT", "users", ns, json={"password": "secret", "tags": "administrator"}).raise_for_status()
    body = json.dumps(rabbit.registration("west") | {"user": ns, "password": "secret"})
    server = new_maas(MAAS_RABBIT_INSTANCE_BODY=body)

    server.stop()
    rabbit.call("DELETE", "users", ns).raise_for_status()
    server.start()

    assert defaults(server, "rabbit") == {"west": True}


@ours_only("platform D11")
def test_unhealthy_instance_aborts_start_up_without_printing_its_password(new_maas, rabbit):
    body = json.dumps(rabbit.registration("west") | {"password": "mistyped-secret"})

    with pytest.raises(ChildProcessError) as failure:
        new_maas(manager=False, MAAS_RABBIT_INSTANCE_BODY=body)

    assert "mistyped-secret" not in str(failure.value)
