# Lands an ITSM and CMDB estate in Kafka, within the hourly requests that the instance's admin allows.
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... KAFKA_BROKERS=localhost:9092 \
#     snconnect run estate.yaml
#
# Compacted topics that hold the latest state, keyed by sys_id, with a tombstone for each delete:
#   servicenow.incident, .change_request, .sys_user, .sys_user_group
#   servicenow.cmdb_ci        each CI with the columns of its own class, which the header servicenow_class names
#   servicenow.cmdb_rel_ci    the relationships: parent, child and type.name
# Topics of events, keyed by the ticket's sys_id. Sort by `at` where order matters, since a backfill has none:
#   servicenow.comments, .work_notes
#   servicenow.field_changes  one for each changed field, with its old and new value; those of one update share `update`
#
# Besides the tables, the user needs to read sys_audit_delete, sys_db_object and sys_dictionary, and the role audit_viewer.
# sys_audit has rows only for tables whose own Audit flag is set, and none for inserts or for scripts that turn workflow off.

input:
  label: estate
  servicenow_table:
    url: '${SERVICENOW_URL}'
    auth:
      username: |-
        ${SERVICENOW_USERNAME}
      password: |2-
        ${SERVICENOW_PASSWORD}
    # Stay under the rate limit. `snconnect check` says what the tables need, and `snconnect status` what they use.
    requests_per_hour: ${SERVICENOW_REQUESTS_PER_HOUR:5000}
    poll_interval: '${SERVICENOW_POLL_INTERVAL:5s}'
    max_poll_interval: '${SERVICENOW_MAX_POLL_INTERVAL:2m}'
    table_defaults:
      deletes: tombstone
    tables:
      # Add problem, sc_req_item and the like here, and to the two queries below.
      - { name: incident, priority: high }
      - { name: change_request }

      - { name: cmdb_ci, subclass_fields: true }
      - { name: cmdb_rel_ci, fields: [parent, child, type, type.name] }

      - { name: sys_user, priority: low, fields: [user_name, name, email, manager, active] }
      - { name: sys_user_group, priority: low, fields: [name, manager, active] }

      # These two logs can hold hundreds of millions of rows, so they start from now, or from a recent date.
      - name: sys_journal_field
        alias: notes
        # An instance may file a ticket's entries under its base class. Entries of other tasks then come too.
        query: nameINincident,change_request,task^elementINcomments,work_notes
        fields: [name, element, element_id, value, sys_created_by]
        cursor_field: sys_created_on
        start_from: '${SERVICENOW_START_FROM:now}'
        deletes: 'off'
      - name: sys_audit
        alias: field_changes
        # Notes and deletes are audited too. They have their own topics, and work notes are internal.
        query: tablenameINincident,change_request^fieldnameNOT INcomments,work_notes,DELETED
        fields: [tablename, documentkey, fieldname, oldvalue, newvalue, user, internal_checkpoint]
        cursor_field: sys_created_on
        start_from: '${SERVICENOW_START_FROM:now}'
        deletes: 'off'
    checkpoint_cache: checkpoints

pipeline:
  processors:
    - switch:
        - check: '@servicenow_alias == "notes"'
          processors:
            - mapping: |
                meta event = this.element
                meta ticket = this.element_id
                root = {
                  "id": this.sys_id, "table": this.name, "ticket": this.element_id,
                  "text": this.value, "by": this.sys_created_by, "at": this.sys_created_on
                }
        - check: '@servicenow_alias == "field_changes"'
          processors:
            - mapping: |
                meta event = "field_changes"
                meta ticket = this.documentkey
                root = {
                  "id": this.sys_id, "table": this.tablename, "ticket": this.documentkey, "update": this.internal_checkpoint,
                  "field": this.fieldname, "old": this.oldvalue, "new": this.newvalue, "by": this.user, "at": this.sys_created_on
                }

output:
  switch:
    cases:
      - check: '@event != null'
        output:
          label: events
          kafka_franz:
            seed_brokers: ['${KAFKA_BROKERS}']
            topic: 'servicenow.${! @event }'
            key: '${! @ticket }'
            create_topics: { enabled: true }
      - output:
          label: state
          kafka_franz:
            seed_brokers: ['${KAFKA_BROKERS}']
            topic: 'servicenow.${! @servicenow_alias }'
            key: '${! @servicenow_sys_id }'
            metadata:
              include_patterns: ['^(operation|servicenow_class)$']
            create_topics: { enabled: true, compacted: true }

cache_resources:
  - label: checkpoints
    bolt:
      path: '${CHECKPOINT_PATH:./estate.db}'
