# The reader of `snconnect demo --serve`.
input:
  servicenow_table:
    url: '${SERVICENOW_URL}'
    auth: { username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}' }
    checkpoint_cache: checkpoints
    poll_interval: 2s
    page_size: 100
    backfill_parallelism: 1
    tables:
      - { name: incident, fields: [number, short_description, state], deletes: tombstone }
      - { name: change_request, fields: [number, short_description, state] }
      - { name: sc_task, fields: [number, short_description, state] }
      - { name: cmdb_ci }
      - { name: sys_user, fields: [user_name, email], poll_interval: 10s }
output:
  kafka_franz:
    seed_brokers: ['${KAFKA_BROKERS}']
    topic: 'servicenow.${! @servicenow_alias }'
    key: '${! @servicenow_sys_id }'
    create_topics: { enabled: true }
cache_resources:
  - { label: checkpoints, bolt: { path: '${CHECKPOINT_PATH}' } }
