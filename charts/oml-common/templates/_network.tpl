{{/* NetworkPolicies: a pod may do what its own allows, and nothing else. */}}

{{/* (list $ COMPONENT…): the peers that are these components of any release, here or in another region. */}}
{{- define "oml.peers" -}}
{{- $root := first . -}}
- namespaceSelector:
    matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: In
        values: {{ prepend $root.Values.networkPolicy.namespaces $root.Release.Namespace | uniq | toJson }}
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: oml}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: {{ rest . | toJson }}}
{{- range $root.Values.networkPolicy.remoteCidrs }}
- ipBlock: {cidr: {{ . | quote }}}
{{- end }}
{{- end }}

{{/* (list $ COMPONENT TEMPLATE): TEMPLATE names one that gives `ingress`, `egress` and perhaps `annotations`. */}}
{{- define "oml.networkPolicy" -}}
{{- $root := index . 0 }}{{ $policy := $root.Values.networkPolicy }}
{{- if $policy.enabled -}}
{{- $rules := include (index . 2) $root | fromYaml }}
{{- with $rules.Error }}{{ fail . }}{{ end }}
{{- $ingress := $rules.ingress | default list }}
{{- /* A rule without peers would admit everyone. */}}
{{- if and $root.Values.metrics.existingSecret $policy.monitoring }}
{{- $ingress = append $ingress (dict "from" $policy.monitoring "ports" (list (dict "port" "ops"))) }}
{{- end }}
{{- $dns := dict "to" $policy.dns "ports" (list (dict "port" 53 "protocol" "UDP") (dict "port" 53 "protocol" "TCP")) -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "oml.metadata" . | nindent 2 }}
  {{- with $rules.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  podSelector:
    matchLabels: {{- include "oml.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- with $ingress }}
  ingress: {{- toYaml . | nindent 4 }}
  {{- end }}
  egress: {{- concat (list $dns) ($rules.egress | default list) $policy.extraEgress | toYaml | nindent 4 }}
{{- end }}
{{- end }}
