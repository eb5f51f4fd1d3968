# Puts `kubectl delete pod` and evictions to the restart policy. Run ./certify after applying it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - webhook.yaml

patches:
  - path: supervisor.yaml
  - target: {kind: Role, name: supervisor}
    # To see that its namespace is being deleted. A Role reaches no other namespace.
    patch: |
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [namespaces], verbs: [get]}

# The webhook follows the overlay's namespace.
configurations:
  - namespace.yaml
