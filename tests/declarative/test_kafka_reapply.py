"""A config that is applied again writes nothing to Kafka."""

from harness import ours_only
from harness.kafka_api import apply_v2, classifier, document, sync_tenants
from harness.platform_api import samples


@ours_only("kafka D9")
def test_the_same_config_again_makes_no_write(new_maas, kafka, ns):
    server = new_maas()
    server.register(kafka, "k1")
    agent = server.account(ns)
    sync_tenants(agent, "t1", "t2")

    def config(retention):
        # Kafka prints the first two in a way of its own, and the third is its default.
        configs = {"min.cleanable.dirty.ratio": "0.50", "cleanup.policy": "compact, delete", "preallocate": "FALSE"}
        specs = [
            ("topic", "bare", {}),
            ("topic", "counted", {"numPartitions": 2, "replicationFactor": 1, "configs": configs}),
            ("topic", "bounded", {"minNumPartitions": 2, "configs": {"retention.ms": retention}}),
            ("topic", "assigned", {"replicaAssignment": {"0": [1], "1": [1]}}),
            ("topic", "linked", {"template": "small"}),
            ("tenant-topic", "tenants", {"numPartitions": 1, "configs": configs}),
            ("lazy-topic", "lazy", {"template": "small"}),
        ]
        return [
            document("topic-template", {"name": "small", "configs": configs}),
            document("topic-delete", {"classifier": classifier(agent, "retired")}),
            *(document(kind, {"classifier": classifier(agent, name), **spec}) for kind, name, spec in specs),
        ]

    def writes():
        """Every request that changes a topic is counted under one of these."""
        methods = "createTopic", "updateTopic", "deleteTopic"
        return [sum(samples(server, "maas_kafka_helper_count", method=method)) for method in methods]

    apply_v2(agent, *config("60000"))
    assert writes() == [7, 0, 0]

    apply_v2(agent, *config("60000"))
    assert writes() == [7, 0, 0]

    apply_v2(agent, *config("70000"))
    assert writes() == [7, 1, 0]
