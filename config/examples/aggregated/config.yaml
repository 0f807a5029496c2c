# The configs of all services of one application, in one request. Send to POST /api/v2/config.
# Documents run by kind, not as written: deletions, designators, templates, then the rest.

apiVersion: nc.maas.config/v2
kind: config
spec:
  # The namespace to act in. Without it, that of the X-Origin-Namespace header.
  namespace: ${NAMESPACE}
  # `base-namespace: core` would also join the composite of `core`, whose members reach each other's topics and vhosts.

  # Documents that belong to no service. Here and below they are text, hence the `|`.
  shared: |
    apiVersion: nc.maas.kafka/v2
    kind: topic-template
    spec:
      name: standard
      numPartitions: 3
      replicationFactor: inherit

  services:
    - serviceName: cart
      config: |
        apiVersion: nc.maas.kafka/v2
        kind: topic
        spec:
          classifier:
            name: carts
            namespace: ${NAMESPACE}
          template: standard

    - serviceName: warehouse
      config: |
        apiVersion: nc.maas.rabbit/v1
        kind: vhost
        spec:
          classifier:
            name: stock
            namespace: ${NAMESPACE}
          entities:
            queues:
              - name: reservations
                durable: true
