global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  # One job for each `id`. Scrape every worker itself, never a load balancer.
  - job_name: dirichlet-stream
    static_configs:
      - targets: ["worker-1:6066", "worker-2:6066"]
