"""Composites that hold only some namespaces of a blue/green domain."""

from harness import ours_only
from harness.kafka_api import Domain, ask, classifier, document, find
from harness.platform_api import COMPOSITES, aggregate, members


@ours_only("platform D4")
def test_joining_through_the_peer_keeps_the_satellites_of_origin(maas, ns):
    maas.manager.post(COMPOSITES, {"id": ns, "namespaces": [ns, f"{ns}-shop"]}, expect=204)
    Domain(maas, ns).init()
    deployer = maas.account(f"{ns}-billing", covers="_GLOBAL")

    deployer.post("config", aggregate({"base-namespace": f"{ns}-peer"}), expect=200)

    assert {ns, f"{ns}-peer", f"{ns}-shop", f"{ns}-billing"} <= set(members(maas.manager, ns))


@ours_only("kafka D15")
def test_the_controllers_name_does_not_open_origin_to_its_composite(maas, ns):
    domain, satellite = Domain(maas, ns).init(), maas.account(f"{ns}-shop")
    composite = {"id": f"{ns}-ctl", "namespaces": [f"{ns}-ctl", f"{ns}-shop"]}
    maas.manager.post(COMPOSITES, composite, expect=204)
    topic, wanted = ask(domain.origin), classifier(domain.controller)
    change = {"classifier": wanted, "numPartitions": 2}

    satellite.post("kafka/topic/get-by-classifier", wanted, expect=403)
    satellite.post("kafka/topic", change, expect=403)
    satellite.post("/api/v1/config", [document("topic", change)], expect=500)
    satellite.post("/api/v1/config", [document("topic-delete", {"classifier": wanted})], expect=500)

    assert find(domain.origin) == topic
