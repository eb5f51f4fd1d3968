apiVersion: apps/v1
kind: Deployment
metadata:
  name: supervisor
spec:
  template:
    spec:
      containers:
        - name: supervisor
          env:
            - {name: WOODFROG_WEBHOOK_CERT, value: /etc/woodfrog/webhook/tls.crt}
            - {name: WOODFROG_WEBHOOK_KEY, value: /etc/woodfrog/webhook/tls.key}
          ports:
            - {name: webhook, containerPort: 7453}
          volumeMounts:
            - {name: webhook, mountPath: /etc/woodfrog/webhook, readOnly: true}
      volumes:
        - name: webhook
          secret: {secretName: webhook}
