# A lazy topic's definition as a custom resource. POST /api/declarations/v1/apply applies it.
# To remove it, send its classifier to DELETE /api/v2/kafka/lazy-topic/definition.

apiVersion: core.netcracker.com/v1
kind: MaaS
subKind: LazyTopic
metadata:
  name: reports
  namespace: demo
spec:
  # Both counts are 1 unless given.
  numPartitions: 2
  replicationFactor: inherit
