# Of pods and not of Services, whose ports do not include the metrics.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: woodfrog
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
