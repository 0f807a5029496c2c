# Deletes the definition of tenant-topic.yaml, and every tenant's topic with its messages.
# Send to POST /api/v1/config, or embed in an aggregated config. Production mode refuses it.

apiVersion: nc.maas.kafka/v2
kind: tenant-topic-delete
spec:
  classifier:
    name: invoices
    namespace: ${NAMESPACE}
  # With `true`, MaaS forgets the topics and the broker keeps them.
  leaveRealTopicIntact: false
