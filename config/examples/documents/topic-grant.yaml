# Shares a topic with another namespace. Its owner sends this to POST /api/v1/config, or embeds it in an aggregated config.

apiVersion: nc.maas.kafka/v2
kind: topic
spec:
  classifier:
    name: rates
    namespace: ${NAMESPACE}
---
apiVersion: nc.maas.kafka/v2
kind: topic-grant
spec:
  # A topic that exists by now.
  classifier:
    name: rates
    namespace: ${NAMESPACE}
  # This namespace may look the topic up. On an isolated instance its Kafka user also gets the ACLs.
  to: billing
  # `read`; `write`, which includes reading; or `none`, which revokes.
  access: read
