# Prints every incident as a line of JSON, then exits.
http:
  enabled: false

input:
  servicenow_table:
    url: '${SERVICENOW_URL}'
    auth:
      type: basic
      username: |-
        ${SERVICENOW_USERNAME}
      password: |-
        ${SERVICENOW_PASSWORD}
    tables:
      - name: incident
    checkpoint_cache: checkpoints
    stop_when_caught_up: true

output:
  stdout: {}

# Enough for an export that starts afresh each time.
cache_resources:
  - label: checkpoints
    memory: {}
