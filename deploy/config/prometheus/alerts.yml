# Each alert's expression ends in a comparison with a number, so a test can ask for its left side.
groups:
  - name: parfocal
    rules:
      - alert: WorkstationIsDown
        expr: up{job="workstation"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The workstation does not answer, so most other alerts are blind.
          remedy: Read `docker compose logs workstation`.

      - alert: ServerIsDown
        expr: min by (server) (parfocal_server_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.server }} does not answer.
          remedy: >-
            Read `docker compose logs
            {{ if eq $labels.server "database" }}postgres case-records{{ else }}redis rabbitmq{{ end }}`,
            and check the disk.

      - alert: ServiceHasNoWorker
        expr: max by (service) (parfocal_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.service }} is running.
          remedy: Read its log, then `docker compose up --detach`.

      - alert: ProcessKeepsRestarting
        expr: max by (job) (changes(process_start_time_seconds[30m])) > 2
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.job }} has restarted three times or more in 30 minutes.
          remedy: Read its log. If it ran out of memory, raise SERVICE_LIMIT_MB.

      - alert: WorkIsFailing
        expr: >-
          (
            sum by (service) (rate(parfocal_messages_total{outcome="failed"}[10m]))
            or 0 * sum by (service) (rate(parfocal_messages_total[10m]))
          ) / sum by (service) (rate(parfocal_messages_total[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} fails {{ $value | humanizePercentage }} of its work."
          remedy: Run `parfocal doctor`, and read the service's log.

      - alert: QueriesAreSlow
        expr: >-
          histogram_quantile(
            0.95, sum by (service, le) (rate(parfocal_message_seconds_bucket{kind="query"}[10m]))
          ) > 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One query in 20 to {{ $labels.service }} takes over 2 seconds.
          remedy: Check the host's load, and whether PARFOCAL_MEMORY_CAP_MB is too small.

      - alert: JobIsOverdue
        expr: max by (service) (parfocal_queue_age_seconds) > 7200
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job has waited over two hours for {{ $labels.service }}.
          remedy: See `parfocal jobs list`. Add copies of the service, or cancel the job.

      - alert: DeadLetters
        expr: max(parfocal_dead_letters) > 0
        labels: {severity: warning}
        annotations:
          summary: "Messages that could not be handled: {{ $value }}."
          remedy: Read, then retry or discard them, with `parfocal jobs`.

      - alert: ImportsArePaused
        expr: max(parfocal_paused_steps) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Imports wait for room in the store.
          remedy: Raise STORE_LIMIT_MB.

      - alert: StorageWillFill
        expr: place:parfocal_storage_left:days < 28
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: At its present growth the {{ $labels.place }} is full in {{ $value | printf "%.0f" }} days.
          remedy: For the store, raise STORE_LIMIT_MB. For the volume, enlarge its disk.

      - alert: StorageIsFilling
        expr: place:parfocal_storage_full:ratio > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.place }} is {{ $value | humanizePercentage }} full.
          remedy: For the store, raise STORE_LIMIT_MB. For the volume, enlarge its disk.

      - alert: StorageIsFull
        expr: place:parfocal_storage_full:ratio > 0.95
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.place }} is {{ $value | humanizePercentage }} full.
          remedy: For the store, raise STORE_LIMIT_MB. For the volume, enlarge its disk.

      - alert: BackupIsOld
        expr: time() - max(parfocal_last_backup_timestamp_seconds) > 93600
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: No backup has finished in the last 26 hours.
          remedy: Read `docker compose logs backup`, and check the backup's disk.

      - alert: CertificateIsExpiring
        expr: (max(parfocal_certificate_expiry_timestamp_seconds) - time()) / 86400 < 21
        labels: {severity: warning}
        annotations:
          summary: The certificate has {{ $value | printf "%.0f" }} days left.
          remedy: Give `make deploy` a new --certificate and --key.

      # Not a warning, because a microscope may be switched off every night.
      - alert: MicroscopeIsAway
        expr: max by (microscope) (parfocal_microscope_up) == 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: The gateway of {{ $labels.microscope }} is silent.
          remedy: On its computer, read `journalctl --unit parfocal-gateway`.

  - name: storage
    rules:
      # The store counts as full where imports pause: with a fifth or 1 GiB left, whichever is less.
      - record: place:parfocal_storage_capacity:bytes
        expr: >-
          max by (place) (
            (parfocal_storage_limit_bytes{place="store"} > 0)
              - clamp_max(parfocal_storage_limit_bytes / 5, 2 ^ 30)
            or parfocal_storage_limit_bytes > 0
          )

      - record: place:parfocal_storage_full:ratio
        expr: max by (place) (parfocal_storage_used_bytes) / place:parfocal_storage_capacity:bytes

      # Between whole days a week apart, so that neither weekends nor gaps in the data matter.
      - record: place:parfocal_storage_growth_this_week:bytes
        expr: >-
          max by (place) (avg_over_time(parfocal_storage_used_bytes[1d]))
          - max by (place) (avg_over_time(parfocal_storage_used_bytes[1d] offset 7d))

      # It shares no day with the other, or a step on that day would count in both.
      - record: place:parfocal_storage_growth_last_week:bytes
        expr: >-
          max by (place) (avg_over_time(parfocal_storage_used_bytes[1d] offset 8d))
          - max by (place) (avg_over_time(parfocal_storage_used_bytes[1d] offset 15d))

      # By the slower of the two weeks: warm maps and an imported archive are a step, not a trend.
      - record: place:parfocal_storage_left:days
        expr: >-
          7 * clamp_min(
            place:parfocal_storage_capacity:bytes - max by (place) (parfocal_storage_used_bytes), 0
          ) / clamp_min(
            place:parfocal_storage_growth_this_week:bytes < place:parfocal_storage_growth_last_week:bytes
            or place:parfocal_storage_growth_last_week:bytes,
            0
          )
