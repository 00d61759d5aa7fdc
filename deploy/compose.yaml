# The hospital deployment. `make deploy` writes .env and site/, which it needs; see docs/deploy.md.
name: parfocal

x-common: &common
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local
    options: {max-size: 20m, max-file: "5"}

x-health: &health
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 5m
  start_interval: 2s

x-healthz: &healthz |
  import http.client, sys
  service = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
  service.request("GET", "/healthz")
  sys.exit(service.getresponse().status != 200)

x-environment: &environment
  PARFOCAL_BROKER_URL: amqp://parfocal:${BROKER_PASSWORD:?run make deploy}@rabbitmq:5672/%2F
  PARFOCAL_STORE_URL: redis://:${STORE_PASSWORD:?run make deploy}@redis:6379/0
  PARFOCAL_HOME: /var/lib/parfocal
  PARFOCAL_MEMORY_CAP_MB: ${PARFOCAL_MEMORY_CAP_MB:-2048}

x-with-database: &with-database
  environment:
    <<: *environment
    PARFOCAL_DATABASE_URL: postgresql://parfocal:${DATABASE_PASSWORD:?run make deploy}@postgres:5432/parfocal
  networks: [back, records]

x-servers: &servers
  rabbitmq: {condition: service_healthy}
  redis: {condition: service_healthy}

x-parfocal: &parfocal
  <<: *common
  image: parfocal:local
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  environment: *environment
  volumes: ["home:/var/lib/parfocal"]
  networks: [back]
  # Not started until any upgrade is over, so that no health check runs out of patience.
  depends_on:
    <<: *servers
    case-records: {condition: service_healthy}
  mem_limit: ${SERVICE_LIMIT_MB:-4096}m

x-service: &service
  <<: *parfocal
  expose: ["9100"]
  stop_grace_period: 90s # to finish the step in hand
  healthcheck:
    <<: *health
    test: [CMD, python, -Sc, *healthz, "9100"]

services:
  segmentation-worker:
    <<: *service
    command: parfocal serve segmentation-worker --host 0.0.0.0 --metrics-port 9100
    scale: ${SEGMENTATION_WORKER_COPIES:-2}

  feature-indexer:
    <<: *service
    command: parfocal serve feature-indexer --threads 2 --host 0.0.0.0 --metrics-port 9100
    scale: ${FEATURE_INDEXER_COPIES:-1}

  retrieval:
    <<: *service
    command: parfocal serve retrieval --host 0.0.0.0 --metrics-port 9100
    scale: ${RETRIEVAL_COPIES:-1}

  slide-localizer:
    <<: *service
    command: parfocal serve slide-localizer --host 0.0.0.0 --metrics-port 9100
    scale: ${SLIDE_LOCALIZER_COPIES:-1}

  case-records:
    <<: [*with-database, *service]
    command: parfocal serve case-records --host 0.0.0.0 --metrics-port 9100
    scale: ${CASE_RECORDS_COPIES:-1}
    depends_on:
      <<: *servers
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *health
      start_period: 24h # it upgrades an earlier release's records before it is ready
      test: [CMD, python, -Sc, *healthz, "9100"]

  workstation:
    <<: *service
    command: >-
      parfocal serve workstation --host 0.0.0.0 --port 8000 --metrics-port 9100
      --public-url https://${HOST_NAME:?run make deploy}${HTTPS_PORT:+:${HTTPS_PORT}}
    expose: ["8000", "9100"]
    environment:
      <<: *environment
      # It is not published, and the proxy discards the address that a client claims.
      FORWARDED_ALLOW_IPS: "*"
      PARFOCAL_CA_FILE: ${PARFOCAL_CA_FILE:-}
      PARFOCAL_MICROSCOPE: ${PARFOCAL_MICROSCOPE:-}
      PARFOCAL_OIDC_ISSUER: ${PARFOCAL_OIDC_ISSUER:-}
      PARFOCAL_OIDC_CLIENT_ID: ${PARFOCAL_OIDC_CLIENT_ID:-}
      PARFOCAL_OIDC_CLIENT_SECRET: ${PARFOCAL_OIDC_CLIENT_SECRET:-}
      PARFOCAL_OIDC_NAME_CLAIM: ${PARFOCAL_OIDC_NAME_CLAIM:-}
    volumes: ["home:/var/lib/parfocal", "./site/authority:/etc/parfocal/authority:ro"]
    networks: [back, front]
    healthcheck:
      <<: *health
      test: [CMD, python, -Sc, *healthz, "8000"]

  # It has no health check: the alert BackupIsOld watches what it achieves.
  backup:
    <<: [*with-database, *parfocal]
    command: parfocal backup /var/backups/parfocal --every-hours 24
    volumes:
      - home:/var/lib/parfocal
      - type: bind
        source: ${BACKUP_FOLDER:?run make deploy}
        target: /var/backups/parfocal
        bind: {create_host_path: false}

  postgres:
    <<: *common
    image: postgres:17.11-bookworm # another major version cannot read the volume
    user: postgres
    command: postgres -c config_file=/etc/postgresql.conf
    expose: ["5432"]
    environment:
      POSTGRES_USER: parfocal
      POSTGRES_DB: parfocal
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?run make deploy}
      # In the C locale, a newer image's sorting rules cannot spoil an index.
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --data-checksums --auth-host=scram-sha-256
    volumes:
      - database:/var/lib/postgresql/data
      - ./config/postgresql.conf:/etc/postgresql.conf:ro
    networks: [records]
    mem_limit: ${DATABASE_LIMIT_MB:-2048}m
    shm_size: 256m # parallel queries outgrow Docker's 64 MB
    stop_grace_period: 120s
    healthcheck:
      <<: *health
      start_period: 30m # after a crash it replays its log
      # Over TCP, since the server that the image runs to set up a new volume has only a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, parfocal]

  rabbitmq:
    <<: *common
    image: rabbitmq:4.2.5
    user: rabbitmq
    hostname: rabbitmq # its data is filed under this name
    command: rabbitmq-server
    expose: ["5672"]
    environment:
      RABBITMQ_DEFAULT_USER: parfocal
      RABBITMQ_DEFAULT_PASS: ${BROKER_PASSWORD:?run make deploy}
    volumes:
      - broker:/var/lib/rabbitmq
      - ./config/rabbitmq.conf:/etc/rabbitmq/conf.d/50-parfocal.conf:ro
      - ./config/rabbitmq-plugins:/etc/rabbitmq/enabled_plugins:ro
    networks: [back]
    mem_limit: 2048m
    stop_grace_period: 60s
    healthcheck:
      <<: *health
      interval: 60s # each check starts an Erlang machine
      test: [CMD, rabbitmq-diagnostics, --quiet, check_port_listener, "5672"]

  redis:
    <<: *common
    image: redis:7.2
    user: redis
    # Half the limit, because rewriting its file while writes go on can double its memory.
    command:
      - sh
      - -c
      - >-
        exec redis-server /etc/redis.conf --requirepass "$$REDISCLI_AUTH"
        --maxmemory $$((${STORE_LIMIT_MB:-8192} / 2))mb
    expose: ["6379"]
    environment:
      REDISCLI_AUTH: ${STORE_PASSWORD:?run make deploy}
    volumes: ["store:/data", "./config/redis.conf:/etc/redis.conf:ro"]
    networks: [back]
    mem_limit: ${STORE_LIMIT_MB:-8192}m
    stop_grace_period: 60s
    healthcheck:
      <<: *health
      start_period: 30m # a large store takes long to load
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]

  proxy:
    <<: *common
    image: caddy:2.11.2
    user: "65534:65534"
    cap_add: [NET_BIND_SERVICE] # the image marks the program with it, and it will not start without
    command: caddy run --config /etc/caddy/Caddyfile
    ports: ["${HTTPS_PORT:-443}:8443"]
    expose: ["8080"]
    environment:
      HOST_NAME: ${HOST_NAME:?run make deploy}
      NO_PROXY: "*"
    volumes: ["./config/Caddyfile:/etc/caddy/Caddyfile:ro", "./site/tls:/etc/parfocal/tls:ro"]
    networks: [front]
    mem_limit: 512m
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, -Y, "off", "http://127.0.0.1:8080"]

  prometheus:
    <<: *common
    image: prom/prometheus:v3.5.0
    user: nobody
    command: >-
      --config.file=/etc/prometheus/prometheus.yml --web.listen-address=0.0.0.0:9090
      --storage.tsdb.path=/prometheus
      --storage.tsdb.retention.time=90d --storage.tsdb.retention.size=10GB
    expose: ["9090"]
    volumes:
      - metrics:/prometheus
      - ./config/prometheus:/etc/prometheus:ro
      - ./site/prometheus:/etc/parfocal/prometheus:ro
    networks: [back, front]
    mem_limit: 1024m
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, -Y, "off", "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *common
    image: grafana/grafana:12.3.3
    user: "472"
    expose: ["3000"]
    environment:
      GF_SERVER_ROOT_URL: https://${HOST_NAME:?run make deploy}${HTTPS_PORT:+:${HTTPS_PORT}}/grafana/
      GF_SERVER_SERVE_FROM_SUB_PATH: "true"
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run make deploy}
      GF_SECURITY_SECRET_KEY: ${GRAFANA_KEY:?run make deploy}
      GF_SECURITY_COOKIE_SECURE: "true"
      GF_SECURITY_CONTENT_SECURITY_POLICY: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/parfocal.json
      # Nothing is sent to the internet or fetched from it.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_ANALYTICS_FEEDBACK_LINKS_ENABLED: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PLUGIN_ADMIN_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
      NO_PROXY: "*"
    volumes:
      - grafana:/var/lib/grafana
      - ./config/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./config/grafana/datasources:/etc/grafana/provisioning/datasources:ro
    networks: [front]
    mem_limit: 1024m
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, -Y, "off", "http://127.0.0.1:3000/api/health"]

networks:
  back: {internal: true} # no way in from the hospital's network, and none out
  records: {internal: true} # the same, and only for those that use the database
  front:

volumes:
  home:
  database:
  store:
  broker:
  metrics:
  grafana:
