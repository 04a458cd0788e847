{{- /* No name inside the cluster, which a public issuer would refuse. */}}
{{- include "oml.certificate" (list . "router" list) }}
