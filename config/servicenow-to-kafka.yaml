# Copies ServiceNow tables into Kafka: one topic per table, keyed by sys_id.
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... KAFKA_BROKERS=localhost:9092 \
#     snconnect run servicenow-to-kafka.yaml
#
# Optional, with their defaults:
#   SERVICENOW_TABLE          incident; for more tables, add entries under `tables`
#   SERVICENOW_POLL_INTERVAL  5s
#   SERVICENOW_PASSWORD_FILE  a file that holds the password, instead of SERVICENOW_PASSWORD
#   KAFKA_TOPIC_PREFIX        servicenow.
#   KAFKA_DEAD_LETTER_TOPIC   servicenow.dead_letter
#   CHECKPOINT_PATH           ./snconnect.db
#
# Variables are pasted in before the YAML is parsed. A `|-` block keeps every character of a secret as it is.

input:
  label: servicenow
  servicenow_table:
    url: '${SERVICENOW_URL}'
    auth:
      type: basic
      username: |-
        ${SERVICENOW_USERNAME}
      password: |-
        ${SERVICENOW_PASSWORD:}
      password_file: '${SERVICENOW_PASSWORD_FILE:}'
    tables:
      - name: '${SERVICENOW_TABLE:incident}'
    poll_interval: '${SERVICENOW_POLL_INTERVAL:5s}'
    checkpoint_cache: checkpoints

output:
  # Size decides the route, not failure: with `fallback`, a Kafka outage would drain good rows into the dead letter topic.
  switch:
    cases:
      - check: content().length() <= 990000
        output:
          label: kafka
          kafka_franz:
            seed_brokers: ['${KAFKA_BROKERS}']
            topic: '${KAFKA_TOPIC_PREFIX:servicenow.}${! @servicenow_alias }'
            key: '${! @servicenow_sys_id }'
            metadata:
              include_patterns: ['^(table|operation|servicenow_.+)$']

      # A row above Kafka's default limit of 1 MB fits no topic, so the dead letter says where to find it.
      - output:
          label: dead_letter
          kafka_franz:
            seed_brokers: ['${KAFKA_BROKERS}']
            topic: '${KAFKA_DEAD_LETTER_TOPIC:servicenow.dead_letter}'
            key: '${! @servicenow_sys_id }'
          processors:
            - log:
                level: WARN
                message: 'Row ${! @servicenow_sys_id } of ${! @table } is too large for Kafka (${! content().length() } bytes); see the dead letter topic'
            - mapping: |
                root.error = "the row is larger than a Kafka record may be; leave its large fields out with `fields`"
                root.instance = @servicenow_instance
                root.table = @table
                root.sys_id = @servicenow_sys_id
                root.updated_on = @servicenow_updated_on
                root.bytes = content().length()

cache_resources:
  - label: checkpoints
    bolt:
      path: '${CHECKPOINT_PATH:./snconnect.db}'
