"""`maas quota`, `maas rotate`, and isolation in `maas instance`."""

import pytest
from harness import eventually, rabbit_api
from harness.kafka_api import ask, find, scram
from harness.services import amqp


def limits(shell, *name):
    """The rows of the limits that are in force."""
    return {limit: rest for limit, *rest in shell.rows("quota", "show", *name) if rest[1] != "-"}


@pytest.fixture
def own_server(new_maas, shell, kafka, ns):
    """With an instance `k` on the SCRAM port, and the options that registered it."""
    server = new_maas()
    root = shell.signed_in_as(server.manager)
    password = shell.write("password", "admin-secret")
    add = ["instance", "add", "kafka", "k", "--bootstrap", kafka.scram_address]
    add += [
        f"--{whose}-{option}" for whose in ("admin", "client") for option in ("user=admin", f"password-file={password}")
    ]
    yield server, root, add
    server.manager.delete("namespace", {"namespace": ns})


def test_limits_are_set_one_by_one_and_shown_against_use(as_manager, as_agent, agent, topic, ns):
    ask(agent, numPartitions=3)
    as_manager("quota", "set", ns, "--topics=1", "--queues=0")
    assert "only growth is refused" in as_manager("quota", "set", ns, "--partitions=2").stderr

    assert limits(as_agent) == {
        "topics": ["1", "1", "namespace"],
        "partitions": ["3", "2", "namespace"],
        "queues": ["0", "0", "namespace"],
    }
    assert as_agent.rows("get", "namespace", ns)[0][2:6] == ["1/1", "3/2", "0", "0/0"]
    refused = as_agent.fails("apply", "-f", "-", input=topic("more"))
    assert "may have 1 topic" in refused and "maas quota" in refused
    assert "lacks the role" in as_agent.fails("quota", "set", ns, "--topics=9")

    as_manager("quota", "unset", ns, "topics", "partitions")
    assert as_agent.json("quota", "show")["own"] == {"queues": 0}
    as_agent("apply", "-f", "-", input=topic("more"))
    as_manager("quota", "unset", ns, "--all")
    assert limits(as_agent) == {}


def test_the_default_fills_in_and_a_rate_needs_isolation(own_server, ns):
    _, root, add = own_server
    root("quota", "set", "*", "--topics=5", "--vhosts=2")
    assert "Nothing is registered" in root("quota", "set", ns, "--topics=7").stderr
    assert limits(root, "*") == {"topics": ["-", "5", "default"], "vhosts": ["-", "2", "default"]}
    assert limits(root, ns) == {"topics": ["0", "7", "namespace"], "vhosts": ["0", "2", "default"]}

    rates = ["quota", "set", ns, "--produce-rate=1000", "--consume-rate=2000"]
    assert "maas instance isolate" in root.fails(*rates)
    root(*add, "--isolation")
    root(*rates)
    root("quota", "unset", ns, "produce-rate")
    assert root.json("quota", "show", ns)["own"] == {"topics": 7, "consumeBytesPerSecond": 2000}


@pytest.mark.parametrize(
    "command",
    [
        "quota set shop",
        "quota set shop --topics=-1",
        "quota set shop --produce-rate=0",
        "quota set a,b --topics=1",
        "quota unset shop",
        "quota unset shop topic",
        "quota unset shop topics --all",
        "rotate start *",
        "rotate start shop --grace=15",
        "instance add kafka k --bootstrap=a:1 --isolation",
        "instance add kafka k --bootstrap=a:1 --admin-user=a --group-prefix=x",
        "instance isolate k --off --group-prefix=x",
    ],
)
def test_wrong_usage_is_refused_before_any_call(shell, command):
    assert shell(*command.split(), expect=2).stderr.startswith("error:")


def test_an_instance_in_use_is_switched_over_and_back(own_server, ns):
    server, root, add = own_server
    agent = server.account(ns)

    def state():
        [stored], [row] = server.manager.get("kafka/instances").json(), root.rows("get", "instances")
        assert stored["default"] and stored["credentials"] == {"admin": [scram()], "client": [scram()]}
        username = find(agent)["credential"]["client"][0]["username"]
        return row[3], stored.get("groupPrefix"), username.rpartition(".")[0] or username

    root(*add)
    ask(agent)
    assert state() == ("no", None, "admin")
    root("instance", "isolate", "k")
    assert state() == ("yes", "{{namespace}}.", f"maas.{ns}")
    root("instance", "isolate", "kafka/k", "--group-prefix=")
    root(*add, "--replace")
    assert state() == ("yes", "", f"maas.{ns}")
    root("instance", "isolate", "k", "--off")
    assert state() == ("no", None, "admin")
    root(*add, "--replace", "--isolation", "--group-prefix={{namespace}}-")
    assert state() == ("yes", "{{namespace}}-", f"maas.{ns}")
    assert "maas get instances" in root.fails("instance", "isolate", "absent")


def test_a_rotation_shows_who_lags_and_asks_before_it_cuts_them_off(as_agent, agent, ns):
    assert "rotate" in as_agent.fails("rotate", "start", ns)
    old = rabbit_api.create(agent)
    assert "no rotation is under way" in as_agent.fails("rotate", "end", ns, "--yes")

    with amqp(old):
        assert "The old users work until" in as_agent("rotate", "start", ns, "--grace=1h 30m").stdout
        assert "maas rotate end" in as_agent.fails("rotate", "start", ns)
        eventually(lambda: as_agent.json("rotate", "status")[0]["connections"])
        [connection] = as_agent.json("rotate", "status")[0]["connections"]
        shown = as_agent("rotate", "status").stdout
    assert ", in 1h 29m" in shown and connection["name"] in shown
    assert [old["username"], "r1", rabbit_api.vhost_of(old), "1"] in map(str.split, shown.splitlines())

    assert "pass --yes" in as_agent.fails("rotate", "end", ns)
    assert rabbit_api.can_connect(old)
    as_agent.on_terminal("rotate", "end", ns, answers=[(f"Type '{ns}'", lambda: ns)])
    assert not rabbit_api.can_connect(old) and rabbit_api.can_connect(rabbit_api.look_up(agent)["vhost"])
    assert "No rotation is under way" in as_agent("rotate", "status").stderr
