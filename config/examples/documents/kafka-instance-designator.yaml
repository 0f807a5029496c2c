# Chooses the Kafka cluster for each new topic of a namespace. Send to POST /api/v1/config, or embed in an aggregated config.
#
# A namespace has one designator, which this replaces. Topics never move: asking for one that a designator now places
# elsewhere is refused.

apiVersion: nc.maas.kafka/v2
kind: instance-designator
spec:
  namespace: ${NAMESPACE}
  # The first selector that matches wins. Each instance must be registered; the sandbox has only one.
  selectors:
    # Any of name, namespace and tenantId, with the wildcards *, ? and [a-z].
    - classifierMatch:
        name: "audit-*"
      instance: sandbox-kafka
    - classifierMatch:
        tenantId: "eu-*"
      instance: sandbox-kafka
  # For the rest. Without it, the server's default instance.
  defaultInstance: sandbox-kafka
