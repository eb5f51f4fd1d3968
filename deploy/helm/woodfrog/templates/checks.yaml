{{- /* What the schema cannot say in plain words. */}}
{{- with .Values }}
{{- if and (gt (int .memory.replicas) 1) (not .postgres.enabled) }}
{{- fail "memory.replicas above 1 needs postgres.enabled: a SQLite ledger has one owner" }}
{{- end }}
{{- if and (ne .vectorIndex "embedded") (not .postgres.enabled) }}
{{- fail (printf "vectorIndex %s needs postgres.enabled" .vectorIndex) }}
{{- end }}
{{- if and .http.ingress.enabled (not (and .http.enabled .http.ingress.host)) }}
{{- fail "http.ingress.enabled needs http.enabled and http.ingress.host" }}
{{- end }}
{{- if and .webhook.enabled .webhook.existingSecret (not (or .webhook.caBundle .webhook.annotations)) }}
{{- fail "webhook.existingSecret needs webhook.caBundle, or webhook.annotations that inject one: the API server would skip the webhook without a word" }}
{{- end }}
{{- end }}
