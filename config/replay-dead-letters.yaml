# Gives each dead letter of kafka-to-servicenow.yaml one more try, and exits. Run it once you have mended their cause.
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... KAFKA_BROKERS=localhost:9092 \
#     snconnect run replay-dead-letters.yaml
#
# A dead letter holds the message as it reached the output, after any mapping. So add no mapping here, but keep the output's
# settings the same as in the pipeline that it failed in. It is written after whatever came later for its record.
#
# The variables are those of kafka-to-servicenow.yaml, and:
#   KAFKA_REPLAY_GROUP         snconnect-replay; with the table, the group that remembers what has been replayed
#   KAFKA_REPLAY_FAILED_TOPIC  servicenow.replay_dead_letter; for what fails again, which can be replayed in its turn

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
    topics: ['${KAFKA_DEAD_LETTER_TOPIC:servicenow.write_dead_letter}']
    consumer_group: '${KAFKA_REPLAY_GROUP:snconnect-replay}.${SERVICENOW_TABLE:incident}'
    stop_at_end: true
  processors:
    - mapping: |
        let reason = match {
          this.original.metadata.catch(null) == null => "it holds no message"
          this.error.or("").contains("a processor failed on the message") => "it failed before its mapping was done; produce it again"
          this.table != "${SERVICENOW_TABLE:incident}" => "it is for the table %v".format(this.table)
          this.original.metadata.servicenow_replayed_from == @kafka_topic => "it has had its try"
          _ => ""
        }
        root = if $reason != "" { throw($reason) } else { this.original.body.or(this.original.body_base64.decode("base64")) }

        # The first position in Kafka stays, since the id of a new record is derived from it.
        meta = this.original.metadata.assign({"servicenow_replayed_from": @kafka_topic})
    - catch:
        - log:
            level: WARN
            message: 'Not replaying ${! @kafka_topic } partition ${! @kafka_partition } offset ${! @kafka_offset }: ${! error() }'
        - mapping: root = deleted()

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
      - kafka_franz: &failed_topic
          seed_brokers: *brokers
          tls: *tls
          sasl: *sasl
          topic: '${KAFKA_REPLAY_FAILED_TOPIC:servicenow.replay_dead_letter}'
          key: '${! @kafka_key }'
          create_topics:
            enabled: true
      # A report too large for Kafka goes without the message. Its `source` still says where that is.
      - kafka_franz: *failed_topic
        processors:
          - mapping: root = this.without("original")

metrics:
  prometheus: { add_process_metrics: true, add_go_metrics: true }
