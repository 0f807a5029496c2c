apiVersion: v2
name: maas-server
description: The MaaS control plane, which hands out Kafka topics and RabbitMQ vhosts
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
