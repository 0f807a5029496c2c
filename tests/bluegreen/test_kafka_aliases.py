"""What origin and peer share: topics, definitions, templates and the designator."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from harness import differs, ours_only
from harness.kafka_api import (
    Domain,
    ask,
    ask_lazy,
    classifier,
    declare,
    declare_template,
    delete,
    designate,
    find,
    names,
    search,
    sync_tenants,
)

FLUSH = {"flush.ms": "1000"}


@pytest.fixture
def pair(maas, ns):
    """The namespaces before they become a domain."""
    return Domain(maas, ns)


@pytest.fixture
def domain(pair):
    return pair.init()


def test_a_topic_created_in_a_domain_is_shared_at_once(domain, kafka, ns):
    topic = ask(domain.origin)

    assert ask(domain.peer, expect=200) == find(domain.peer) == topic
    assert search(domain.peer, classifier=classifier(domain.peer)) == [topic]
    assert search(domain.peer, namespace=domain.peer.namespace) == [topic]
    assert list(kafka.topics(f"maas.{ns}")) == [f"maas.{ns}.orders"]


def test_a_topic_created_by_the_peer_is_origins(domain, ns):
    topic = ask(domain.peer)

    owner = differs("kafka D4", ours=domain.origin, original=domain.peer)
    assert topic["name"] == f"maas.{ns}.orders"
    assert (topic["classifier"], topic["namespace"]) == (classifier(owner), owner.namespace)
    assert find(domain.origin) == find(domain.peer) == topic


def test_either_side_updates_the_shared_topic(domain, kafka):
    name = ask(domain.origin)["name"]
    declare(domain.peer, "topic", configs=FLUSH)
    assert kafka.overrides(name) == find(domain.origin)["requestedSettings"]["configs"] == FLUSH


def test_each_side_may_use_the_others_classifiers_once_there_is_a_domain(pair):
    ask(pair.origin, classifier=classifier(pair.peer), expect=403)
    pair.init()
    topic = ask(pair.origin, classifier=classifier(pair.peer))
    assert find(pair.peer, namespace=pair.origin.namespace) == topic


def test_older_topics_are_shared_both_ways_by_warmup(pair):
    from_origin, from_peer = ask(pair.origin, "first"), ask(pair.peer, "second")
    pair.init()
    assert (find(pair.peer, "first"), find(pair.origin, "second")) == (None, None)

    pair.warmup().warmup()

    assert find(pair.peer, "first") == from_origin
    owner = differs("kafka D4", ours=pair.origin, original=pair.peer)
    owned = {"classifier": classifier(owner, "second"), "namespace": owner.namespace}
    assert find(pair.origin, "second") == find(pair.peer, "second") == from_peer | owned


def test_warmup_refuses_a_classifier_that_both_sides_already_own(pair):
    origins, peers = ask(pair.origin), ask(pair.peer)
    pair.init().warmup(expect=differs("kafka D17", ours=409, original=500))
    assert (find(pair.origin), find(pair.peer)) == (origins, peers)


def test_older_definitions_and_templates_are_shared_by_warmup(pair, kafka, ns):
    declare_template(pair.origin, configs=FLUSH)
    declare(pair.origin, "lazy-topic", template="small")
    pair.init()
    ask_lazy(pair.peer, expect=400)
    ask(pair.peer, template="small", expect=400)

    pair.warmup()

    assert ask_lazy(pair.peer)["name"] == f"maas.{ns}.orders"
    assert kafka.overrides(f"maas.{ns}.orders") == FLUSH


def test_a_template_written_by_the_peer_is_stored_under_origin(domain, kafka, ns):
    declare_template(domain.peer)
    name = ask(domain.origin, template="small")["name"]

    declare_template(domain.peer, configs=FLUSH)

    assert kafka.overrides(name) == FLUSH
    (stored,) = domain.origin.get("kafka/topic-templates", expect=200).json()
    assert stored["namespace"] == ns
    assert domain.peer.get("kafka/topic-templates", expect=200).json() == []


def test_tenant_definitions_are_shared_and_tenants_are_not(domain, kafka, ns):
    declare(domain.origin, "tenant-topic")
    assert len(domain.peer.get("kafka/tenant-topics", expect=200).json()) == 1

    (entry,) = sync_tenants(domain.peer, "t1")

    assert names(entry["topics"]) == list(kafka.topics(f"maas.{ns}")) == [f"maas.{ns}.t1.orders"]
    assert find(domain.peer, tenantId="t1")["classifier"] == classifier(domain.origin, tenantId="t1")
    assert domain.origin.get("tenants", expect=200).json() == []


def test_one_designator_serves_both_sides_and_sees_origin(maas, domain, ns):
    designate(domain.peer, ({"namespace": domain.peer.namespace}, "k2"))

    assert ask(domain.origin, "first")["instance"] == ask(domain.peer, "second")["instance"] == "k2"
    deployer = maas.account(domain.peer.namespace, roles=["agent", "manager"])
    stored = deployer.get("kafka/instance-designator", expect=200).json()
    assert stored["namespace"] == stored["selectors"][0]["classifierMatch"]["namespace"] == ns


def test_the_peer_replaces_and_deletes_the_domains_designator(maas, domain):
    deployer = maas.account(domain.peer.namespace, roles=["agent", "manager"])
    designate(domain.origin, ({"name": "old"}, "k2"))

    designate(deployer, ({"name": "new"}, "k2"))
    selectors = deployer.get("kafka/instance-designator", expect=200).json()["selectors"]
    deployer.delete("kafka/instance-designator", expect=200)

    matched = sorted(selector["classifierMatch"]["name"] for selector in selectors)
    assert matched == differs("kafka D13", ours=["new"], original=["new", "old"])
    deployer.get("kafka/instance-designator", expect=differs("kafka D13", ours=404, original=200))


def test_the_controller_finds_origins_topic_under_its_own_namespace(domain):
    topic = ask(domain.origin)
    assert find(domain.controller) == find(domain.controller, namespace=domain.peer.namespace) == topic


def test_the_controller_cannot_create_under_its_own_namespace(domain, kafka, ns):
    ask(domain.controller, expect=403)
    assert kafka.topics(f"maas.{ns}") == {}


@ours_only("kafka D15")
def test_a_topic_forced_into_the_controller_namespace_is_origins(domain, ns):
    body, headers = {"classifier": classifier(domain.controller)}, {"X-Composite-Isolation": "disabled"}
    domain.controller.post("kafka/topic", body, headers=headers, expect=201)
    assert find(domain.origin)["name"] == f"maas.{ns}.orders"


def test_a_watch_answers_with_the_watched_classifier(domain):
    ask(domain.origin)
    for watcher in domain.peer, domain.controller:
        (topic,) = watcher.post("kafka/topic/watch-create?timeout=30s", [classifier(watcher)], expect=200).json()
        assert topic["classifier"] == classifier(differs("kafka D5", ours=watcher, original=domain.origin))


def test_a_watch_through_an_alias_is_woken(domain):
    path = f"kafka/topic/watch-create?timeout={differs('kafka D5', ours='30s', original='3s')}"
    with ThreadPoolExecutor() as pool:
        watcher = pool.submit(lambda: domain.peer.post(path, [classifier(domain.peer)], expect=200).json())
        assert not wait([watcher], timeout=1).done

        name = ask(domain.origin)["name"]

        assert names(watcher.result()) == differs("kafka D5", ours=[name], original=[])


def test_recovery_and_the_report_include_aliased_topics(domain, kafka):
    name = ask(domain.origin)["name"]
    kafka.delete(name)

    (lost,) = domain.peer.get(f"kafka/discrepancy-report/{domain.peer.namespace}", expect=200).json()
    (added,) = domain.peer.post(f"kafka/recovery/{domain.peer.namespace}", expect=200).json()

    assert (lost["status"], added["status"], added["classifier"]) == ("absent", "added", classifier(domain.origin))
    assert kafka.has(name)


def test_deleting_by_an_alias_removes_the_topic(domain, kafka):
    name = ask(domain.origin)["name"]
    delete(domain.peer, classifier=classifier(domain.peer))
    assert (find(domain.origin), find(domain.peer), kafka.has(name)) == (None, None, False)


@pytest.mark.parametrize("creator", ["origin", "peer"])
@pytest.mark.parametrize("route", ["kafka/topic", "namespace"])
def test_clearing_the_peer_spares_shared_topics(maas, domain, kafka, route, creator):
    shared, own = ask(getattr(domain, creator))["name"], ask(domain.peer, "own", versioned=True)["name"]
    caller = maas.manager if route == "namespace" else domain.peer

    caller.delete(route, {"namespace": domain.peer.namespace}, expect=200)

    assert not kafka.has(own)
    assert kafka.has(shared) == bool(find(domain.origin)) == differs("kafka D4", ours=True, original=False)


def test_deleting_the_peer_namespace_spares_the_domains_template_and_designator(maas, domain):
    declare_template(domain.peer)
    designate(domain.peer, defaultInstance="k2")

    maas.manager.delete("namespace", {"namespace": domain.peer.namespace}, expect=200)

    assert ask(domain.origin, template="small")["instance"] == "k2"


def test_a_domain_with_topics_cannot_be_destroyed(domain):
    ask(domain.peer, versioned=True)
    domain.destroy(expect=409)

    delete(domain.peer, classifier=classifier(domain.peer))
    domain.destroy()

    ask(domain.origin)
    assert find(domain.peer) is None
