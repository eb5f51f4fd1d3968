# failurePolicy is Ignore, so that a cluster whose supervisor is down can still delete and drain.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: woodfrog
webhooks:
  - name: delete.embedder.woodfrog
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
    objectSelector:
      matchLabels:
        app.kubernetes.io/name: woodfrog
        app.kubernetes.io/component: embedder
    clientConfig:
      service: {name: webhook, namespace: woodfrog, port: 443}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: woodfrog}
    failurePolicy: Ignore
    timeoutSeconds: 10
    sideEffects: NoneOnDryRun
    admissionReviewVersions: [v1]
  # An eviction passes no DELETE webhook, and carries none of its pod's labels.
  - name: evict.embedder.woodfrog
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
    clientConfig:
      service: {name: webhook, namespace: woodfrog, port: 443}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: woodfrog}
    failurePolicy: Ignore
    timeoutSeconds: 10
    sideEffects: NoneOnDryRun
    admissionReviewVersions: [v1]
---
apiVersion: v1
kind: Service
metadata:
  name: webhook
spec:
  selector:
    app.kubernetes.io/name: woodfrog
    app.kubernetes.io/component: supervisor
  ports:
    - {name: https, port: 443, targetPort: webhook}
---
# No selector names the API server in every cluster, so this port is open to all. Nothing that is
# sent to it can end a pod.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: webhook
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: woodfrog
      app.kubernetes.io/component: supervisor
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7453}]
