# Opens an incident for each failed job, and attaches the job's log to it. A replay makes neither a second time.
#
#   {"id": "backup-2026-01-31", "summary": "The nightly backup failed", "log_name": "backup.log", "log": "08:00 disk full\n"}
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... KAFKA_BROKERS=localhost:9092 \
#     snconnect run incident-with-log-file.yaml
#
# The file needs the incident's sys_id, so it is the report of that write which gets attached. A record is committed only
# once both are done.

input:
  kafka_franz:
    seed_brokers: &brokers ['${KAFKA_BROKERS}']
    topics: ['${KAFKA_TOPIC:failed_jobs}']
    consumer_group: '${KAFKA_CONSUMER_GROUP:incident-with-log-file}'

pipeline:
  processors:
    - mapping: |
        root.correlation_id = this.id.not_null().string().not_empty()
        root.short_description = this.summary
        # A report keeps its message's metadata.
        meta log = this.log.or("")
        meta log_name = this.log_name.or("job.log")

output:
  servicenow_table:
    url: &url '${SERVICENOW_URL}'
    auth: &auth
      username: |-
        ${SERVICENOW_USERNAME}
      password: |-
        ${SERVICENOW_PASSWORD}
    table: incident
    operation: upsert
    correlation_field: correlation_id
    success_output: log_files
    error_output: dead_letters

output_resources:
  - label: log_files
    processors:
      - mapping: |
          root = if @log.or("") == "" { deleted() } else { @log }
          meta log = deleted()
    servicenow_attachment:
      url: *url
      auth: *auth
      table: incident
      sys_id: '${! @servicenow_sys_id }'
      file_name: '${! @log_name }'
      content_type: text/plain
      error_output: dead_letters

  - label: dead_letters
    fallback:
      - kafka_franz: &dead_letter_topic
          seed_brokers: *brokers
          topic: '${KAFKA_DEAD_LETTER_TOPIC:failed_jobs.dead_letter}'
          key: '${! @kafka_key }'
          create_topics:
            enabled: true
      # A report too large for Kafka goes without the message. Its `source` still says where that is.
      - kafka_franz: *dead_letter_topic
        processors:
          - mapping: root = this.without("original")
