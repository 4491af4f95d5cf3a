# Keeps one incident for each alert: firing opens it, a repeat adds a work note, resolved closes it, and a recurrence
# opens a new one. Each record is one alert as Alertmanager writes them, or a whole webhook body with a list of `alerts`:
#
#   {"status": "firing", "fingerprint": "c4e1", "startsAt": "2026-01-31T08:00:00Z",
#    "labels": {"alertname": "DiskFull", "severity": "critical"}, "annotations": {"summary": "Disk full on db1"}}
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... KAFKA_BROKERS=localhost:9092 \
#     snconnect run alerts-to-incidents.yaml
#
# Key the records so that one alert stays in one partition.

input:
  kafka_franz:
    seed_brokers: &brokers ['${KAFKA_BROKERS}']
    topics: ['${KAFKA_TOPIC:alerts}']
    consumer_group: '${KAFKA_CONSUMER_GROUP:alerts-to-incidents}'

pipeline:
  processors:
    - try:
        - mapping: root = this.alerts.or([this])
        - unarchive:
            format: json_array
        - mapping: |
            # The start time makes each occurrence a key of its own, so a replayed "resolved" cannot close a later one.
            root.correlation_id = this.fingerprint.not_empty() + "@" + this.startsAt.not_empty()

            let firing = match this.status {
              "firing" => true
              "resolved" => false
              _ => throw("status must be firing or resolved")
            }
            # A patch never creates, so an alert that resolves without an open incident does nothing.
            meta operation = if $firing { "upsert" } else { "patch" }

            let summary = this.annotations.summary.or(this.labels.alertname)
            root = root.merge(if $firing {
              {
                "short_description": $summary,
                "urgency": if this.labels.severity == "critical" { 1 } else { 2 },
                "work_notes": "Firing: " + this.annotations.description.or($summary)
              }
            } else {
              {"state": 6, "close_code": "Resolved by caller", "close_notes": "The alert has resolved."}
            })

output:
  servicenow_table:
    url: '${SERVICENOW_URL}'
    auth:
      username: |-
        ${SERVICENOW_USERNAME}
      password: |-
        ${SERVICENOW_PASSWORD}
    table: incident
    operation: '${! @operation }'
    correlation_field: correlation_id
    correlation_query: stateNOT IN6,7,8 # not resolved, closed or cancelled; a resolved incident is still "active"
    # One occurrence never opens a second incident, though its repeats be replayed after the first was closed.
    idempotency_key: '${! this.correlation_id }'
    on_not_found: ignore
    error_output: dead_letters

output_resources:
  - label: dead_letters
    kafka_franz:
      seed_brokers: *brokers
      topic: '${KAFKA_DEAD_LETTER_TOPIC:alerts.dead_letter}'
      key: '${! @kafka_key }'
      create_topics:
        enabled: true
