# docker compose -f deploy/compose.yaml up --build, then open http://127.0.0.1:3000
# A demonstration: one broker, no passwords, and every port on loopback.
name: blockboost

x-blockboost: &blockboost
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    BLOCKBOOST_BOOTSTRAP: kafka:19092
    BLOCKBOOST_INPUT: contacts
    BLOCKBOOST_OUTPUT: duplicates
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  depends_on:
    topic: {condition: service_completed_successfully}

services:
  kafka:
    image: &kafka apache/kafka:4.1.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:19093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:19093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0

  # It tries again until the broker answers, so the others start only then.
  topic:
    image: *kafka
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic contacts --partitions 6
    depends_on: [kafka]

  worker:
    <<: *blockboost
    command: [worker]
    ports: ["127.0.0.1:9464:9464"]
    restart: unless-stopped
    stop_grace_period: 30s

  feed:
    <<: *blockboost
    entrypoint: [sh, -c]
    command:
      - blockboost demo --count 500000 --save contacts.csv && exec blockboost feed contacts.csv --rate 500
    init: true

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/blockboost.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/dashboards:ro
    depends_on: [prometheus]
