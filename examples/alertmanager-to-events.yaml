# Sends Alertmanager's alerts to Event Management, where firing opens an alert and resolved closes it. Each record is one
# alert as Alertmanager writes them, or a whole webhook body with a list of `alerts`:
#
#   {"status": "firing", "fingerprint": "c4e1", "startsAt": "2026-01-31T08:00:00Z",
#    "labels": {"alertname": "DiskFull", "instance": "db1:9100", "severity": "critical"}, "annotations": {"summary": "Disk full"}}
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... KAFKA_BROKERS=localhost:9092 \
#     snconnect run alertmanager-to-events.yaml
#
# Key the records so that one alert stays in one partition.

input:
  kafka_franz:
    seed_brokers: &brokers ['${KAFKA_BROKERS}']
    topics: ['${KAFKA_TOPIC:alerts}']
    consumer_group: '${KAFKA_CONSUMER_GROUP:alertmanager-to-events}'

pipeline:
  processors:
    - try:
        - mapping: root = this.alerts.or([this])
        - unarchive:
            format: json_array
        - mapping: |
            root.message_key = this.fingerprint.not_empty()
            root.source = "Prometheus"
            root.event_class = "Alertmanager" # which the instance needs when there is no node
            root.node = this.labels.instance.or("").re_replace_all(":[0-9]+$", "")
            root.type = this.labels.alertname
            root.description = this.annotations.description.or(this.annotations.summary).or(this.labels.alertname)
            root.additional_info = this.labels.or({}).assign(this.annotations.or({}))

            let firing = match this.status {
              "firing" => true
              "resolved" => false
              _ => throw("status must be firing or resolved")
            }
            # Labels are free text, so one that is not a severity here counts as a warning.
            let label = this.labels.severity.or("").lowercase()
            let severity = if ["critical", "major", "minor", "info"].contains($label) { $label } else { "warning" }
            root.severity = if $firing { $severity } else { "clear" }
            root.time_of_event = if $firing { this.startsAt } else { this.endsAt }

output:
  servicenow_event:
    url: '${SERVICENOW_URL}'
    auth:
      username: |-
        ${SERVICENOW_USERNAME}
      password: |-
        ${SERVICENOW_PASSWORD}
    # The alerts of one webhook body share its Kafka key, which would make them go one at a time.
    key: '${! this.message_key }'
    error_output: dead_letters

output_resources:
  - label: dead_letters
    kafka_franz:
      seed_brokers: *brokers
      topic: '${KAFKA_DEAD_LETTER_TOPIC:alerts.dead_letter}'
      key: '${! @kafka_key }'
      create_topics:
        enabled: true
