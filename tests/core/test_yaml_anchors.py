"""A repeated anchor, which the YAML parser would resolve to the wrong value."""

from harness import ours_only
from harness.platform_api import topics_of


@ours_only("platform D24")
def test_anchor_defined_twice_is_refused(agent, kafka, ns):
    document = """
apiVersion: nc.maas.kafka/v2
kind: topic
spec:
  classifier: {name: &a orders, namespace: "${NAMESPACE}"}
  configs:
    min.insync.replicas: &a 1
    max.message.bytes: &b 5
  numPartitions: *a
"""
    reply = agent.post("/api/v1/config", document)

    assert (reply.status_code, topics_of(kafka, ns)) == (400, {})
    assert "anchor" in reply.json()
