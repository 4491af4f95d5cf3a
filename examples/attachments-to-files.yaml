# Copies the attachments of incidents to files, and tells Kafka where each one is, so that no record holds a large file.
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... KAFKA_BROKERS=localhost:9092 \
#     snconnect run attachments-to-files.yaml
#
# A file goes to ATTACHMENT_DIR (./attachments), as SYS_ID/NAME. Its pointer follows once it is written:
#
#   {"path": "9d38…/backup.log", "file_name": "backup.log", "content_type": "text/plain", "size_bytes": 1204, "sha256": "4f1c…",
#    "table": "incident", "record": "46b6…"}
#
# A deleted attachment draws a tombstone, if sys_attachment is in the instance's glide.ui.audit_deleted_tables. Its file stays.

input:
  servicenow_table:
    url: &url '${SERVICENOW_URL}'
    auth: &auth
      username: |-
        ${SERVICENOW_USERNAME}
      password: |-
        ${SERVICENOW_PASSWORD}
    tables:
      - name: sys_attachment
        query: table_name=incident
        deletes: tombstone
        on_filter_exit: ignore
    poll_interval: '${SERVICENOW_POLL_INTERVAL:30s}'
    checkpoint_cache: checkpoints

pipeline:
  processors:
    - label: download
      servicenow_attachment:
        url: *url
        auth: *auth
        max_size: '${ATTACHMENT_MAX_SIZE:64MiB}'
    # Whoever attaches a file chooses its name, so a path takes only the safe form of it.
    - mapping: meta path = "%v/%v".format(@servicenow_attachment_id, @servicenow_safe_file_name)

output:
  switch:
    cases:
      # The file is gone, withheld, too large or damaged. `snconnect resend --id` tries it again.
      - check: errored()
        output:
          processors:
            - mapping: 'root = {"class": @servicenow_error_class, "error": error(), "file_name": @servicenow_file_name}'
          kafka_franz:
            seed_brokers: &brokers ['${KAFKA_BROKERS}']
            topic: '${KAFKA_DEAD_LETTER_TOPIC:servicenow.attachments.skipped}'
            key: '${! @servicenow_sys_id }'
            create_topics:
              enabled: true
      - check: '@operation == "delete"'
        output:
          kafka_franz: &pointers
            seed_brokers: *brokers
            topic: '${KAFKA_TOPIC:servicenow.attachments}'
            key: '${! @servicenow_sys_id }'
            metadata: # by which `snconnect verify` tells a row's version
              include_prefixes: [servicenow_updated_on, servicenow_mod_count]
            create_topics:
              enabled: true
      - output:
          broker:
            pattern: fan_out_sequential
            outputs:
              - file:
                  path: '${ATTACHMENT_DIR:./attachments}/${! @path }'
                  codec: all-bytes
              - kafka_franz: *pointers
                processors:
                  - mapping: |
                      root.path = @path
                      root.file_name = @servicenow_file_name
                      root.content_type = @servicenow_content_type
                      root.size_bytes = @servicenow_size_bytes
                      root.sha256 = @servicenow_hash
                      root.table = @servicenow_table_name
                      root.record = @servicenow_table_sys_id

cache_resources:
  - label: checkpoints
    bolt:
      path: '${ATTACHMENT_DIR:./attachments}/checkpoints.db'
