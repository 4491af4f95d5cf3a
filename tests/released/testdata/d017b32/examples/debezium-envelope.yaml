# Wraps each change in an envelope like Debezium's, for consumers that already read those.
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... KAFKA_BROKERS=localhost:9092 \
#     snconnect run debezium-envelope.yaml
#
# The key is {"sys_id": "..."} and the value is JSON without a schema. A delete is followed by a tombstone.
# Polling never sees a row's earlier values, so `before` is null on an update and holds only the key on a delete.

input:
  servicenow_table:
    url: '${SERVICENOW_URL}'
    auth:
      username: |-
        ${SERVICENOW_USERNAME}
      password: |-
        ${SERVICENOW_PASSWORD}
    tables:
      - name: '${SERVICENOW_TABLE:incident}'
        deletes: event
    poll_interval: '${SERVICENOW_POLL_INTERVAL:5s}'
    checkpoint_cache: checkpoints

pipeline:
  processors:
    - mapping: |
        let deleted = @operation == "delete"
        let envelope = {
          "op": {"read": "r", "insert": "c", "update": "u", "delete": "d"}.get(@operation),
          "before": if $deleted { this } else { null },
          "after": if $deleted { null } else { this },
          "source": {
            "connector": "servicenow",
            "db": @servicenow_instance,
            "table": @table,
            "snapshot": (@operation == "read").string(),
            "ts_ms": @servicenow_updated_ms,
          },
          "ts_ms": timestamp_unix_milli(),
        }
        root = if $deleted { [$envelope, null] } else { [$envelope] }
    - unarchive:
        format: json_array
    - mapping: |
        root = if this == null { "" }
        meta kafka_tombstone_message = this == null

output:
  reject_errored:
    kafka_franz:
      seed_brokers: ['${KAFKA_BROKERS}']
      topic: 'servicenow.${! @servicenow_alias }.changes'
      key: '${! {"sys_id": @servicenow_sys_id} }'
      create_topics:
        enabled: true

cache_resources:
  - label: checkpoints
    bolt:
      path: ./debezium-envelope.db
