"""No secret reaches the log, or the database in clear."""

import json
from base64 import b64encode

import pytest
from harness import differs, unique
from harness.platform_api import classifier, vhost_document
from harness.server import Caller
from psycopg import sql


@pytest.fixture
def server(new_maas):
    return new_maas(LOG_LEVEL="debug")


@pytest.fixture
def secrets(server, kafka, rabbit, ns):
    """Puts every kind of secret through the server, in requests that succeed and that fail; returns them by name."""
    agent = server.account(ns)
    made = {name: unique("secret") for name in ("changed", "mistyped", "refused", "malformed", "kafka client")}

    server.register(rabbit, "west")
    server.manager.post("rabbit/instance", rabbit.registration("bad") | {"password": made["refused"]}, expect=400)
    server.manager.post("auth/account/client", json.dumps({"password": made["malformed"]})[:-1], expect=400)
    admin = {"type": "SCRAM", "username": "admin", "password": "plain:admin-secret"}
    app = {"type": "SCRAM", "username": "app", "password": f"plain:{made['kafka client']}"}
    instance = {"id": "east", "addresses": {"SASL_PLAINTEXT": [kafka.scram_address]}, "maasProtocol": "SASL_PLAINTEXT"}
    server.manager.post(
        "kafka/instance", instance | {"credentials": {"admin": [admin], "client": [admin, app]}}, expect=200
    )
    for kind in "kafka", "rabbit":
        server.manager.get(f"{kind}/instances", expect=200)

    agent.post("kafka/topic", {"classifier": classifier(ns)}, expect=201)
    vhost = agent.post("rabbit/vhost", {"classifier": classifier(ns)}, expect=201).json()
    agent.post("rabbit/vhost/search", {"namespace": ns}, expect=200)
    agent.post("/api/v1/config", vhost_document(ns, entities={"exchanges": [{"name": "x", "type": "bad"}]}), expect=500)

    Caller(server.url, (agent.auth[0], made["mistyped"]), ns).get("auth/accounts", expect=403)
    server.manager.put(f"auth/account/manager/{agent.auth[0]}/password", made["changed"], expect=200)
    server.stop()
    return made | {
        "manager": server.manager.auth[1],
        "account": agent.auth[1],
        "authorization header": b64encode(":".join(agent.auth).encode()).decode(),
        "broker admin": "admin-secret",
        "vhost": vhost["password"].removeprefix("plain:"),
        "cipher key": server.settings["DB_CIPHER_KEY"],
    }


def found_in(text, secrets):
    """The names of the secrets that appear as they are, in hex (as PostgreSQL prints bytes) or in base64."""
    return {
        name
        for name, secret in secrets.items()
        if any(form in text for form in (secret, secret.encode().hex(), b64encode(secret.encode()).decode()))
    }


def test_log_holds_no_secret_even_at_debug_level(server, secrets):
    log = server.log.read_text(errors="replace")
    leaks = {"changed", "refused", "malformed", "kafka client", "manager", "broker admin", "vhost"}

    assert log
    assert found_in(log, secrets) == differs("platform D8", ours=set(), original=leaks)


def test_database_holds_no_secret_in_clear(server, secrets, postgres, ns):
    with postgres.connect(server.database) as connection:
        tables = connection.execute("select schemaname, relname from pg_stat_user_tables").fetchall()
        queries = [sql.SQL("select t::text from {} t").format(sql.Identifier(*table)) for table in tables]
        dump = "\n".join(row for query in queries for (row,) in connection.execute(query))

    assert ns in dump
    assert found_in(dump, secrets) == differs("platform D7", ours=set(), original={"vhost"})
