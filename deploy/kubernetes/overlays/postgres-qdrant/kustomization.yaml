# Two memory replicas and two embedders, on a PostgreSQL and a Qdrant that you already run.
# The Secret `stores` says where they are. See docs/operations/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: woodfrog

resources:
  - ../../base
  - budgets.yaml

patches:
  - path: memory.yaml
  - path: embedder.yaml
  - patch: |
      $patch: delete
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: memory-data}
  - patch: |
      $patch: delete
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: memory-backup}
