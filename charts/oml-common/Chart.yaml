apiVersion: v2
name: oml-common
description: The templates that the charts of Open Memory Lab share. Each links to this folder
type: library
version: 0.1.0
