"""A namespace as documents."""

import re

from harness import bluegreen
from harness.bluegreen import Namespace, exporting, plain, versioned
from harness.kafka_api import Domain, ask, designate, sync_tenants
from harness.platform_api import document, topic_document, topics_of, vhost_document
from harness.rabbit_api import binding, create, exchange, policy, queue
from operations.calls import OPS
from plan.calls import apply, brief, export, plan, settle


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
            topic_document(ns, "inbox", "tenant-topic", numPartitions=2, configs={"retention.ms": "900000"}),
            topic_document(ns, "late", "lazy-topic", replicationFactor="inherit"),
            vhost_document(ns, "plain", entities=entities, policies=[policy()]),
            {**migrating, "pragma": {"on-change": "migrate"}},
        ],
    )
    ask(agent, "custom", name="{{namespace}}-custom", replicaAssignment={"0": [1]}, configs={"segment.ms": "700000"})
    ask(agent, "external", name=f"{ns}-theirs", externallyManaged=True)
    ask(agent, "taken-over", configs={"segment.ms": "700000"})
    apply(agent, [topic_document(ns, name, configs={"retention.ms": "900000"}) for name in ("taken-over", "added-to")])
    ask(agent, "added-to", configs={"segment.ms": "700000"}, expect=200)
    grown = {"classifier": {"name": "inbox", "namespace": ns, "tenantId": "t1"}, "numPartitions": 3}
    agent.post("kafka/topic", {**grown, "configs": {"retention.ms": "-1"}}, expect=200)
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

    pruned = brief(plan(team.agent, topic_document(ns, "new"), "?prune=true"))

    server.kill()
    kafka.sweep(f"maas.{ns}")
    rabbit.sweep(ns)
    manager = new_server().manager.acting_in(ns)
    settle(manager, text)
    assert on_the_brokers() == expected
    assert export(manager) == text
    assert brief(plan(manager, topic_document(ns, "new"), "?prune=true")) == pruned


def test_service_that_reads_the_queues_of_a_removed_version_is_a_comment(maas, rabbit, ns):
    team = Namespace(maas, rabbit, ns)
    a, b = (versioned(bluegreen.exchange(it), bluegreen.queue(it), bluegreen.binding(it, it)) for it in "ab")
    team.roll_out("v1", a=a, b=b)
    team.roll_out("v2", a=a)
    team.set_status("v2")

    text = export(team.agent)

    assert plan(team.agent, text)["changes"] == []
    uncommented = re.sub("(?m)^# ", "", text[text.index("# ---") :])
    assert "create queue b-v2" in brief(plan(team.agent, uncommented))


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
