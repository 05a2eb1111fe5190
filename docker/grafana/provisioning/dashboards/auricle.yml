apiVersion: 1

providers:
  - name: auricle
    type: file
    options:
      path: /var/lib/grafana/dashboards
