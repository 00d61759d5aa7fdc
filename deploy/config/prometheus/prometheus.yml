global:
  scrape_interval: 15s
  scrape_timeout: 15s # the workstation waits 10 s for a database that hangs
  evaluation_interval: 15s

rule_files:
  - alerts.yml
  - /etc/parfocal/prometheus/*.rules.yml

alerting:
  alertmanagers:
    - file_sd_configs:
        - files: [/etc/parfocal/prometheus/alertmanager*.yml]

scrape_configs:
  - job_name: workstation
    static_configs:
      - targets: ["workstation:9100"]

  # Docker answers a service's name with the address of each copy.
  - job_name: workers
    dns_sd_configs:
      - names: [segmentation-worker, feature-indexer, retrieval, slide-localizer, case-records]
        type: A
        port: 9100
        refresh_interval: 15s
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: job}
