apiVersion: 1
providers:
  - name: Parfocal
    type: file
    disableDeletion: true
    options: {path: /etc/grafana/provisioning/dashboards}
