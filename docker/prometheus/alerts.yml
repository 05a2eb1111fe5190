# docs/monitoring.md explains these. alerts.test.yml tests them.
groups:
  - name: auricle-service
    rules:
      - alert: AuricleDown
        expr: up{job="auricle"} == 0 or absent(up{job="auricle"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape a server.
          description: See its Targets page. A 401 there means that it needs a key with the scope metrics.

      - alert: AuricleNotReady
        expr: auricle_ready == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is still warming up."
          description: Check its log, and that it can reach the backbone's weights and the store.

      - alert: AuricleStoreStale
        expr: auricle_store_age_seconds > 60
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read the store."
          description: It serves its loaded tasks, and hears of no publish or revoked key. Its log has the cause.

      - alert: AuricleFailing
        # A probe's 503 during warm-up is no failure, and probes must not thin out the share.
        expr: |
          sum by (instance) (rate(auricle_requests_total{route!~"healthz|readyz|metrics|kserve_live|kserve_ready", status=~"5.."}[5m]))
            / sum by (instance) (rate(auricle_requests_total{route!~"healthz|readyz|metrics|kserve_live|kserve_ready"}[5m]))
            > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests."
          description: Its log has the cause, at the level error.

      - alert: AuricleOverloaded
        expr: sum by (instance) (rate(auricle_requests_total{status="429"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns requests or streams away for want of room."
          description: Add a server on the same store, or slow the busiest task's clients.

      - alert: AuricleSlow
        # Waiting, since the whole time of a request grows with the length of its audio.
        expr: |
          histogram_quantile(0.9, sum by (instance, le) (rate(auricle_stage_seconds_bucket{stage="queue"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.instance }}, one request in ten waits over a second for the device."
          description: Add a server on the same store.

      - alert: AuricleStreamsLate
        expr: auricle_stream_lag_seconds > 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind a live stream."
          description: Add a server on the same store, and open some of the streams there.

      - alert: AuricleCacheTooSmall
        expr: |
          rate(auricle_cache_misses_total[15m]) > 0.1
            and rate(auricle_cache_misses_total[15m]) > rate(auricle_cache_hits_total[15m]) / 4
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} loads a task from the store for over a fifth of its requests."
          description: Raise --cache-mb.

      - alert: AuricleLogLost
        expr: increase(auricle_log_dropped_lines_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops log lines."
          description: Whatever reads its standard error is too slow, or has stopped.

  - name: auricle-tasks
    rules:
      - alert: AuricleTaskFailing
        expr: |
          sum by (task, version) (rate(auricle_task_errors_total{fault="server"}[5m]))
            / sum by (task, version) (rate(auricle_task_requests_total[5m]))
            > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Version {{ $labels.version }} of {{ $labels.task }} fails {{ $value | humanizePercentage }} of its requests."
          description: Publish its file again, or roll back. The server's log has the cause.

  # Each task's last hour against the same hour a day before, so that a daily rhythm is no drift.
  # An hour with under 100 clips records nothing: its shares are mostly chance.
  - name: auricle-drift
    interval: 5m
    rules:
      - record: task:auricle_uncertain:share1h
        expr: |
          sum by (task) (increase(auricle_classifications_total{status="uncertain"}[1h]))
            / (sum by (task) (increase(auricle_classifications_total[1h])) >= 100)

      - record: task:auricle_silence:share1h
        expr: |
          sum by (task) (increase(auricle_classifications_total{status="silence"}[1h]))
            / (sum by (task) (increase(auricle_classifications_total[1h])) >= 100)

      - record: task_le:auricle_score:share1h
        expr: |
          sum by (task, le) (increase(auricle_score_bucket{le!="+Inf"}[1h]))
            / on (task) group_left ()
            (sum by (task) (increase(auricle_score_bucket{le="+Inf"}[1h])) >= 100)

      - record: task_le:auricle_level_dbfs:share1h
        expr: |
          sum by (task, le) (increase(auricle_level_dbfs_bucket{le!="+Inf"}[1h]))
            / on (task) group_left ()
            (sum by (task) (increase(auricle_level_dbfs_bucket{le="+Inf"}[1h])) >= 100)

      - alert: AuricleTaskUncertain
        expr: task:auricle_uncertain:share1h > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the replies of {{ $labels.task }} are uncertain."
          description: Its audio is unlike its training clips. Label some, and train it again.

      - alert: AuricleTaskSilent
        expr: task:auricle_silence:share1h > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the clips sent to {{ $labels.task }} are digital silence."
          description: Look for a muted or unplugged microphone.

      # The widest gap between two cumulative distributions: the Kolmogorov-Smirnov distance.
      - alert: AuricleScoreDrift
        expr: |
          max by (task) (abs(task_le:auricle_score:share1h - task_le:auricle_score:share1h offset 1d)) > 0.3
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The scores of {{ $labels.task }} have moved since yesterday."
          description: If no new version went live, listen to some of its audio.

      - alert: AuricleLevelDrift
        expr: |
          max by (task) (abs(task_le:auricle_level_dbfs:share1h - task_le:auricle_level_dbfs:share1h offset 1d)) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The level of the audio sent to {{ $labels.task }} has moved since yesterday."
          description: Look for a microphone that was moved, covered or given another gain.
