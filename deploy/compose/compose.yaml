# gputoll with its databases and its monitoring, on one machine. docs/deploy.md says how to start it.
name: gputoll

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local} # rotates, unlike the default

x-check: &check
  interval: 10s
  timeout: 5s
  retries: 6
  start_period: 2m

services:
  gputoll:
    <<: *service
    image: gputoll:${VERSION:-dev}
    pull_policy: build # never pull a stranger's image of the same name
    build:
      context: ../..
      args:
        VERSION: ${VERSION:-dev}
    environment:
      INGEST_TOKEN: ${INGEST_TOKEN:?see .env.example}
      READ_TOKEN: ${READ_TOKEN:?see .env.example}
      CLOSE_TOKEN: ${CLOSE_TOKEN:?see .env.example}
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?see .env.example}
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see .env.example}
      LANGFUSE_HOST: ${LANGFUSE_HOST:-}
      LANGFUSE_PUBLIC_KEY: ${LANGFUSE_PUBLIC_KEY:-}
      LANGFUSE_SECRET_KEY: ${LANGFUSE_SECRET_KEY:-}
    volumes:
      - ./config:/etc/gputoll:ro # the directory, so that a reload sees a file that an editor replaced
      - gputoll:/var/lib/gputoll
    tmpfs: [/tmp]
    read_only: true
    cap_drop: [ALL]
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318", "127.0.0.1:4380:4380"]
    stop_grace_period: 60s
    healthcheck:
      <<: *check
      test: [CMD, gputoll, rates, --url, "http://127.0.0.1:4380"] # the image has no other HTTP client
    depends_on:
      clickhouse: {condition: service_healthy}
      postgres: {condition: service_healthy}

  clickhouse:
    <<: *service
    image: clickhouse/clickhouse-server:26.7
    environment:
      CLICKHOUSE_USER: gputoll
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?see .env.example}
      GRAFANA_PASSWORD: ${GRAFANA_PASSWORD:?see .env.example}
    volumes:
      - ./clickhouse.yaml:/etc/clickhouse-server/config.d/gputoll.yaml:ro
      - ./clickhouse-grafana.xml:/etc/clickhouse-server/users.d/grafana.xml:ro
      - clickhouse:/var/lib/clickhouse
    ulimits:
      nofile: 262144
    stop_grace_period: 60s
    healthcheck:
      <<: *check
      # By name: the server that initialises the data listens on loopback only.
      test: [CMD, wget, --quiet, --output-document=/dev/null, "http://clickhouse:8123/ping"]

  postgres:
    <<: *service
    image: postgres:17.6-alpine
    environment:
      POSTGRES_USER: gputoll
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see .env.example}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *check
      # Over TCP: the server that initialises the data has only a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=gputoll]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
    secrets: [read_token]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ../../dashboards/prometheus/rules.yaml:/etc/prometheus/rules.yaml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
    # Not on gputoll, whose absence it must report.
    depends_on:
      alertmanager: {condition: service_healthy}

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yaml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    volumes:
      - ./alertmanager.yaml:/etc/alertmanager/alertmanager.yaml:ro
      - alertmanager:/alertmanager
    ports: ["127.0.0.1:9093:9093"]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9093/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:12.3.1
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      # For the dashboards on the SQL views. docs/dashboards.md says how to install their plugin.
      CLICKHOUSE_HOST: clickhouse
      CLICKHOUSE_DATABASE: gputoll
      CLICKHOUSE_USER: grafana
      CLICKHOUSE_PASSWORD: ${GRAFANA_PASSWORD:?see .env.example}
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?see .env.example}
      GF_SECURITY_SECRET_KEY: ${GRAFANA_SECRET_KEY:?see .env.example}
      # Each of these would call an outside host.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PLUGIN_ADMIN_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    volumes:
      - ../../dashboards/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../../dashboards/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../../dashboards/grafana/dashboards:/var/lib/grafana/dashboards/gputoll:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3001:3000"] # Langfuse has 3000
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
    depends_on:
      prometheus: {condition: service_healthy}

secrets:
  read_token: {environment: READ_TOKEN}

volumes:
  gputoll:
  clickhouse:
  postgres:
  prometheus:
  alertmanager:
  grafana:
