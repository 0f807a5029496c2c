# A vhost as a custom resource. POST /api/declarations/v1/apply applies it.
# To remove it, use DELETE /api/v2/rabbit/vhost.

apiVersion: core.netcracker.com/v1
kind: MaaS
subKind: VHost
metadata:
  name: alerts
  namespace: demo
# `instanceId`, `entities`, `policies` and `deletions`, as in a `vhost` document.
spec:
  entities:
    exchanges:
      - name: raised
        type: fanout
        durable: true
    queues:
      - name: pager
        durable: true
    bindings:
      - source: raised
        destination: pager
