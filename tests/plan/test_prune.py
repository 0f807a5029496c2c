"""Pruning takes what documents declared and the input lacks, and nothing else."""

from harness.kafka_api import Domain, ask, ask_lazy, sync_tenants
from harness.platform_api import classifier, document, resource, topic_document, topics_of, vhost_document
from harness.rabbit_api import binding, exchange, policy, queue
from operations.calls import OPS
from plan.calls import apply, brief, messages, plan, settle

PRUNE = "?prune=true"


def test_all_that_documents_declared_goes(agent, ns, kafka, rabbit):
    sync_tenants(agent, "t1")
    kept = [topic_document(ns, "kept"), topic_document(ns, "mail", "tenant-topic")]
    entities = {"exchanges": [exchange()], "queues": [queue(), queue("stays")], "bindings": [binding()]}
    dropped = [
        document("topic-template", name="small"),
        topic_document(ns, "old", template="small"),
        topic_document(ns, "inbox", "tenant-topic"),
        topic_document(ns, "late", "lazy-topic"),
        vhost_document(ns, entities=entities, policies=[policy()]),
    ]
    apply(agent, kept + dropped)
    body = [*kept, vhost_document(ns, entities={"queues": [queue("stays")]})]
    assert plan(agent, body)["changes"] == []

    planned = settle(agent, body, PRUNE)

    gone = ["template small", "topic old", "topic t1.inbox", "definition inbox", "definition late", "policy cap"]
    gone += ["exchange events", "queue billing", "binding events → billing, paid"]
    assert brief(planned) == {f"delete {what}!" for what in gone}
    assert set(topics_of(kafka, ns)) == {"kept", "t1.mail"}
    assert rabbit.names("queues", f"maas.{ns}.orders") == {"stays"}


def test_what_applications_made_stays_even_after_a_document_declared_it(agent, ns, kafka):
    apply(agent, [document("topic-template", name="small"), topic_document(ns, "late", "lazy-topic")])
    ask(agent, "own", template="small")
    ask(agent, "taken-over")
    ask_lazy(agent, "late")
    apply(agent, topic_document(ns, "taken-over", numPartitions=2))

    planned = settle(agent, topic_document(ns), PRUNE)

    assert brief(planned) == {"create topic orders", "delete definition late!"}
    assert "template 'small' is not in the input, and stays" in messages(planned["warnings"])
    assert set(topics_of(kafka, ns)) == {"orders", "own", "taken-over", "late"}


def test_what_the_other_side_of_a_domain_uses_stays(maas, ns):
    domain = Domain(maas, ns)
    domain.init()
    origin = maas.account(ns)
    apply(origin, [topic_document(ns, "shared"), topic_document(ns, "own", versioned=True)])

    planned = plan(origin, topic_document(ns), PRUNE)

    assert brief(planned) == {"create topic orders", "delete topic own!"}
    assert "other side" in messages(planned["warnings"])


def test_nothing_is_pruned_for_an_input_that_is_empty_or_has_errors(agent, ns):
    apply(agent, topic_document(ns))

    for body in "# nothing\n", topic_document(ns, numPartition=1), topic_document(ns, "new", template="missing"):
        reply = agent.post(f"{OPS}/apply{PRUNE}", body, expect=200).json()
        assert (reply["applied"], reply["changes"], len(reply["errors"])) == (False, [], 1)


def test_production_mode_refuses_pruning(new_server, ns):
    agent = new_server(PRODUCTION_MODE="true").account(ns)
    apply(agent, vhost_document(ns, entities={"queues": [queue()]}))

    assert "PRODUCTION_MODE" in messages(plan(agent, vhost_document(ns), PRUNE, clean=False)["errors"])


def test_definition_and_warmed_up_copy_of_an_application_stay(maas, ns):
    domain = Domain(maas, ns)
    domain.init()
    ask(domain.origin, "own", versioned=True)
    apply(domain.origin, topic_document(ns, "declared", versioned=True))
    domain.warmup()
    peer = domain.peer.namespace
    late = {"classifier": classifier(peer, "late"), "versioned": True}
    domain.peer.post("kafka/lazy-topic/definition", late, expect=201)

    planned = plan(domain.peer, topic_document(peer, versioned=True), PRUNE)

    assert brief(planned) == {"create topic orders", "delete topic declared!"}


def test_files_of_another_namespace_prune_nothing(maas, agent, ns):
    apply(agent, topic_document(ns))

    reply = plan(maas.manager.acting_in(ns), resource("VHost", f"{ns}-b"), PRUNE, clean=False)

    assert f"no document of namespace '{ns}'" in messages(reply["errors"]) and reply["changes"] == []


def test_dead_letter_exchange_in_use_stays(agent, ns):
    queues = [queue(arguments={"x-dead-letter-exchange": "events"})]
    apply(agent, vhost_document(ns, entities={"queues": queues, "exchanges": [exchange()]}))

    planned = plan(agent, vhost_document(ns, entities={"queues": queues}), PRUNE)

    assert planned["changes"] == [] and "refers to it" in messages(planned["warnings"])
