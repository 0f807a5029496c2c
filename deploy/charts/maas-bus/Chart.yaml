apiVersion: v2
name: maas-bus
description: The MaaS bus, which stores channels of messages in PostgreSQL
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
