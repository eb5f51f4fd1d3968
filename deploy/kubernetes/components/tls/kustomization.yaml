# Mutual TLS on every gRPC link, from the Secret `tls`. See docs/operations/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - WOODFROG_TLS_CA=/etc/woodfrog/tls/ca.crt
      - WOODFROG_TLS_CERT=/etc/woodfrog/tls/tls.crt
      - WOODFROG_TLS_KEY=/etc/woodfrog/tls/tls.key
      - WOODFROG_TLS_REQUIRE_CLIENT_CERT=true
      - WOODFROG_POD_TLS_NAME=embedder

patches:
  - target: {kind: Deployment|StatefulSet, name: memory|embedder|supervisor}
    patch: |
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: tls, secret: {secretName: tls}}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: tls, mountPath: /etc/woodfrog/tls, readOnly: true}
