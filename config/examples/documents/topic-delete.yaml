# Deletes a topic of topic.yaml, with its messages. Send to POST /api/v1/config, or embed in an aggregated config.
# A topic that is absent is no error. Production mode refuses it.

apiVersion: nc.maas.kafka/v2
kind: topic-delete
spec:
  classifier:
    name: payments
    namespace: ${NAMESPACE}
  # With `true`, MaaS forgets the topic and the broker keeps it.
  leaveRealTopicIntact: false
