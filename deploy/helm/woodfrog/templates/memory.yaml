{{- $me := list . "memory" }}
{{- $postgres := .Values.postgres.enabled }}
{{- $stores := quote .Values.postgres.existingSecret }}
{{- $volumes := dict }}
{{- if not $postgres }}
{{- $_ := set $volumes "data" .Values.memory.volume }}
{{- if .Values.backup.enabled }}
{{- $_ := set $volumes "backup" .Values.backup.volume }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "woodfrog.metadata" $me | nindent 2 }}
spec:
  replicas: {{ .Values.memory.replicas }}
  {{- if $postgres }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0}
  {{- else }}
  # A data folder has one owner at a time.
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels:
      {{- include "woodfrog.selector" "memory" | nindent 6 }}
  template:
    metadata:
      {{- include "woodfrog.podMetadata" $me | nindent 6 }}
    spec:
      automountServiceAccountToken: false
      {{- include "woodfrog.pod" $me | nindent 6 }}
        {{- if $postgres }}
        - {name: data, emptyDir: {}}
        {{- end }}
        {{- range $name, $volume := $volumes }}
        - name: {{ $name }}
          persistentVolumeClaim:
            claimName: {{ $volume.existingClaim | default (print "memory-" $name) | quote }}
        {{- end }}
      containers:
        - {{ include "woodfrog.container" $me | indent 10 | trim }}
          env:
            {{- include "woodfrog.env" $me | nindent 12 }}
            {{- if $postgres }}
            - name: WOODFROG_LEDGER_URL
              valueFrom:
                secretKeyRef: {name: {{ $stores }}, key: ledger-url}
            {{- end }}
            {{- if ne .Values.vectorIndex "embedded" }}
            - {name: WOODFROG_VECTOR_INDEX, value: {{ .Values.vectorIndex }}}
            {{- end }}
            {{- if eq .Values.vectorIndex "qdrant" }}
            - name: WOODFROG_QDRANT_URL
              valueFrom:
                secretKeyRef: {name: {{ $stores }}, key: qdrant-url}
            - name: WOODFROG_QDRANT_API_KEY
              valueFrom:
                secretKeyRef: {name: {{ $stores }}, key: qdrant-api-key, optional: true}
            {{- end }}
            {{- if $volumes.backup }}
            - {name: WOODFROG_BACKUP_TARGET, value: /backup/backup.db}
            {{- else if .Values.backup.enabled }}
            - name: WOODFROG_BACKUP_TARGET
              valueFrom:
                secretKeyRef: {name: {{ $stores }}, key: backup-url, optional: true}
            {{- end }}
            {{- with .Values.backup.interval }}
            - {name: WOODFROG_BACKUP_INTERVAL, value: {{ quote . }}}
            {{- end }}
            {{- if .Values.http.enabled }}
            - {name: WOODFROG_HTTP_PORT, value: "7454"}
            - {name: WOODFROG_SUPERVISOR_TARGET, value: "supervisor:7452"}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7450}
            - {name: metrics, containerPort: 7460}
            {{- if .Values.http.enabled }}
            - {name: http, containerPort: 7454}
            {{- end }}
          # Without an embedder, memory still takes writes and searches by keyword, so it must stay
          # in its Service.
          {{- include "woodfrog.probes" . | nindent 10 }}
          # The port opens after any migration of the ledger, which gets an hour. Guessed.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 6
            failureThreshold: 1800
          volumeMounts:
            {{- include "woodfrog.mounts" $me | nindent 12 }}
            - {name: data, mountPath: /data}
            {{- if $volumes.backup }}
            - {name: backup, mountPath: /backup}
            {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "woodfrog.metadata" $me | nindent 2 }}
spec:
  selector:
    {{- include "woodfrog.selector" "memory" | nindent 4 }}
  ports:
    - {name: grpc, port: 7450, targetPort: grpc}
    {{- if .Values.http.enabled }}
    - {name: http, port: 7454, targetPort: http, appProtocol: {{ ternary "https" "http" .Values.tls.enabled }}}
    {{- end }}
{{- range $name, $volume := $volumes }}
{{- if not $volume.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "woodfrog.metadata" (list $ (print "memory-" $name)) | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  {{- include "woodfrog.claim" $volume | nindent 2 }}
{{- end }}
{{- end }}
