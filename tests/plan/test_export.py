"""A namespace as documents."""

from harness import bluegreen
from harness.bluegreen import Namespace, exporting, plain, versioned
from harness.kafka_api import Domain, ask, designate, sync_tenants
from harness.platform_api import document, topic_document, topics_of, vhost_document
from harness.rabbit_api import binding, create, exchange, policy, queue
from operations.calls import OPS
from plan.calls import apply, export, plan, settle


def furnish(server, kafka, rabbit, ns):
    team = Namespace(server, rabbit, ns)
    agent = team.agent
    sync_tenants(agent, "t1")
    kafka.create(f"{ns}-theirs")
    odd = queue("no", arguments={"x-note": "${OTHER}: é\n", "x-max-length": 5})
    entities = {"exchanges": [exchange()], "queues": [queue(), odd], "bindings": [binding(), binding("#", "later")]}
    migrating = vhost_document(ns, "plain", entities={"queues": [queue("moves")]})
    apply(
        agent,
        [
            document("topic-template", name="small", numPartitions=2, configs={"retention.ms": "900000"}),
            topic_document(ns, template="small"),
            topic_document(ns, "inbox", "tenant-topic", minNumPartitions=2),
            topic_document(ns, "late", "lazy-topic", replicationFactor="inherit"),
            vhost_document(ns, "plain", entities=entities, policies=[policy()]),
            {**migrating, "pragma": {"on-change": "migrate"}},
        ],
    )
    ask(agent, "custom", name="{{namespace}}-custom", replicaAssignment={"0": [1]}, configs={"segment.ms": "700000"})
    ask(agent, "external", name=f"{ns}-theirs", externallyManaged=True)
    designate(agent, defaultInstance="k1")
    items = bluegreen.exchange("jobs"), bluegreen.queue("work"), bluegreen.binding("jobs", "work")
    team.roll_out("v1", worker={**versioned(*items), **plain(*exporting())})
    team.roll_out("v2", worker=versioned(*items))
    create(agent, "empty", "t1")
    return team


def test_export_has_an_empty_plan_and_rebuilds_the_namespace(new_server, kafka, rabbit, ns):
    def on_the_brokers():
        vhosts = [name for name in rabbit.names("vhosts") if ns in name]
        contents = {(it, kind): rabbit.names(kind, it) for it in vhosts for kind in ("exchanges", "queues", "policies")}
        return contents, {name: (count, kafka.overrides(name)) for name, count in kafka.topics().items() if ns in name}

    server = new_server()
    team = furnish(server, kafka, rabbit, ns)
    text, expected = export(team.agent), on_the_brokers()

    assert plan(team.agent, text, "?prune=true")["changes"] == []
    assert not [it for it in team.registrations().values() if it["user"] in text] and "password" not in text

    server.kill()
    kafka.sweep(f"maas.{ns}")
    rabbit.sweep(ns)
    manager = new_server().manager.acting_in(ns)
    settle(manager, text)
    assert on_the_brokers() == expected
    assert export(manager) == text


def test_each_side_of_a_domain_exports_what_it_sees(maas, ns, kafka):
    domain = Domain(maas, ns)
    domain.init()
    shared = [document("topic-template", name="small"), topic_document(ns, template="small")]
    apply(domain.origin, [*shared, topic_document(ns, "own", versioned=True), topic_document(ns, "l", "lazy-topic")])
    domain.warmup()

    for side in domain.origin, domain.peer:
        text = export(side)
        assert text.count("kind: ") == 4
        assert plan(side, text)["changes"] == []
    assert set(topics_of(kafka, ns)) == {"orders", "own"}


def test_agent_exports_only_what_it_reaches(maas, agent, ns):
    agent.get(f"{OPS}/namespaces/{ns}-b/export", expect=403)

    assert export(maas.manager, f"{ns}-b") == ""
