# The workers of one `id` are one job, whose name starts with "dirichlet". See docs/metrics.md.
groups:
  - name: dirichlet-stream-service
    rules:
      - alert: DirichletWorkerDown
        expr: up{job=~"dirichlet.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. If it stopped itself, its log says why."

      - alert: DirichletNoWorkers
        # The second half outlives the targets, which service discovery may remove.
        expr: |
          max by (job) (up{job=~"dirichlet.*"}) == 0
          or (
            0 * max by (job) (max_over_time(up{job=~"dirichlet.*"}[1d]))
            unless max by (job) (up{job=~"dirichlet.*"})
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No worker of {{ $labels.job }} is up. Nothing is counted or answered."

      - alert: DirichletPartitionsUnowned
        expr: |
          max by (job, stream) (dirichlet_partitions)
          - sum by (job, stream) (dirichlet_owned_partitions) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.stream }} have no ready owner. Check that workers reach Kafka."

      - alert: DirichletLagging
        # Over 100 records, and more than a minute's work at the present pace.
        expr: |
          sum by (job, stream) (dirichlet_lag_records) > 100
          > 60 * sum by (job, stream) (
            rate(dirichlet_events_total[5m]) + rate(dirichlet_skipped_total[5m])
            + sum without (reason) (rate(dirichlet_dead_letters_total[5m]))
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} is {{ $value | humanize }} records behind. Add workers if it does not fall."

      - alert: DirichletDeadLetters
        expr: |
          sum by (job, stream) (rate(dirichlet_dead_letters_total[5m]))
          / sum by (job, stream) (
            rate(dirichlet_events_total[5m])
            + sum without (reason) (rate(dirichlet_dead_letters_total[5m]))
          ) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} rejects {{ $value | humanizePercentage }} of its records. Its dead letters say why."

      - alert: DirichletCheckpointStale
        # A worker saves any change within five minutes.
        expr: dirichlet_checkpoint_age_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not saving {{ $labels.stream }}, so recovery grows slower. Read its log."

  - name: dirichlet-stream-statistics
    rules:
      - alert: DirichletUnfair
        # Among N fair keys some reach an e-value of 20 by chance, so the bar is 20 N.
        # N is known only while each partition has one owner.
        expr: |
          max by (job, stream) (dirichlet_fairness_max_log10_e)
          >= log10(20 * sum by (job, stream) (dirichlet_keys))
          and sum by (job, stream) (dirichlet_owned_partitions)
          == max by (job, stream) (dirichlet_partitions)
        for: 1m
        keep_firing_for: 5m
        labels: {severity: info}
        annotations:
          summary: "A key of {{ $labels.stream }} departs from the expected shares. See `flagged` at /v1/streams/{{ $labels.stream }}."

      - alert: DirichletDrift
        # Steady keys raise up to one false alarm in a million events. The bar is that many,
        # plus three standard deviations of a Poisson count.
        expr: |
          sum by (job, stream) (increase(dirichlet_drift_alarms_total[10m]))
          > sum by (job, stream) (increase(dirichlet_events_total[10m])) / 1e6
          + 3 * sqrt(sum by (job, stream) (increase(dirichlet_events_total[10m])) / 1e6)
        labels: {severity: info}
        annotations:
          summary: "Shares in {{ $labels.stream }} have changed: more drift alarms than chance explains."
