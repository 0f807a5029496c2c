"""Imported state on real brokers. What Qubership MaaS would have left there is made by hand."""

import hashlib
import json

import pytest
from harness import eventually
from harness.bluegreen import Domain, Namespace, Vhost, binding, exchange, queue, versioned
from harness.faults import together
from harness.qubership import qubership
from harness.rabbit_api import delivers, look_up
from harness.records import records
from importing.sample import find_topic, remarks, signed_in
from operations.calls import OPS, resume, scan, summary


@pytest.fixture
def old(postgres, kafka, rabbit, ns):
    with qubership(postgres, kafka, rabbit, prefix=f"{ns}-") as installation:
        yield installation


class Left(Vhost):
    """A vhost of the old database, put on the broker with its user."""

    def __init__(self, old, rabbit, name):
        with old.postgres.connect(old.database) as connection:
            query = 'select "user", password from rabbit_vhosts where vhost = %s'
            user, password = connection.execute(query, [name]).fetchone()
        super().__init__(rabbit, {"cnn": f"{rabbit.amqp_url}/{name}", "username": user, "password": password})
        password = password.removeprefix("plain:")
        self.uri = self.connection["cnn"].replace("//", f"//{user}:{password}@")
        self._call("PUT", "vhosts", name)
        self._call("PUT", "users", user, password=password, tags="policymaker")
        self._call("PUT", "permissions", name, user, configure=".*", write=".*", read=".*")

    def _call(self, method, *path, **body):
        self.rabbit.call(method, *path, json=body).raise_for_status()

    def add(self, kind, *names, **settings):
        for name in names:
            self._call("PUT", kind, self.name, name, **{"durable": True, **settings})

    def bind(self, source, kind, destination, **settings):
        self._call("POST", "bindings", self.name, "e", source, kind, destination, **settings)

    def add_router(self, name, kind, default, **versions):
        arguments = {"alternate-exchange": f"{name}-ae", "blue-green": "true"}
        self.add("exchanges", f"{name}-ae", type="fanout", durable=False)
        self.add("exchanges", name, type="headers", durable=False, arguments=arguments)
        self.bind(f"{name}-ae", kind, default)
        for version, destination in versions.items():
            self.bind(name, kind, destination, routing_key="*", arguments={"version": version})

    def add_shovel(self, name, source, queue, destination, /, **target):
        ends = {"src-uri": source.uri, "src-queue": queue, "dest-uri": destination.uri}
        ends |= {f"dest-{kind}": name for kind, name in target.items()}
        value = {"src-protocol": "amqp091", "dest-protocol": "amqp091", **ends}
        self._call("PUT", "parameters", "shovel", self.name, name, value=value)


def hold_scans(postgres, database, instance):
    """As another replica would that is scanning it."""
    scope = hashlib.sha256(json.dumps({"scan": ["kafka", instance]}, separators=(",", ":")).encode()).digest()
    with postgres.connect(database) as connection:
        connection.execute("insert into leases values (%s, gen_random_uuid(), now() + '1h')", [scope])


def planned(caller, text=None, query=""):
    """The changes of a plan that has no error. By default it is that of the namespace's own export."""
    text = text or caller.get(f"{OPS}/namespaces/{caller.namespace}/export", expect=200).text
    plan = caller.post(f"{OPS}/plan{query}", text, expect=200).json()
    assert plan["errors"] == []
    return {(each["action"], each["kind"], each["name"]) for each in plan["changes"]}


def test_topic_is_observed_at_its_first_look_up(old, target, new_maas, postgres, kafka, ns):
    shop = f"{ns}-shop"
    for name, partitions in ("orders", 3), ("clicks", 4), ("prices", 2), ("pinned", 2):
        kafka.create(f"maas.{shop}.{name}", partitions)
    assert old.import_into(target).returncode == 0
    hold_scans(postgres, target, "kafka-plain")
    server = new_maas(database=target)
    agent = signed_in(server, "shop-agent", shop)

    def ask(path, body):
        return agent.post(f"kafka/topic{path}", body, expect=200).json()

    found = together([lambda: find_topic(server, shop, "orders")] * 8)
    found.append(ask("", {"classifier": {"name": "clicks", "namespace": shop}}))
    found += ask("/watch-create", [{"name": "prices", "namespace": shop}])

    assert [each["actualSettings"]["numPartitions"] for each in found] == [3] * 8 + [4, 2]
    assert find_topic(server, shop, "reports")["actualSettings"] == {}
    topics = [body for kind, _, body in records(postgres, server) if kind == "topic"]
    seen = {
        each["classifier"]["name"]: each.get("mark")
        for each in topics
        if each["instance"] == "kafka-plain" and (each["observed"] or each.get("mark"))
    }
    assert seen == {"orders": None, "clicks": None, "prices": "drifted", "reports": "lost"}
    assert kafka.overrides(f"maas.{shop}.prices") == {} and not kafka.has(f"maas.{shop}.reports")


def test_nothing_comes_back_until_its_namespace_is_resumed(old, moved, kafka, rabbit, ns):
    shop = f"{ns}-shop"
    server = moved(old, DRIFT_MODE="repair", DRIFT_INTERVAL="1h")
    deployer = signed_in(server, "deployer", shop)

    found = scan(deployer, repair=True)

    assert {("topic", f"maas.{shop}.orders", "lost", False), ("vhost", f"maas.{shop}.jobs", "lost", False)} <= summary(
        found
    )
    assert [name for name in [*kafka.topics(), *rabbit.names("vhosts"), *rabbit.names("users")] if ns in name] == []

    resume(deployer, shop)
    scan(deployer, repair=True)

    partitions = {"orders": 1, "clicks": 2, "pinned": 2, "prices": 2, "reports": 2, "t1.invoices": 2, "t2.invoices": 2}
    made = {name: count for name, count in kafka.topics().items() if ns in name}
    assert made == {f"{shop}-payments": 3} | {f"maas.{shop}.{name}": count for name, count in partitions.items()}
    assert kafka.overrides(f"maas.{shop}.prices") == {"cleanup.policy": "compact"}
    connection = look_up(deployer, "jobs")["vhost"]
    assert connection["password"] == "plain:6d0cc0f7edb74be69aa32c44774d09d2"
    assert delivers(connection, key="paid.today")
    assert {name for name in rabbit.names("vhosts") if ns in name} == {f"maas.{shop}.jobs", f"maas.{shop}.t1.mail"}

    deployer.post(f"rabbit/recovery/{ns}-depot", expect=200)
    work = Vhost(rabbit, look_up(deployer.acting_in(f"{ns}-depot"), "work")["vhost"])
    assert work.lands("jobs", key="new") == ["todo-v1"]


def test_export_plans_nothing_and_pruning_spares_topics_and_definitions(old, moved, kafka, ns):
    shop = f"{ns}-shop"
    kafka.create(f"{ns}-partner.feed")
    agent = signed_in(moved(old), "shop-agent", shop)
    for broker in "kafka", "rabbit":
        agent.post(f"{broker}/recovery/{shop}", expect=200)
    template = {"apiVersion": "nc.maas.kafka/v2", "kind": "topic-template", "spec": {"name": "new"}}

    assert planned(agent, query="?prune=true") == set()
    assert {(action, kind) for action, kind, _ in planned(agent, template, "?prune=true")} == {
        ("create", "template"),
        *(("delete", kind) for kind in ("template", "exchange", "queue", "binding")),
    }


def test_what_the_peer_asked_for_first_outlasts_the_peer(old, target, new_maas, kafka, ns):
    blue, green = f"{ns}-blue", f"{ns}-green"
    for table, row in ("kafka_topics", 11), ("kafka_topic_definitions", 4):
        owned = f"namespace = '{green}', classifier = replace(classifier, '{blue}', '{green}')"
        old.execute(f"update {table} set {owned} where id = {row}")
    kafka.create(f"maas.{blue}.shared")
    done = old.import_into(target)
    server = new_maas(database=target)
    assert find_topic(server, green, "shared")["name"] == f"maas.{blue}.shared"

    signed_in(server, "deployer", green).delete("namespace", {"namespace": green}, expect=200)

    assert kafka.has(f"maas.{blue}.shared")
    assert find_topic(server, blue, "shared")["namespace"] == blue
    lazy = {"name": "on-demand", "namespace": blue}
    assert signed_in(server, "blue-agent", blue).post("kafka/lazy-topic", lazy).json()["classifier"] == lazy
    assert remarks(done, "Taken, with a note").keys() == {"kafka_topics, id 11", "kafka_topic_definitions, id 4"}


def test_versions_are_promoted_rolled_out_and_removed(old, moved, rabbit, ns):
    work = Left(old, rabbit, f"maas.{ns}-depot.work")
    work.add("queues", "dead", "todo-v1")
    work.add("exchanges", "jobs-v1", "jobs-v2", type="direct")
    work.add_router("jobs", "e", "jobs-v1", v1="jobs-v1", v2="jobs-v2")
    for source in "jobs-v1", "jobs-v2":
        work.bind(source, "q", "todo-v1", routing_key="new")
    waiting = work.send("jobs", key="new")
    server = moved(old)
    depot = Namespace(server, rabbit, f"{ns}-depot")
    assert scan(depot.agent) == []
    assert planned(depot.agent) == set()

    depot.set_status("v2")

    assert work.targets("jobs-ae") == ["jobs-v2"]
    assert work.exchanges() == {"jobs", "jobs-ae", "jobs-v2"}
    assert work.take("todo-v1") == [waiting]

    worker = versioned(queue("todo"), binding("jobs", "todo", routing_key="new"), classifier={"name": "work"})
    depot.roll_out("v3", worker=worker)
    depot.set_status("v3", legacy="v2")
    assert [work.lands("jobs", version, "new") for version in (None, "v2")] == [["todo-v3"], ["todo-v1"]]
    assert scan(depot.agent) == []


def test_domain_is_rolled_back_promoted_committed_and_warmed_up(old, moved, kafka, rabbit, ns):
    blue, green = f"{ns}-blue", f"{ns}-green"
    export = Left(old, rabbit, f"maas.{blue}.orders-exported")
    sides = {blue: Left(old, rabbit, f"maas.{blue}.orders"), green: Left(old, rabbit, f"maas.{green}.orders-v2")}
    waiting = {name: f"in-{name}-sq" for name in sides}
    export.add("queues", "out", *waiting.values())
    export.add_router("in", "q", waiting[green], v1=waiting[blue], v2=waiting[green])
    for name, side in sides.items():
        kafka.create(f"{name}.state", 2)
        side.add("exchanges", "in", type="fanout")
        side.add("queues", "inbox", "out")
        side.bind("in", "q", "inbox")
        export.add_shovel(f"out-{name}-exported", side, "out", export, queue="out")
        export.add_shovel(f"{waiting[name]}-{name}-exported", export, waiting[name], side, exchange="in")
    kafka.create(f"maas.{blue}.shared")
    server = moved(old)
    domain, namespace = Domain(server, blue, green, f"{ns}-switch"), Namespace(server, rabbit, green)
    assert scan(namespace.agent) == []
    assert [planned(namespace.agent.acting_in(side)) for side in sides] == [set(), set()]

    for operation, states, active in (
        ("rollback", ("active v1", "candidate v2"), blue),
        ("promote", ("legacy v1", "active v2"), green),
    ):
        domain.run(operation, *states)
        assert export.targets("in-ae") == [waiting[active]]
        assert [export.send("in")] == sides[active].receive("inbox")

    domain.run("commit", "idle", "active v2")
    assert export.shovels().keys() == {f"out-{green}-exported", f"{waiting[green]}-{green}-exported"}
    eventually(lambda: export.queues() == {"out", waiting[green]})
    assert not kafka.has(f"{blue}.state") and kafka.has(f"maas.{blue}.shared")

    namespace.declare(exchange("news", exported=True))
    domain.run("warmup", "candidate v3", "active v2")
    assert kafka.has(f"{blue}.state")
    assert export.version_routes("news") == {"v2": f"news-{green}-sq", "v3": f"news-{blue}-sq"}
