{{- if .Values.networkPolicy.enabled }}
# Outgoing traffic is left open: the addresses of the model hub, the API server and the databases
# are not known here.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "woodfrog.metadata" (list . "services") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: woodfrog}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: woodfrog}
      ports: [{port: 7450}, {port: 7451}, {port: 7452}]
    # Clients reach memory and the supervisor, and never an embedder.
    - from:
        - namespaceSelector:
            matchLabels: {woodfrog-client: "true"}
        {{- range .Values.networkPolicy.clients }}
        - {{ toJson . }}
        {{- end }}
      ports: [{port: 7450}, {port: 7452}{{ if .Values.http.enabled }}, {port: 7454}{{ end }}]
    - from:
        - namespaceSelector:
            matchLabels: {woodfrog-metrics: "true"}
      ports: [{port: 7460}, {port: 7461}, {port: 7462}]
{{- if .Values.webhook.enabled }}
---
# No selector names the API server in every cluster, so this port is open to all. Nothing that is
# sent to it can end a pod.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "woodfrog.metadata" (list . "webhook") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "woodfrog.selector" "supervisor" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7453}]
{{- end }}
{{- end }}
