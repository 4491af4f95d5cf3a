hermes:
  instance: ${HERMES_INSTANCE}
  host: ${HERMES_HOST}
  ports: ${HERMES_PORTS}
  cluster_1:
    ports: ${HERMES_PORTS_1}
  cluster_2:
    ports: ${HERMES_PORTS_2}
  keystore:
    path: ${HERMES_KEYSTORE}
    password: ${HERMES_PASSWORD}
  truststore:
    path: ${HERMES_TRUSTSTORE}

clusters:
  - name: local
    seed_brokers:
      - ${KAFKA_BROKERS}
    replications:
      - { direction: to_servicenow, topic: events, servicenow_topic: events }
      - { direction: from_servicenow, servicenow_topic: events, topic: events }

shutdown_timeout: 4s
