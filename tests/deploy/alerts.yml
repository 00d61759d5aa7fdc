# For `promtool test rules`. A check without exp_alerts expects silence.
rule_files: [../../deploy/config/prometheus/alerts.yml]
evaluation_interval: 1m
group_eval_order: [storage, parfocal]

tests:
  - name: an outage alerts, and a short restart does not
    interval: 1m
    input_series:
      - {series: 'up{job="workstation"}', values: 1 0 1 1 1 0x9}
      - {series: 'up{job="retrieval"}', values: 0x14}
      - {series: 'parfocal_server_up{server="store"}', values: 1 0 1 1 1 0x9}
      - {series: 'parfocal_server_up{server="broker"}', values: 1x14}
      - {series: 'parfocal_server_up{server="database"}', values: 1 0 1 1 1 0x9}
      - {series: 'parfocal_workers{service="retrieval"}', values: 2 0 1 1 1 0x9}
      - {series: 'parfocal_workers{service="case-records"}', values: 1x14}
      - {series: 'parfocal_microscope_up{microscope="bench"}', values: 1 0 1 1 1 0x19}
    alert_rule_test:
      - {alertname: WorkstationIsDown, eval_time: 1m}
      - {alertname: ServerIsDown, eval_time: 1m}
      - {alertname: ServiceHasNoWorker, eval_time: 1m}
      - {alertname: MicroscopeIsAway, eval_time: 14m}
      - alertname: WorkstationIsDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: workstation}
            exp_annotations:
              summary: The workstation does not answer, so most other alerts are blind.
              remedy: Read `docker compose logs workstation`.
      - alertname: ServerIsDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, server: store}
            exp_annotations:
              summary: The store does not answer.
              remedy: Read `docker compose logs redis rabbitmq`, and check the disk.
          - exp_labels: {severity: critical, server: database}
            exp_annotations:
              summary: The database does not answer.
              remedy: Read `docker compose logs postgres case-records`, and check the disk.
      - alertname: ServiceHasNoWorker
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, service: retrieval}
            exp_annotations:
              summary: No retrieval is running.
              remedy: Read its log, then `docker compose up --detach`.
      - alertname: MicroscopeIsAway
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: info, microscope: bench}
            exp_annotations:
              summary: The gateway of bench is silent.
              remedy: On its computer, read `journalctl --unit parfocal-gateway`.

  - name: one copy restarting again and again alerts, and every copy restarting once does not
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="retrieval", instance="a"}', values: 1 2 2 3 4x40}
      - {series: 'process_start_time_seconds{job="retrieval", instance="b"}', values: 1 2x40}
      - {series: 'process_start_time_seconds{job="retrieval", instance="c"}', values: 1 2x40}
    alert_rule_test:
      - {alertname: ProcessKeepsRestarting, eval_time: 2m}
      - {alertname: ProcessKeepsRestarting, eval_time: 40m}
      - alertname: ProcessKeepsRestarting
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, job: retrieval}
            exp_annotations:
              summary: A retrieval has restarted three times or more in 30 minutes.
              remedy: Read its log. If it ran out of memory, raise SERVICE_LIMIT_MB.

  - name: failures alert, and bad input and idleness do not
    interval: 1m
    input_series:
      - {series: 'parfocal_messages_total{service="retrieval", outcome="ok"}', values: 0+90x20}
      - {series: 'parfocal_messages_total{service="retrieval", outcome="failed"}', values: 0+10x20}
      - {series: 'parfocal_messages_total{service="only", outcome="failed"}', values: 0+1x20}
      - {series: 'parfocal_messages_total{service="rare", outcome="ok"}', values: 0+99x20}
      - {series: 'parfocal_messages_total{service="rare", outcome="failed"}', values: 0+1x20}
      - {series: 'parfocal_messages_total{service="picky", outcome="refused"}', values: 0+50x20}
      - {series: 'parfocal_messages_total{service="idle", outcome="failed"}', values: 7x20}
    alert_rule_test:
      - {alertname: WorkIsFailing, eval_time: 9m}
      - alertname: WorkIsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, service: retrieval}
            exp_annotations:
              summary: retrieval fails 10% of its work.
              remedy: &doctor Run `parfocal doctor`, and read the service's log.
          - exp_labels: {severity: warning, service: only}
            exp_annotations: {summary: only fails 100% of its work., remedy: *doctor}

  - name: slow queries alert, and slow steps do not
    interval: 1m
    input_series:
      - {series: 'parfocal_message_seconds_bucket{service="slow", kind="query", le="1"}', values: 0+80x20}
      - {series: 'parfocal_message_seconds_bucket{service="slow", kind="query", le="5"}', values: 0+100x20}
      - {series: 'parfocal_message_seconds_bucket{service="slow", kind="query", le="+Inf"}', values: 0+100x20}
      - {series: 'parfocal_message_seconds_bucket{service="fast", kind="query", le="1"}', values: 0+99x20}
      - {series: 'parfocal_message_seconds_bucket{service="fast", kind="query", le="5"}', values: 0+100x20}
      - {series: 'parfocal_message_seconds_bucket{service="fast", kind="query", le="+Inf"}', values: 0+100x20}
      - {series: 'parfocal_message_seconds_bucket{service="fast", kind="step", le="5"}', values: 0+100x20}
      - {series: 'parfocal_message_seconds_bucket{service="fast", kind="step", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: QueriesAreSlow, eval_time: 14m}
      - alertname: QueriesAreSlow
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, service: slow}
            exp_annotations:
              summary: One query in 20 to slow takes over 2 seconds.
              remedy: Check the host's load, and whether PARFOCAL_MEMORY_CAP_MB is too small.

  - name: work that is stuck alerts
    interval: 1m
    input_series:
      - {series: 'parfocal_queue_age_seconds{service="feature-indexer"}', values: 6600+60x20}
      - {series: parfocal_dead_letters, values: 0 0 2x20}
      - {series: parfocal_paused_steps, values: 0 0 5x20}
    alert_rule_test:
      - {alertname: JobIsOverdue, eval_time: 10m}
      - {alertname: DeadLetters, eval_time: 1m}
      - {alertname: ImportsArePaused, eval_time: 11m}
      - alertname: JobIsOverdue
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, service: feature-indexer}
            exp_annotations:
              summary: A job has waited over two hours for feature-indexer.
              remedy: See `parfocal jobs list`. Add copies of the service, or cancel the job.
      - alertname: DeadLetters
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Messages that could not be handled: 2."
              remedy: Read, then retry or discard them, with `parfocal jobs`.
      - alertname: ImportsArePaused
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Imports wait for room in the store.
              remedy: Raise STORE_LIMIT_MB.

  - name: storage warns before it is full, and never without a limit
    interval: 1m
    input_series:
      - {series: 'parfocal_storage_used_bytes{place="volume"}', values: 79x19 85x19 96x5}
      - {series: 'parfocal_storage_limit_bytes{place="volume"}', values: 100x45}
      - {series: 'parfocal_storage_used_bytes{place="store"}', values: 500x45}
      - {series: 'parfocal_storage_limit_bytes{place="store"}', values: 0x45}
      - {series: 'parfocal_storage_used_bytes{place="database"}', values: 500x45}
    alert_rule_test:
      - {alertname: StorageIsFilling, eval_time: 19m}
      - {alertname: StorageIsFull, eval_time: 39m}
      - alertname: StorageIsFilling
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, place: volume}
            exp_annotations:
              summary: The volume is 85% full.
              remedy: &room For the store, raise STORE_LIMIT_MB. For the volume, enlarge its disk.
      - alertname: StorageIsFull
        eval_time: 41m
        exp_alerts:
          - exp_labels: {severity: critical, place: volume}
            exp_annotations: {summary: The volume is 96% full., remedy: *room}

  - name: both thresholds come before a small store pauses imports, with a fifth left
    interval: 1m
    input_series:
      - {series: 'parfocal_storage_used_bytes{place="store"}', values: 63x19 68x19 76.8x5}
      - {series: 'parfocal_storage_limit_bytes{place="store"}', values: 100x45}
    alert_rule_test: &before-the-pause
      - {alertname: StorageIsFilling, eval_time: 19m}
      - {alertname: StorageIsFull, eval_time: 39m}
      - alertname: StorageIsFilling
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, place: store}
            exp_annotations: {summary: The store is 85% full., remedy: *room}
      - alertname: StorageIsFull
        eval_time: 41m
        exp_alerts:
          - exp_labels: {severity: critical, place: store}
            exp_annotations: {summary: The store is 96% full., remedy: *room}

  - name: and before a large one does, with 1 GiB left
    interval: 1m
    input_series:
      - {series: 'parfocal_storage_used_bytes{place="store"}', values: 79e9x19 85e9x19 96e9x5}
      - {series: 'parfocal_storage_limit_bytes{place="store"}', values: 101073741824x45}
    alert_rule_test: *before-the-pause

  - name: a missed backup and an expiring certificate alert
    interval: 5m
    input_series:
      # Two backups, 24 hours apart, and no more.
      - {series: parfocal_last_backup_timestamp_seconds, values: 0x287 86400x324}
      - {series: parfocal_certificate_expiry_timestamp_seconds, values: 1900800x600} # day 22
    alert_rule_test:
      - {alertname: BackupIsOld, eval_time: 27h}
      - {alertname: BackupIsOld, eval_time: 49h}
      - {alertname: CertificateIsExpiring, eval_time: 23h}
      - alertname: BackupIsOld
        eval_time: 51h
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No backup has finished in the last 26 hours.
              remedy: Read `docker compose logs backup`, and check the backup's disk.
      - alertname: CertificateIsExpiring
        eval_time: 48h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The certificate has 20 days left.
              remedy: Give `make deploy` a new --certificate and --key.
