# One topic for each tenant, as a custom resource. POST /api/declarations/v1/apply applies it.
# DELETE on that path deletes the definition and every tenant's topic.

apiVersion: core.netcracker.com/v1
kind: MaaS
subKind: TenantTopic
metadata:
  name: receipts
  namespace: demo
spec:
  # Optional. It must hold {{tenantId}}, or the second tenant's topic would clash with the first's.
  topicNameTemplate: "{{namespace}}.{{name}}.{{tenantId}}"
  numPartitions: 2
