apiVersion: v1
kind: Namespace
metadata:
  name: woodfrog
  labels:
    pod-security.kubernetes.io/enforce: restricted
