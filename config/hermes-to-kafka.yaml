# Copies topics from both Hermes clusters into Kafka, byte for byte, plus one header unless LOOP_GUARD is false.
#
#   HERMES_INSTANCE=acme HERMES_KEYSTORE=keystore.p12 HERMES_TRUSTSTORE=truststore.p12 HERMES_PASSWORD=... \
#     HERMES_TOPICS=sn_streamconnect.incidents KAFKA_BROKERS=localhost:9092 snconnect run hermes-to-kafka.yaml
#
# Optional, with their defaults:
#   HERMES_TOPIC_PATTERN      a regular expression for whole names, beside or instead of HERMES_TOPICS
#   HERMES_GROUP              snconnect; give each local cluster its own, as in snconnect-prod, or each gets only part of the records
#   HERMES_ON_DATA_LOSS       fail; or continue, past records that expired unread
#   HERMES_HOST               <instance>.service-now.com, with HERMES_PORTS_1 4100-4103 and HERMES_PORTS_2 4200-4203
#   KAFKA_TOPIC_PREFIX        none; it goes in front of the Hermes name without snc.<instance>.
#   TOPIC_MAP                 other names for some of the resulting topics, as in 'old: new, this: that'
#   CREATE_TOPICS             true: create missing topics with the source's partition count
#   LOOP_GUARD                true: add one header to each record, so that copying a topic both ways does not loop
#   HERMES_PASSWORD_FILE      a file that holds the password, instead of HERMES_PASSWORD
#   KAFKA_TLS                 false; KAFKA_CA_FILE names a private CA
#   KAFKA_SASL_MECHANISM      none; or PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, with KAFKA_USERNAME and KAFKA_PASSWORD

input:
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
    topics: ['${HERMES_TOPICS:}']
    topic_patterns: ['${HERMES_TOPIC_PATTERN:}']
    consumer_group: '${HERMES_GROUP:snconnect}'
    on_data_loss: '${HERMES_ON_DATA_LOSS:fail}'
    checkpoint_limit: 8192
    cluster_1: { ports: '${HERMES_PORTS_1:4100-4103}' }
    cluster_2: { ports: '${HERMES_PORTS_2:4200-4203}' }

output:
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
    topic: '${KAFKA_TOPIC_PREFIX:}${! @hermes_topic }'
    topic_map: { ${TOPIC_MAP:} }
    key: '${! @kafka_key }'
    timestamp_ms: '${! @kafka_timestamp_ms }'
    copy_headers: true
    loop_guard: ${LOOP_GUARD:true}
    # Remove these two lines to partition by key, which a topic with fewer partitions than its source needs.
    partitioner: manual
    partition: '${! @kafka_partition }'
    create_topics:
      enabled: ${CREATE_TOPICS:true}
    # Hermes' largest message, and room for the loop guard's header.
    max_message_bytes: 2049KiB
    max_in_flight: 32

metrics:
  prometheus: { add_process_metrics: true, add_go_metrics: true }
