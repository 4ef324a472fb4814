# An edge, one broker and two trace collectors in place of `gputoll run`. It shows the layout of docs/collectors.md:
# on one machine it outlasts a collector, not the machine. Uncomment `collectors` in config/gputoll.yaml, and the job in prometheus.yaml.
#   docker compose --file compose.yaml --file compose.kafka.yaml up --detach --wait
x-collector: &collector
  image: gputoll:${VERSION:-dev}
  pull_policy: never # the service gputoll builds it
  entrypoint: [otelcol-gputoll]
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}
  tmpfs: [/tmp]
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 60s
  networks:
    default: {aliases: [collectors]}
  depends_on: [gputoll, kafka]

x-environment: &environment
  KAFKA_BROKERS: kafka:9092
  KAFKA_PLAINTEXT: "true"
  GPUTOLL_URL: http://gputoll:4380
  GPUTOLL_TOKEN: ${INGEST_TOKEN:?see .env.example}
  DATA_DIR: /var/lib/gputoll
  METRICS_HOST: 0.0.0.0
  METRICS_PORT: "8888"

services:
  gputoll:
    command: [serve]
    ports: !override ["127.0.0.1:4380:4380"]

  edge:
    <<: *collector
    command: [--config, /etc/otelcol/example.yaml, --config, /etc/otelcol/edge.yaml]
    environment: *environment
    volumes:
      - ../../examples/otelcol-kafka-edge.yaml:/etc/otelcol/example.yaml:ro
      - ./edge.yaml:/etc/otelcol/edge.yaml:ro
      - edge:/var/lib/gputoll
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]

  trace:
    <<: *collector
    command: [--config, /etc/otelcol/example.yaml]
    deploy: {replicas: 2}
    environment:
      <<: *environment
      BASELINE: ${BASELINE:-0.1}
      LANGFUSE_HOST: ${LANGFUSE_HOST:?see .env.example}
      LANGFUSE_PUBLIC_KEY: ${LANGFUSE_PUBLIC_KEY:?see .env.example}
      LANGFUSE_SECRET_KEY: ${LANGFUSE_SECRET_KEY:?see .env.example}
    volumes:
      - ../../examples/otelcol-kafka-trace.yaml:/etc/otelcol/example.yaml:ro
      - /var/lib/gputoll # one for each replica

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    security_opt: ["no-new-privileges:true"]
    logging: {driver: local}
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: "24"
    volumes: ["kafka:/var/lib/kafka/data"]

volumes:
  edge:
  kafka:
