"""What the tests of drift scans share."""

from harness.kafka_api import ask
from harness.platform_api import samples
from harness.rabbit_api import binding, create, declare, exchange, queue, vhost_of

OFTEN = {"DRIFT_MODE": "repair", "DRIFT_INTERVAL": "500ms"}
# No scan that a test waits for can be the periodic one.
RARELY = {"DRIFT_MODE": "repair", "DRIFT_INTERVAL": "1h", "HEALTH_CHECK_INTERVAL": "300ms"}
OWNED = {"retention.ms": "60000"}
PATIENCE = 60


def furnish(agent):
    """Topic and vhost `orders`, which have one name on their brokers. Returns it, and the vhost's connection."""
    ask(agent, numPartitions=2, configs=OWNED)
    declare(agent, exchanges=[exchange()], queues=[queue()], bindings=[binding()])
    connection = create(agent, expect=200)
    return vhost_of(connection), connection


def lose(kafka, topic):
    """Does not wait to see it gone: it may be back already."""
    kafka.admin.delete_topics([topic])[topic].result(30)


def remove(rabbit, *path):
    assert rabbit.call("DELETE", *path).status_code == 204


def marked(server, status):
    """The gauge for `k1` and for `r1`."""
    return [sum(samples(server, "maas_drift_marked_entities", broker_id=id, status=status)) for id in ("k1", "r1")]


def repairs(server):
    return [sum(samples(server, "maas_drift_repairs_total", broker_id=id)) for id in ("k1", "r1")]


def update(server, broker, id, **changed):
    server.manager.put(f"{broker.kind}/instance", {**broker.registration(id), "default": True, **changed}, expect=200)
