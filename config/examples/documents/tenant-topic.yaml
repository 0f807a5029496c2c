# One topic for each tenant: now for those that are known, and later for each that /api/v2/synchronize-tenants adds.
# Send to POST /api/v1/config, or embed in an aggregated config.

apiVersion: nc.maas.kafka/v2
kind: tenant-topic
spec:
  # A microservice adds the tenantId. The topics are named maas.<namespace>.<tenantId>.invoices; a `name` of your own
  # must hold {{tenantId}}.
  classifier:
    name: invoices
    namespace: ${NAMESPACE}
  # The settings of a topic, or a `template`.
  numPartitions: 2
