apiVersion: v2
name: oml-control
description: The control plane of Open Memory Lab, which knows which cell owns which tenant
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.29.0-0"
dependencies:
  - name: oml-common
    version: 0.1.0
