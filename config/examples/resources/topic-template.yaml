# A topic template as a custom resource. POST /api/declarations/v1/apply applies it.
# DELETE on that path deletes it, once no topic uses it.

apiVersion: core.netcracker.com/v1
kind: MaaS
subKind: TopicTemplate
metadata:
  # What topics give as their `template`.
  name: compacted
  namespace: demo
spec:
  numPartitions: 2
  replicationFactor: inherit
  configs:
    cleanup.policy: compact
