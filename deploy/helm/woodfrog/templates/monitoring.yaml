{{- define "woodfrog.monitoringMetadata" -}}
name: woodfrog
namespace: {{ quote .Release.Namespace }}
labels: {{ merge dict .Values.monitoring.labels (include "woodfrog.labels" . | fromYaml) | toJson }}
{{- end }}
{{- if .Values.monitoring.enabled }}
# Of pods and not of Services, whose ports do not include the metrics.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "woodfrog.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: woodfrog}
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      # The rules and the dashboard select by these job names.
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          regex: (.+)
          targetLabel: job
          replacement: woodfrog-$1
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "woodfrog.monitoringMetadata" . | nindent 2 }}
spec:
  {{- .Files.Get "files/rules.yml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "woodfrog.metadata" (list . "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  woodfrog.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
