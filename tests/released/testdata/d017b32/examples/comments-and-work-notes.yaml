# Streams comments and work notes, which read as empty on the record itself: each entry is a row of sys_journal_field.
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... KAFKA_BROKERS=localhost:9092 \
#     snconnect run comments-and-work-notes.yaml
#
# The user needs read access to sys_journal_field. It is large, so this starts from now unless SERVICENOW_START_FROM
# gives a date. Work notes are internal, so they get a topic of their own: servicenow.work_notes beside servicenow.comments.
# The key is the record's sys_id, as in the record's own topic. Do not compact these topics, and sort by `created_on`
# where order matters, since a backfill has none.

input:
  servicenow_table:
    url: '${SERVICENOW_URL}'
    auth:
      username: |-
        ${SERVICENOW_USERNAME}
      password: |-
        ${SERVICENOW_PASSWORD}
    tables:
      - name: sys_journal_field
        cursor_field: sys_created_on
        # An instance may file an incident's entries under its base class. Entries of other tasks then come too.
        query: nameINincident,task^elementINcomments,work_notes
        fields: [name, element, element_id, value, sys_created_by]
        start_from: '${SERVICENOW_START_FROM:now}'
    poll_interval: '${SERVICENOW_POLL_INTERVAL:5s}'
    checkpoint_cache: checkpoints

pipeline:
  processors:
    - mapping: |
        meta kind = this.element
        meta record = this.element_id
        root.entry_sys_id = this.sys_id
        root.table = this.name
        root.record_sys_id = this.element_id
        root.text = this.value
        root.created_by = this.sys_created_by
        root.created_on = this.sys_created_on

output:
  kafka_franz:
    seed_brokers: ['${KAFKA_BROKERS}']
    topic: 'servicenow.${! @kind }'
    key: '${! @record }'
    create_topics:
      enabled: true

cache_resources:
  - label: checkpoints
    bolt:
      path: ./comments-and-work-notes.db
