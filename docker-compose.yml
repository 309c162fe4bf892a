# The demo's game on a real broker, with monitoring. See docs/deploy.md.
# Nothing here asks for a password, so every port is published on loopback only.
name: dirichlet-stream

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]

x-app: &app
  <<: *service
  build: .
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp]
  volumes:
    - ./stream_app/demo/demo.toml:/etc/dirichlet-stream.toml:ro
  # With Kafka away, a worker takes longer to stop than Docker's default of 10 seconds.
  stop_grace_period: 30s

x-worker: &worker
  <<: *app
  command: [run, --config, /etc/dirichlet-stream.toml]
  depends_on:
    generator: {condition: service_healthy}

x-environment: &environment
  DIRICHLET_KAFKA__BROKERS: kafka:19092
  DIRICHLET_HTTP__ALLOW_UNAUTHENTICATED: "true"

services:
  kafka:
    <<: *service
    image: apache/kafka:4.3.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes:
      - kafka:/var/lib/kafka/data
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 60s
      timeout: 20s
      start_period: 120s
      start_interval: 3s

  generator:
    <<: *app
    command: [generate, --config, /etc/dirichlet-stream.toml]
    environment: *environment
    depends_on:
      kafka: {condition: service_healthy}
    # Healthy once the input topics exist. A worker stops if one is missing.
    healthcheck:
      test: [CMD, dirichlet-stream, check, --config, /etc/dirichlet-stream.toml]
      interval: 60s
      timeout: 30s
      start_period: 60s
      start_interval: 2s

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:6066:6066"]
    environment:
      <<: *environment
      DIRICHLET_HTTP__ADVERTISE: http://worker-1:6066

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:6067:6066"]
    environment:
      <<: *environment
      DIRICHLET_HTTP__ADVERTISE: http://worker-2:6066

  prometheus:
    <<: *service
    image: prom/prometheus:v3.13.5
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
      timeout: 5s
      start_period: 60s

  grafana:
    <<: *service
    image: grafana/grafana:13.2.4
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Anyone who reaches it may look. There is no account, and so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/dirichlet-stream.json
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      timeout: 5s
      start_period: 120s

volumes:
  kafka:
  prometheus:
  grafana:
