apiVersion: v2
name: maas-agent
description: The MaaS agent of one application namespace
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
