{{- if .Values.webhook.enabled }}
{{- $namespace := .Release.Namespace }}
{{- $trust := b64enc .Values.webhook.caBundle }}
{{- if not .Values.webhook.existingSecret }}
{{- /* A new certificate would leave the embedders unguarded until the supervisor's mount had it. */}}
{{- $files := (lookup "v1" "Secret" $namespace "webhook").data }}
{{- if not $files }}
{{- $made := genSelfSignedCert "woodfrog-webhook" nil (list (printf "webhook.%s.svc" $namespace)) 3650 }}
{{- $files = dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) }}
{{- end }}
{{- $trust = get $files "tls.crt" }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "woodfrog.metadata" (list . "webhook") | nindent 2 }}
type: kubernetes.io/tls
data: {{ toJson $files }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  # It is in no namespace, so each installation needs its own name.
  name: {{ eq $namespace "woodfrog" | ternary "woodfrog" (print "woodfrog-" $namespace) }}
  labels:
    {{- include "woodfrog.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.webhook.annotations }}
webhooks:
  {{- range $verb := list "delete" "evict" }}
  - name: {{ $verb }}.embedder.woodfrog
    {{- if eq $verb "delete" }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
    objectSelector:
      matchLabels:
        {{- include "woodfrog.selector" "embedder" | nindent 8 }}
    {{- else }}
    # An eviction passes no DELETE webhook, and carries none of its pod's labels.
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
    {{- end }}
    clientConfig:
      service: {name: webhook, namespace: {{ quote $namespace }}, port: 443}
      {{- with $trust }}
      caBundle: {{ . }}
      {{- end }}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote $namespace }}}
    # So that a cluster whose supervisor is down can still delete and drain.
    failurePolicy: Ignore
    timeoutSeconds: 10
    sideEffects: NoneOnDryRun
    admissionReviewVersions: [v1]
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "woodfrog.metadata" (list . "webhook") | nindent 2 }}
spec:
  selector:
    {{- include "woodfrog.selector" "supervisor" | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: webhook}
{{- end }}
