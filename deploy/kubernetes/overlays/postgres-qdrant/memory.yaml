apiVersion: apps/v1
kind: Deployment
metadata:
  name: memory
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0}
  template:
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: memory}
      containers:
        - name: memory
          env:
            - name: WOODFROG_LEDGER_URL
              valueFrom:
                secretKeyRef: {name: stores, key: ledger-url}
            # Without it, each replica builds an embedded index of its own when it starts.
            - name: WOODFROG_QDRANT_URL
              valueFrom:
                secretKeyRef: {name: stores, key: qdrant-url, optional: true}
            - name: WOODFROG_QDRANT_API_KEY
              valueFrom:
                secretKeyRef: {name: stores, key: qdrant-api-key, optional: true}
            - name: WOODFROG_BACKUP_TARGET
              value: null
              valueFrom:
                secretKeyRef: {name: stores, key: backup-url, optional: true}
          volumeMounts:
            - {mountPath: /backup, $patch: delete}
      volumes:
        - {name: data, persistentVolumeClaim: null, emptyDir: {}}
        - {name: backup, $patch: delete}
