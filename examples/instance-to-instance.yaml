# Keeps a table of one instance the same as that of another, under the same sys_ids, deletes included.
#
#   SOURCE_URL=acme SOURCE_USERNAME=reader SOURCE_PASSWORD=... \
#   TARGET_URL=acmetest TARGET_USERNAME=writer TARGET_PASSWORD=... snconnect run instance-to-instance.yaml
#
# References are copied as ids, so the records that they name must have the same ids on both sides, as after a clone.
# Currency fields arrive converted to the source user's currency, without its code.
# Comments and work notes are not copied: they are rows of sys_journal_field. The target's business rules do run.
# Copy one way only; two such pipelines facing each other would echo every change.

input:
  servicenow_table:
    url: '${SOURCE_URL}'
    auth:
      username: |-
        ${SOURCE_USERNAME}
      password: |-
        ${SOURCE_PASSWORD}
    tables:
      - name: '${SERVICENOW_TABLE:incident}'
        deletes: event
    poll_interval: '${SERVICENOW_POLL_INTERVAL:5s}'
    checkpoint_cache: checkpoints

output:
  servicenow_table:
    url: '${TARGET_URL}'
    auth:
      username: |-
        ${TARGET_USERNAME}
      password: |-
        ${TARGET_PASSWORD}
    table: '${! @table }'
    allowed_tables: ['${SERVICENOW_TABLE:incident}']
    operation: '${! @operation }'
    on_null: clear # in the typed schema mode, a field that was emptied arrives as null
    on_unknown_field: report # a column that only the source has is left out, with one warning
    error_output: dead_letters

output_resources:
  - label: dead_letters
    file:
      path: '${DEAD_LETTER_PATH:./dead-letters.jsonl}'
      codec: lines

cache_resources:
  - label: checkpoints
    bolt:
      path: '${CHECKPOINT_PATH:./instance-to-instance.db}'
