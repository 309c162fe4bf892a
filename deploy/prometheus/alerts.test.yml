# promtool test rules deploy/prometheus/alerts.test.yml
# Each case has series that must fire the alert, and look-alikes that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a worker is down, and a restart is no alarm
    interval: 1m
    input_series:
      - {series: 'up{job="dirichlet", instance="dead"}', values: 1 0x9}
      - {series: 'up{job="dirichlet", instance="restarted"}', values: 1 1 1 1 0 0 1x4}
      - {series: 'up{job="other", instance="unrelated"}', values: 0x10}
    alert_rule_test:
      - eval_time: 5m
        alertname: DirichletWorkerDown
        exp_alerts:
          - exp_labels: {severity: warning, job: dirichlet, instance: dead}
            exp_annotations: {summary: "dead cannot be scraped. If it stopped itself, its log says why."}
      - {eval_time: 10m, alertname: DirichletNoWorkers}

  - name: every worker is down, or gone from service discovery
    interval: 1m
    input_series:
      - {series: 'up{job="dirichlet-down", instance="a"}', values: 1 0x9}
      - {series: 'up{job="dirichlet-gone", instance="a"}', values: 1 stale}
      - {series: 'up{job="dirichlet-replaced", instance="a"}', values: 1 stale}
      - {series: 'up{job="dirichlet-replaced", instance="b"}', values: _ _ 1x8}
    alert_rule_test:
      - {eval_time: 2m, alertname: DirichletNoWorkers}
      - eval_time: 5m
        alertname: DirichletNoWorkers
        exp_alerts:
          - exp_labels: {severity: critical, job: dirichlet-down}
            exp_annotations: {summary: No worker of dirichlet-down is up. Nothing is counted or answered.}
          - exp_labels: {severity: critical, job: dirichlet-gone}
            exp_annotations: {summary: No worker of dirichlet-gone is up. Nothing is counted or answered.}

  - name: partitions have no owner for longer than a rebalance
    interval: 1m
    input_series:
      - {series: 'dirichlet_partitions{stream="stuck", instance="a"}', values: 16x5}
      - {series: 'dirichlet_partitions{stream="stuck", instance="b"}', values: 16x5}
      - {series: 'dirichlet_owned_partitions{stream="stuck", instance="a"}', values: 10x5}
      - {series: 'dirichlet_owned_partitions{stream="stuck", instance="b"}', values: 6 0x4}
      - {series: 'dirichlet_partitions{stream="moving", instance="a"}', values: 16x5}
      - {series: 'dirichlet_partitions{stream="moving", instance="b"}', values: 16x5}
      - {series: 'dirichlet_owned_partitions{stream="moving", instance="a"}', values: 8x5}
      - {series: 'dirichlet_owned_partitions{stream="moving", instance="b"}', values: 8x4 0}
    alert_rule_test:
      - eval_time: 5m
        alertname: DirichletPartitionsUnowned
        exp_alerts:
          - exp_labels: {severity: critical, stream: stuck}
            exp_annotations: {summary: 6 partitions of stuck have no ready owner. Check that workers reach Kafka.}

  - name: lag is judged by the pace, to which skipped and rejected records add
    interval: 1m
    input_series:
      - {series: 'dirichlet_lag_records{stream="stalled", stage="input"}', values: 5000x20}
      - {series: 'dirichlet_events_total{stream="stalled"}', values: 900x20}
      - {series: 'dirichlet_skipped_total{stream="stalled"}', values: 0x20}
      - {series: 'dirichlet_dead_letters_total{stream="stalled", reason="not_json"}', values: 0x20}
      - {series: 'dirichlet_lag_records{stream="busy", stage="input"}', values: 5000x20}
      - {series: 'dirichlet_events_total{stream="busy"}', values: 0+2000x20}
      - {series: 'dirichlet_skipped_total{stream="busy"}', values: 0+2000x20}
      - {series: 'dirichlet_dead_letters_total{stream="busy", reason="not_json"}', values: 0+2000x20}
      - {series: 'dirichlet_lag_records{stream="idle", stage="input"}', values: 2x20}
      - {series: 'dirichlet_events_total{stream="idle"}', values: 900x20}
      - {series: 'dirichlet_skipped_total{stream="idle"}', values: 0x20}
      - {series: 'dirichlet_dead_letters_total{stream="idle", reason="not_json"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: DirichletLagging}
      - eval_time: 20m
        alertname: DirichletLagging
        exp_alerts:
          - exp_labels: {severity: warning, stream: stalled}
            exp_annotations: {summary: stalled is 5k records behind. Add workers if it does not fall.}

  - name: dead letters are judged as a share, over all reasons
    interval: 1m
    input_series:
      - {series: 'dirichlet_events_total{stream="broken"}', values: 0x20}
      - {series: 'dirichlet_dead_letters_total{stream="broken", reason="not_json"}', values: 0+60x20}
      - {series: 'dirichlet_dead_letters_total{stream="broken", reason="bad_key"}', values: 0+60x20}
      - {series: 'dirichlet_events_total{stream="odd"}', values: 0+60000x20}
      - {series: 'dirichlet_dead_letters_total{stream="odd", reason="not_json"}', values: 0+300x20}
      - {series: 'dirichlet_events_total{stream="idle"}', values: 7x20}
      - {series: 'dirichlet_dead_letters_total{stream="idle", reason="not_json"}', values: 7x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: DirichletDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, stream: broken}
            exp_annotations: {summary: broken rejects 100% of its records. Its dead letters say why.}

  - name: checkpoints have stopped
    interval: 5m
    input_series:
      - {series: 'dirichlet_checkpoint_age_seconds{stream="stuck", instance="a"}', values: 0+300x6}
      - {series: 'dirichlet_checkpoint_age_seconds{stream="saving", instance="a"}', values: 305x6}
    alert_rule_test:
      - {eval_time: 15m, alertname: DirichletCheckpointStale}
      - eval_time: 30m
        alertname: DirichletCheckpointStale
        exp_alerts:
          - exp_labels: {severity: warning, stream: stuck, instance: a}
            exp_annotations: {summary: "a is not saving stuck, so recovery grows slower. Read its log."}

  - name: the same evidence convicts one die in five, and none in a crowd
    interval: 1m
    input_series:
      - {series: 'dirichlet_fairness_max_log10_e{stream="few", instance="a"}', values: 6.1x4 0 0 6.1x3}
      - {series: 'dirichlet_keys{stream="few", instance="a"}', values: 5x4 0 0 5x3}
      - {series: 'dirichlet_owned_partitions{stream="few", instance="a"}', values: 16x4 0 0 16x3}
      - {series: 'dirichlet_partitions{stream="few", instance="a"}', values: 16x10}
      # Either half of the crowd would set the bar at 6. Both set it at 6.3.
      - {series: 'dirichlet_fairness_max_log10_e{stream="crowd", instance="a"}', values: 6.1x10}
      - {series: 'dirichlet_fairness_max_log10_e{stream="crowd", instance="b"}', values: 4x3 0x6}
      - {series: 'dirichlet_keys{stream="crowd", instance="a"}', values: 50000x10}
      - {series: 'dirichlet_keys{stream="crowd", instance="b"}', values: 50000x3 0x6}
      - {series: 'dirichlet_owned_partitions{stream="crowd", instance="a"}', values: 8x10}
      - {series: 'dirichlet_owned_partitions{stream="crowd", instance="b"}', values: 8x3 0x6}
      - {series: 'dirichlet_partitions{stream="crowd", instance="a"}', values: 16x10}
    alert_rule_test:
      - &only-few
        eval_time: 3m
        alertname: DirichletUnfair
        exp_alerts:
          - exp_labels: {severity: info, stream: few}
            exp_annotations: {summary: A key of few departs from the expected shares. See `flagged` at /v1/streams/few.}
      - {<<: *only-few, eval_time: 6m}  # both streams have partitions on the move

  - name: drift alarms are judged against those that chance gives
    interval: 1m
    input_series:
      - {series: 'dirichlet_drift_alarms_total{stream="quiet"}', values: 0x11 1x18}
      - {series: 'dirichlet_events_total{stream="quiet"}', values: 0+600x30}
      - {series: 'dirichlet_drift_alarms_total{stream="torrent"}', values: 0+10x30}
      - {series: 'dirichlet_events_total{stream="torrent"}', values: 0+10000000x30}
      - {series: 'dirichlet_drift_alarms_total{stream="restarted"}', values: 4x11 0x18}
      - {series: 'dirichlet_events_total{stream="restarted"}', values: 9000x11 0x18}
    alert_rule_test:
      - eval_time: 15m
        alertname: DirichletDrift
        exp_alerts:
          - exp_labels: {severity: info, stream: quiet}
            exp_annotations: {summary: "Shares in quiet have changed: more drift alarms than chance explains."}
      - {eval_time: 30m, alertname: DirichletDrift}
