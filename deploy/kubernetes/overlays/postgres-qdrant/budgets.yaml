apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: memory
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: woodfrog
      app.kubernetes.io/component: memory
---
# An embedder is ready once its model is loaded, so a drain waits for that before it takes the next.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: embedder
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: woodfrog
      app.kubernetes.io/component: embedder
