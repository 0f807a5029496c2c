# What one application needs from its brokers. `maas sandbox up` applies this file to the namespace `demo`.
#
# A deployer sends it to POST /api/v1/config. MaaS creates what is missing, so sending it again is safe, and replaces
# ${NAMESPACE} with the namespace of the request.

apiVersion: nc.maas.kafka/v1
kind: topic
spec:
  # A microservice asks for the topic by this classifier. On the broker it is named maas.<namespace>.orders.
  classifier:
    name: orders
    namespace: ${NAMESPACE}
  numPartitions: 3
  # Any of Kafka's topic configs.
  configs:
    retention.ms: "86400000"
---
apiVersion: nc.maas.rabbit/v1
kind: vhost
spec:
  # The vhost maas.<namespace>.billing, with a user of its own.
  classifier:
    name: billing
    namespace: ${NAMESPACE}
  # Each element takes the fields of RabbitMQ's management API. One that you remove here stays on the broker.
  entities:
    exchanges:
      - name: events
        type: topic
        durable: true
    queues:
      - name: invoices
        durable: true
    bindings:
      - source: events
        destination: invoices
        routing_key: order.paid
