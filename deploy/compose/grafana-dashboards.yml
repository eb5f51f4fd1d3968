apiVersion: 1
providers:
  - name: woodfrog
    type: file
    options:
      path: /etc/grafana/dashboards
