namespace:
  - kind: ValidatingWebhookConfiguration
    path: webhooks/namespaceSelector/matchLabels/kubernetes.io\/metadata.name
  - kind: ValidatingWebhookConfiguration
    path: webhooks/clientConfig/service/namespace
