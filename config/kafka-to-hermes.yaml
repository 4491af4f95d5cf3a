# Copies Kafka topics into Hermes, byte for byte, plus one header unless LOOP_GUARD is false.
#
#   HERMES_INSTANCE=acme HERMES_KEYSTORE=keystore.p12 HERMES_TRUSTSTORE=truststore.p12 HERMES_PASSWORD=... \
#     KAFKA_BROKERS=localhost:9092 KAFKA_TOPICS=alerts snconnect run kafka-to-hermes.yaml
#
# Optional, with their defaults:
#   KAFKA_GROUP               snconnect-to-hermes; give each instance that this cluster feeds its own
#   HERMES_TOPIC_PREFIX       none; it goes between snc.<instance>. and the Kafka name, as in sn_streamconnect.
#   TOPIC_MAP                 other names for some of the resulting topics, as in 'old: new, this: that'
#   CREATE_TOPICS             true: create missing topics with the source's partition count, at most 32
#   PRESERVE_PARTITIONS       true; false partitions by key, which a topic with fewer partitions than its source needs
#   HERMES_BYTES_PER_SECOND   no cap; Hermes is rated at 2MB
#   HERMES_HOST               <instance>.service-now.com, with HERMES_PORTS 4000-4003
#   LOOP_GUARD                true: add one header to each record, so that copying a topic both ways does not loop
#   HERMES_PASSWORD_FILE      a file that holds the password, instead of HERMES_PASSWORD
#   KAFKA_TLS                 false; KAFKA_CA_FILE names a private CA
#   KAFKA_SASL_MECHANISM      none; or PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, with KAFKA_USERNAME and KAFKA_PASSWORD
#
# A message above 2 MB is named in the log and holds up its partition. To set it aside instead, put the output in a
# `fallback`, as docs/hermes.md shows.

input:
  label: kafka
  kafka_franz:
    seed_brokers: ['${KAFKA_BROKERS}']
    tls:
      enabled: ${KAFKA_TLS:false}
      root_cas_file: '${KAFKA_CA_FILE:}'
    sasl:
      - mechanism: '${KAFKA_SASL_MECHANISM:none}'
        username: |-
          ${KAFKA_USERNAME:}
        password: |2-
          ${KAFKA_PASSWORD:}
    topics: ['${KAFKA_TOPICS}']
    consumer_group: '${KAFKA_GROUP:snconnect-to-hermes}'
    transaction_isolation_level: read_committed
    session_timeout: 15s
    commit_period: 1s
    checkpoint_limit: 8192

output:
  label: hermes
  servicenow_hermes:
    instance: '${HERMES_INSTANCE}'
    host: '${HERMES_HOST:}'
    keystore:
      path: |-
        ${HERMES_KEYSTORE}
      password: |2-
        ${HERMES_PASSWORD:}
      password_file: '${HERMES_PASSWORD_FILE:}'
    truststore:
      path: |-
        ${HERMES_TRUSTSTORE}
    ports: '${HERMES_PORTS:4000-4003}'
    topic: '${HERMES_TOPIC_PREFIX:}${! @kafka_topic }'
    topic_map: { ${TOPIC_MAP:} }
    preserve_partitions: ${PRESERVE_PARTITIONS:true}
    loop_guard: ${LOOP_GUARD:true}
    create_topics:
      enabled: ${CREATE_TOPICS:true}
    max_bytes_per_second: '${HERMES_BYTES_PER_SECOND:}'

metrics:
  prometheus: { add_process_metrics: true, add_go_metrics: true }
