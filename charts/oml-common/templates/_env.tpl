{{/* Entries of a container's environment. */}}

{{/* (list NAME SECRET): a Secret's keys are named as the variables are. */}}
{{- define "oml.secretEnv" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 0 }}}
{{- end }}

{{/* What routers and servers need to be let in, and to check the control plane's signatures. */}}
{{- define "oml.clusterEnv" -}}
{{ include "oml.secretEnv" (list "OML_CLUSTER_TOKEN" .Values.cluster.existingSecret) }}
{{ include "oml.secretEnv" (list "OML_CONTROL_KEY" .Values.cluster.existingSecret) }}
{{- end }}

{{/* (list $ COMPONENT) */}}
{{- define "oml.tracingEnv" -}}
{{- $root := index . 0 }}
{{- if $root.Values.tracing.endpoint }}
- {name: OML_OTLP_ENDPOINT, value: {{ $root.Values.tracing.endpoint | quote }}}
{{- /* A router's parent is a client, which must not decide what is sampled. */}}
- {name: OTEL_TRACES_SAMPLER, value: {{ ternary "traceidratio" "parentbased_traceidratio" (eq (index . 1) "router") }}}
- {name: OTEL_TRACES_SAMPLER_ARG, value: {{ $root.Values.tracing.sampleRatio | quote }}}
- name: POD_NAME
  valueFrom:
    fieldRef: {fieldPath: metadata.name}
- {name: OTEL_RESOURCE_ATTRIBUTES, value: "k8s.namespace.name={{ $root.Release.Namespace }},k8s.pod.name=$(POD_NAME)"}
{{- end }}
{{- end }}
