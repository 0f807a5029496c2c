# A channel as a custom resource. POST /api/declarations/v1/apply applies it, and DELETE removes it with its messages.

apiVersion: core.netcracker.com/v1
kind: MaaS
subKind: Channel
metadata:
  name: refunds
  namespace: demo
# `instance` and the settings, as in a `channel` document.
spec:
  defaultMaxReads: 3
