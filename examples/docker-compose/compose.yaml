# The fake instance, Redpanda, and the shipped pipeline between them.
#
#   docker compose up --build --detach
#   docker compose exec redpanda rpk topic consume servicenow.incident --num 3
#   docker compose down --volumes
name: snconnect

services:
  redpanda:
    image: redpandadata/redpanda:v25.1.9
    command:
      - redpanda
      - start
      - --mode=dev-container
      - --smp=1
      - --kafka-addr=inside://0.0.0.0:9092,host://0.0.0.0:19092
      - --advertise-kafka-addr=inside://redpanda:9092,host://127.0.0.1:19092
    ports: ["127.0.0.1:19092:19092"]
    healthcheck:
      test: [CMD, rpk, cluster, info]
      interval: 2s
      retries: 30

  servicenow:
    build: ../..
    command: [fake, --listen, "127.0.0.1:8080", --username, kafka, --password, not-a-secret]
    # snconnect's port, published here because the two share a network.
    ports: ["127.0.0.1:4195:4195"]

  snconnect:
    build: ../..
    command: [run, /config/servicenow-to-kafka.yaml]
    # The fake speaks plain HTTP, so it stays on loopback.
    network_mode: service:servicenow
    environment:
      SERVICENOW_URL: http://127.0.0.1:8080
      SERVICENOW_USERNAME: kafka
      SERVICENOW_PASSWORD: not-a-secret
      KAFKA_BROKERS: redpanda:9092
    volumes: ["checkpoints:/data"]
    depends_on:
      redpanda: {condition: service_healthy}
      servicenow: {condition: service_started}

volumes:
  checkpoints:
