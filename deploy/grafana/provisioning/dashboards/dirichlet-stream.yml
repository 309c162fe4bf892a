apiVersion: 1

providers:
  - name: dirichlet-stream
    type: file
    options:
      path: /etc/grafana/dashboards
