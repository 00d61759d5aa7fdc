# For `promtool test rules`, with one sample every six hours. A store of 1000 pauses imports at 800.
rule_files: [../../deploy/config/prometheus/alerts.yml]
evaluation_interval: 6h
group_eval_order: [storage, parfocal]

tests:
  - name: steady growth warns four weeks before imports pause, on day 200
    interval: 6h
    input_series:
      - {series: 'parfocal_storage_used_bytes{place="store"}', values: 0+1x800}
      - {series: 'parfocal_storage_limit_bytes{place="store"}', values: 1000x800}
      - {series: 'parfocal_storage_used_bytes{place="volume"}', values: 0+10x800}
      - {series: 'parfocal_storage_limit_bytes{place="volume"}', values: 8000x800}
      - {series: 'parfocal_storage_used_bytes{place="database"}', values: 0+10x800}
    alert_rule_test:
      - {alertname: StorageWillFill, eval_time: 171d}
      - alertname: StorageWillFill
        eval_time: 173d
        exp_alerts:
          - exp_labels: {severity: warning, place: store}
            exp_annotations:
              summary: At its present growth the store is full in 27 days.
              remedy: &room For the store, raise STORE_LIMIT_MB. For the volume, enlarge its disk.
          - exp_labels: {severity: warning, place: volume}
            exp_annotations: &volume
              summary: At its present growth the volume is full in 27 days.
              remedy: *room

  - name: fast growth warns while half is still free, until the disk is enlarged
    interval: 6h
    input_series:
      - {series: 'parfocal_storage_used_bytes{place="volume"}', values: 0+10x100}
      - {series: 'parfocal_storage_limit_bytes{place="volume"}', values: 1880x80 9000x20}
    alert_rule_test:
      - alertname: StorageWillFill
        eval_time: 20d
        exp_alerts:
          - {exp_labels: {severity: warning, place: volume}, exp_annotations: *volume}
      - {alertname: StorageWillFill, eval_time: 21d}

  - name: warm maps on the first day, and an archive imported at once, never warn
    interval: 6h
    input_series:
      - {series: 'parfocal_storage_used_bytes{place="store"}', values: 300+62x4 550x115}
      - {series: 'parfocal_storage_limit_bytes{place="store"}', values: 1000x120}
      - {series: 'parfocal_storage_used_bytes{place="volume"}', values: 0+1x59 600+1x60}
      - {series: 'parfocal_storage_limit_bytes{place="volume"}', values: 1000x120}
    promql_expr_test: &never
      - {expr: 'count_over_time(ALERTS{alertname="StorageWillFill"}[30d])', eval_time: 30d}

  - name: nor do warm maps that come over a week, go, and come back
    interval: 6h
    input_series:
      - series: 'parfocal_storage_used_bytes{place="store"}'
        values: 300+9x27 550x31 300x27 550x32
      - {series: 'parfocal_storage_limit_bytes{place="store"}', values: 1000x120}
    promql_expr_test: *never
