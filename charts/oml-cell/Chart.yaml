apiVersion: v2
name: oml-cell
description: One cell of Open Memory Lab, with its servers, indexer, lakewriter, reconciler and migration
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.29.0-0"
dependencies:
  - name: oml-common
    version: 0.1.0
