# Loads employees through a staging table, whose transform map coalesces on the employee's number. Each record is keyed by
# that number, and a tombstone deactivates the user:
#
#   {"id": 1042, "name": {"first": "Ann", "last": "Lee"}, "email": "ann@example.com", "type": "staff",
#    "starts_at": "2026-02-02T09:00:00+01:00"}
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... KAFKA_BROKERS=localhost:9092 \
#     snconnect run hr-feed-to-import-set.yaml
#
# `snconnect fake` has this staging table. On an instance, make it and its map first: see docs/import-sets.md. Have its
# script ignore an inactive row that would be an insert, or a tombstone for somebody who was never imported makes a user.

input:
  kafka_franz:
    seed_brokers: &brokers ['${KAFKA_BROKERS}']
    topics: ['${KAFKA_TOPIC:hr.employees}']
    consumer_group: '${KAFKA_CONSUMER_GROUP:hr-feed-to-import-set}'

pipeline:
  processors:
    - mapping: |
        root = if @kafka_tombstone_message == true {
          {"u_employee_number": @kafka_key, "u_active": false}
        } else {
          {
            "u_employee_number": this.id,
            "u_name": this.name.first + " " + this.name.last,
            "u_email": this.email,
            "u_worker_type": this.type,
            "u_starts_at": this.starts_at,
            "u_active": true
          }
        }

output:
  servicenow_import_set:
    url: '${SERVICENOW_URL}'
    auth:
      username: |-
        ${SERVICENOW_USERNAME}
      password: |-
        ${SERVICENOW_PASSWORD}
    table: '${SERVICENOW_TABLE:u_hr_import}'
    key: '${! this.u_employee_number }'
    batch_api: true
    error_output: dead_letters

output_resources:
  - label: dead_letters
    kafka_franz:
      seed_brokers: *brokers
      topic: '${KAFKA_DEAD_LETTER_TOPIC:hr.employees.dead_letter}'
      key: '${! @kafka_key }'
      create_topics:
        enabled: true
