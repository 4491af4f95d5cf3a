# Exports tables to files, one row of JSON a line, and exits: 0 when every table is complete.
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... snconnect run export-to-files.yaml
#
# The checkpoint is kept beside the files in EXPORT_DIR (./export), so a second run finishes an interrupted export, or
# appends the rows that have changed since. A sys_id can thus appear again, and its last line is the latest.
# Remove the directory to start afresh; do so too after a power cut or a full disk, which can leave a file short.

http:
  enabled: false

input:
  servicenow_table:
    url: '${SERVICENOW_URL}'
    auth:
      username: |-
        ${SERVICENOW_USERNAME}
      password: |-
        ${SERVICENOW_PASSWORD}
    tables:
      - name: incident
      - name: change_request
    checkpoint_cache: checkpoints
    stop_when_caught_up: true

output:
  file:
    path: '${EXPORT_DIR:./export}/${! @servicenow_alias }.jsonl'
    codec: lines

cache_resources:
  - label: checkpoints
    bolt:
      path: '${EXPORT_DIR:./export}/checkpoints.db'
