# Copies ServiceNow tables into Kafka: one topic per table, keyed by sys_id.
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... KAFKA_BROKERS=localhost:9092 \
#     snconnect run servicenow-to-kafka.yaml
#
# Optional, with their defaults:
#   SERVICENOW_TABLE          incident; for more tables, add entries under `tables`
#   SERVICENOW_QUERY          an encoded query; all rows when empty
#   SERVICENOW_START_FROM     beginning; or now, or a date or time
#   SERVICENOW_DELETES        off; or tombstone or event, which need read access to sys_audit_delete
#   SERVICENOW_ON_FILTER_EXIT ignore or delete; it must be set when both the query and deletes are
#   SERVICENOW_POLL_INTERVAL  5s
#   SERVICENOW_PASSWORD_FILE  a file that holds the password, instead of SERVICENOW_PASSWORD
#   SERVICENOW_REQUESTS_PER_HOUR
#                             0, which is no cap; set it below the user's rate limit
#   KAFKA_TLS                 false
#   KAFKA_SASL_MECHANISM      none; or PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, with KAFKA_USERNAME and KAFKA_PASSWORD
#   KAFKA_TOPIC_PREFIX        servicenow.
#   KAFKA_COMPACT_TOPICS      false; true creates a missing topic compacted, so that it stays a replica of its table
#   KAFKA_DEAD_LETTER_TOPIC   servicenow.dead_letter
#   CHECKPOINT_PATH           ./snconnect.db
#
# Variables are pasted in before the YAML is parsed. A `|2-` block keeps every character of a secret as it is.

input:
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
    tables:
      - name: '${SERVICENOW_TABLE:incident}'
        query: |-
          ${SERVICENOW_QUERY:}
        start_from: '${SERVICENOW_START_FROM:beginning}'
        deletes: '${SERVICENOW_DELETES:off}'
        on_filter_exit: '${SERVICENOW_ON_FILTER_EXIT:}'
    poll_interval: '${SERVICENOW_POLL_INTERVAL:5s}'
    checkpoint_cache: checkpoints

output:
  # Only a row that Kafka can never take falls through. An outage holds the stream instead.
  fallback:
    - label: kafka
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
        topic: '${KAFKA_TOPIC_PREFIX:servicenow.}${! @servicenow_alias }'
        key: '${! @servicenow_sys_id }'
        metadata:
          include_patterns: ['^(table|operation|servicenow_.+)$']
        create_topics:
          enabled: true
          compacted: ${KAFKA_COMPACT_TOPICS:false}

    # A row that is too large fits no topic, so the dead letter says where to find it.
    - label: dead_letter
      kafka_franz:
        seed_brokers: *brokers
        tls: *tls
        sasl: *sasl
        topic: '${KAFKA_DEAD_LETTER_TOPIC:servicenow.dead_letter}'
        key: '${! @servicenow_sys_id }'
        create_topics:
          enabled: true
      processors:
        - log:
            level: WARN
            message: 'Row ${! @servicenow_sys_id } of ${! @table } goes to the dead letter topic: ${! @fallback_error }'
        - mapping: |
            root.error = @fallback_error
            root.instance = @servicenow_instance
            root.table = @table
            root.sys_id = @servicenow_sys_id
            root.updated_on = @servicenow_updated_on
            root.bytes = content().length()

cache_resources:
  - label: checkpoints
    bolt:
      path: '${CHECKPOINT_PATH:./snconnect.db}'

metrics:
  prometheus: { add_process_metrics: true, add_go_metrics: true }
