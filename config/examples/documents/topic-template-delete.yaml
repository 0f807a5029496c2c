# Deletes the template of topic-template.yaml. Send to POST /api/v1/config, or embed in an aggregated config.
# Production mode refuses it.

# A template cannot go while a topic uses it. Delete the topic first, or declare it again without the template.
apiVersion: nc.maas.kafka/v2
kind: topic-delete
spec:
  classifier:
    name: clicks
    namespace: ${NAMESPACE}
---
apiVersion: nc.maas.kafka/v2
kind: topic-template-delete
spec:
  name: short-lived
