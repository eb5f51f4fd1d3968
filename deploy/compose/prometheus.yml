# ../prometheus/prometheus.yml, with the containers as its targets.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: woodfrog-memory
    static_configs:
      - targets: ["memory:7460"]
  - job_name: woodfrog-embedder
    static_configs:
      - targets: ["supervisor:7461"]
  - job_name: woodfrog-supervisor
    static_configs:
      - targets: ["supervisor:7462"]
