# Writes the JSON objects of a Kafka topic to a ServiceNow table, and reports on each.
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... KAFKA_BROKERS=localhost:9092 \
#     KAFKA_TOPIC=incidents snconnect run kafka-to-servicenow.yaml
#
# A record with a sys_id, as its key or in its body, updates; one without creates; a tombstone deletes. An `operation`
# header (create, patch, put, upsert, delete) overrides that, so topics filled by servicenow-to-kafka.yaml work as they are.
#
# Optional, with their defaults:
#   SERVICENOW_TABLE          incident
#   SERVICENOW_BATCH_API      false
#   SERVICENOW_PASSWORD_FILE  a file that holds the password, instead of SERVICENOW_PASSWORD
#   SERVICENOW_REQUESTS_PER_HOUR
#                             0, which is no cap; set it below the user's rate limit
#   KAFKA_CONSUMER_GROUP      snconnect
#   KAFKA_TLS                 false
#   KAFKA_SASL_MECHANISM      none; or PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, with KAFKA_USERNAME and KAFKA_PASSWORD
#   KAFKA_SUCCESS_TOPIC       servicenow.write_success
#   KAFKA_DEAD_LETTER_TOPIC   servicenow.write_dead_letter
#
# Variables are pasted in before the YAML is parsed. A `|2-` block keeps every character of a secret as it is.

input:
  label: kafka
  kafka_franz:
    seed_brokers: &brokers ['${KAFKA_BROKERS}']
    tls: &tls
      enabled: ${KAFKA_TLS:false}
    sasl: &sasl
      - mechanism: '${KAFKA_SASL_MECHANISM:none}'
        username: |-
          ${KAFKA_USERNAME:}
        password: |2-
          ${KAFKA_PASSWORD:}
    topics: ['${KAFKA_TOPIC}']
    consumer_group: '${KAFKA_CONSUMER_GROUP:snconnect}'
    transaction_isolation_level: read_committed

output:
  label: servicenow
  servicenow_table:
    url: '${SERVICENOW_URL}'
    requests_per_hour: ${SERVICENOW_REQUESTS_PER_HOUR:0}
    auth:
      type: basic
      username: |-
        ${SERVICENOW_USERNAME}
      password: |2-
        ${SERVICENOW_PASSWORD:}
      password_file: '${SERVICENOW_PASSWORD_FILE:}'
    table: '${SERVICENOW_TABLE:incident}'
    operation: '${! @operation }'
    # A key of any other shape only picks the partition.
    sys_id: '${! if @kafka_key.or("").re_match("^[0-9a-fA-F]{32}$") { @kafka_key } else { @servicenow_sys_id } }'
    batch_api: ${SERVICENOW_BATCH_API:false}
    success_output: successes
    error_output: dead_letters

output_resources:
  - label: successes
    kafka_franz:
      seed_brokers: *brokers
      tls: *tls
      sasl: *sasl
      topic: '${KAFKA_SUCCESS_TOPIC:servicenow.write_success}'
      key: '${! @servicenow_sys_id }'
      create_topics:
        enabled: true

  - label: dead_letters
    fallback:
      - kafka_franz: &dead_letter_topic
          seed_brokers: *brokers
          tls: *tls
          sasl: *sasl
          topic: '${KAFKA_DEAD_LETTER_TOPIC:servicenow.write_dead_letter}'
          key: '${! @kafka_key }'
          create_topics:
            enabled: true
      # A report too large for Kafka goes without the message. Its `source` still says where that is.
      - kafka_franz: *dead_letter_topic
        processors:
          - mapping: root = this.without("original")

metrics:
  prometheus: { add_process_metrics: true, add_go_metrics: true }
