apiVersion: v2
name: oml-router
description: The routers of Open Memory Lab, which send each request to its tenant's cell
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.29.0-0"
dependencies:
  - name: oml-common
    version: 0.1.0
