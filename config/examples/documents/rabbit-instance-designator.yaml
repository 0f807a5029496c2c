# Chooses the RabbitMQ broker for each new vhost of a namespace. Send to POST /api/v1/config, or embed in an aggregated config.
#
# It has the keys of Kafka's designator. Vhosts that exist stay where they are.

apiVersion: nc.maas.rabbit/v2
kind: instance-designator
spec:
  namespace: ${NAMESPACE}
  selectors:
    - classifierMatch:
        name: "bulk-*"
      instance: sandbox-rabbit
  defaultInstance: sandbox-rabbit
