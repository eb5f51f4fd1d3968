# Restores the base's store from its backup volume. See docs/operations/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: woodfrog

resources:
  - job.yaml
