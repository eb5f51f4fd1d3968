# Scrapes one `woodfrog up` on this host, at its default ports. The rules and the dashboard select
# by these three job names, so keep them wherever the targets move.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: woodfrog-memory
    static_configs:
      - targets: ["127.0.0.1:7460"]
  - job_name: woodfrog-embedder
    static_configs:
      - targets: ["127.0.0.1:7461"]
  - job_name: woodfrog-supervisor
    static_configs:
      - targets: ["127.0.0.1:7462"]
