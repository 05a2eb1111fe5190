global:
  scrape_interval: 15s
  evaluation_interval: 1m

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: auricle
    static_configs:
      - targets: ["auricle:8000"]
    # Once keys are on, this needs one with the scope `metrics`: see docs/monitoring.md.
    # authorization:
    #   credentials_file: metrics.key
