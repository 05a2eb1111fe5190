# promtool test rules docker/prometheus/alerts.test.yml
# Each test has series that must raise the alert, beside near misses that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a server that is down, but not one that restarted
    interval: 1m
    input_series:
      - {series: 'up{job="auricle", instance="down"}', values: 1 0x5}
      - {series: 'up{job="auricle", instance="restarted"}', values: 1x3 0 1}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: [{labels: '{alertname="AuricleDown", instance="down"}', value: 1}]

  - name: no server at all
    alert_rule_test:
      - alertname: AuricleDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: auricle, severity: critical}
            exp_annotations:
              summary: Prometheus cannot scrape a server.
              description: See its Targets page. A 401 there means that it needs a key with the scope metrics.

  - name: the service's alerts
    interval: 1m
    input_series:
      - {series: 'up{job="auricle"}', values: 1x60}

      - {series: 'auricle_ready{instance="stuck"}', values: 0x60}
      - {series: 'auricle_ready{instance="warming"}', values: 1x50 0x9}
      - {series: 'auricle_requests_total{instance="warming", route="readyz", status="503"}', values: 0+60x60}

      - {series: 'auricle_requests_total{instance="failing", route="classify", status="200"}', values: 0+98x60}
      - {series: 'auricle_requests_total{instance="failing", route="classify", status="503"}', values: 0+2x60}
      - {series: 'auricle_requests_total{instance="failing", route="healthz", status="200"}', values: 0+600x60}
      - {series: 'auricle_requests_total{instance="well", route="classify", status="200"}', values: 0+900x60}
      - {series: 'auricle_requests_total{instance="well", route="classify", status="422"}', values: 0+90x60}
      - {series: 'auricle_requests_total{instance="well", route="classify", status="500"}', values: 0+5x60}

      - {series: 'auricle_requests_total{instance="full", route="classify", status="429"}', values: 0+10x60}
      - {series: 'auricle_requests_total{instance="well", route="classify", status="429"}', values: 0+3x60}

      - {series: 'auricle_stage_seconds_bucket{instance="slow", stage="queue", le="1.0"}', values: 0+80x60}
      - {series: 'auricle_stage_seconds_bucket{instance="slow", stage="queue", le="2.5"}', values: 0+100x60}
      - {series: 'auricle_stage_seconds_bucket{instance="slow", stage="queue", le="+Inf"}', values: 0+100x60}
      - {series: 'auricle_stage_seconds_bucket{instance="long", stage="model", le="1.0"}', values: 0x60}
      - {series: 'auricle_stage_seconds_bucket{instance="long", stage="model", le="2.5"}', values: 0+100x60}
      - {series: 'auricle_stage_seconds_bucket{instance="long", stage="model", le="+Inf"}', values: 0+100x60}

      - {series: 'auricle_stream_lag_seconds{instance="behind"}', values: 0x55 2+5x4}
      - {series: 'auricle_stream_lag_seconds{instance="well"}', values: 0.8x58 3 3}

      - {series: 'auricle_cache_misses_total{instance="small"}', values: 0+30x60}
      - {series: 'auricle_cache_hits_total{instance="small"}', values: 0+70x60}
      - {series: 'auricle_cache_misses_total{instance="well"}', values: 0+15x60}
      - {series: 'auricle_cache_hits_total{instance="well"}', values: 0+85x60}
      - {series: 'auricle_cache_misses_total{instance="quiet"}', values: 0+1x60}
      - {series: 'auricle_cache_hits_total{instance="quiet"}', values: 0x60}

      - {series: 'auricle_store_age_seconds{instance="cut-off"}', values: 0+60x60}
      - {series: 'auricle_store_age_seconds{instance="well"}', values: 0.5x58 30 30}

      - {series: 'auricle_log_dropped_lines_total{instance="unread"}', values: 0x55 9x4}
      - {series: 'auricle_log_dropped_lines_total{instance="well"}', values: 0x5 9x54}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="AuricleNotReady", instance="stuck"}', value: 1}
          - {labels: '{alertname="AuricleStoreStale", instance="cut-off"}', value: 1}
          - {labels: '{alertname="AuricleFailing", instance="failing"}', value: 1}
          - {labels: '{alertname="AuricleOverloaded", instance="full"}', value: 1}
          - {labels: '{alertname="AuricleSlow", instance="slow"}', value: 1}
          - {labels: '{alertname="AuricleStreamsLate", instance="behind"}', value: 1}
          - {labels: '{alertname="AuricleCacheTooSmall", instance="small"}', value: 1}
          - {labels: '{alertname="AuricleLogLost", instance="unread"}', value: 1}

  - name: a version that fails, but not one that gets bad audio
    interval: 1m
    input_series:
      - {series: 'auricle_task_requests_total{task="pump", version="1"}', values: 0+1000x20}
      - {series: 'auricle_task_errors_total{task="pump", version="1", fault="client"}', values: 0+500x20}
      - {series: 'auricle_task_errors_total{task="pump", version="1", fault="server"}', values: 0x20}
      - {series: 'auricle_task_requests_total{task="pump", version="2"}', values: 0+10x20}
      - {series: 'auricle_task_errors_total{task="pump", version="2", fault="server"}', values: 0+5x20}
    alert_rule_test:
      - alertname: AuricleTaskFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {task: pump, version: "2", severity: critical}
            exp_annotations:
              summary: Version 2 of pump fails 50% of its requests.
              description: Publish its file again, or roll back. The server's log has the cause.

  - name: uncertain and silent tasks, but not one with too few clips to tell
    interval: 5m
    input_series:
      - {series: 'up{job="auricle"}', values: 1x24}
      - {series: 'auricle_classifications_total{task="lost", status="ok"}', values: 0+4x24}
      - {series: 'auricle_classifications_total{task="lost", status="uncertain"}', values: 0+6x24}
      - {series: 'auricle_classifications_total{task="muted", status="ok"}', values: 0+4x24}
      - {series: 'auricle_classifications_total{task="muted", status="silence"}', values: 0+6x24}
      - {series: 'auricle_classifications_total{task="well", status="ok"}', values: 0+2x24}
      - {series: 'auricle_classifications_total{task="well", status="uncertain"}', values: 0+4x24}
      - {series: 'auricle_classifications_total{task="well", status="silence"}', values: 0+4x24}
      - {series: 'auricle_classifications_total{task="rare", status="uncertain"}', values: 0+5x24}
    promql_expr_test:
      - expr: count by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="AuricleTaskUncertain", task="lost"}', value: 1}
          - {labels: '{alertname="AuricleTaskSilent", task="muted"}', value: 1}

  - name: scores and levels that moved in a day, but not traffic that only grew
    interval: 5m
    input_series:  # 288 steps make a day
      - {series: 'up{job="auricle"}', values: 1x312}
      - {series: 'auricle_score_bucket{task="worse", le="0.6"}', values: 0+1x288 294+6x23}
      - {series: 'auricle_score_bucket{task="worse", le="+Inf"}', values: 0+10x312}
      - {series: 'auricle_score_bucket{task="busier", le="0.6"}', values: 0+1x288 318+30x23}
      - {series: 'auricle_score_bucket{task="busier", le="+Inf"}', values: 0+10x288 2980+100x23}
      - {series: 'auricle_level_dbfs_bucket{task="louder", le="-40.0"}', values: 0+9x288 2593+1x23}
      - {series: 'auricle_level_dbfs_bucket{task="louder", le="+Inf"}', values: 0+10x312}
      - {series: 'auricle_level_dbfs_bucket{task="rare", le="-40.0"}', values: 0+1x288 288x23}
      - {series: 'auricle_level_dbfs_bucket{task="rare", le="+Inf"}', values: 0+1x312}
    promql_expr_test:
      - expr: count by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 24h
      - expr: count by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 26h
        exp_samples:
          - {labels: '{alertname="AuricleScoreDrift", task="worse"}', value: 1}
          - {labels: '{alertname="AuricleLevelDrift", task="louder"}', value: 1}
