apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "woodfrog.metadata" (list . "settings") | nindent 2 }}
data:
  {{- include "woodfrog.settings" . | nindent 2 }}
