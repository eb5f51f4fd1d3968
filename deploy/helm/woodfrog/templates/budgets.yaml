{{- /* An embedder is ready once its model is loaded, so a drain waits for that before the next. */}}
{{- range $service := list "memory" "embedder" }}
{{- if gt (int (get $.Values $service).replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "woodfrog.metadata" (list $ $service) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "woodfrog.selector" $service | nindent 6 }}
{{- end }}
{{- end }}
