# Streams incidents without saying who raised them.
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... KAFKA_BROKERS=localhost:9092 \
#     REDACTION_KEY=... snconnect run redact-personal-fields.yaml
#
# - Fields that are not listed never leave the instance, which covers columns that are added later too.
# - People become keyed hashes, so one person's incidents can still be counted. Keep REDACTION_KEY secret and constant.
# - E-mail addresses and numbers of nine digits or more are masked in free text. Names in it are not found: if it may
#   hold any, take those fields off the list.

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
        fields: [number, state, priority, assignment_group, opened_at, caller_id, assigned_to, short_description, description]
        deletes: tombstone
    poll_interval: '${SERVICENOW_POLL_INTERVAL:5s}'
    checkpoint_cache: checkpoints

pipeline:
  processors:
    - mapping: |
        map pseudonym {
          let key = env("REDACTION_KEY").or("")
          root = match {
            $key == "" => throw("set REDACTION_KEY to a long random secret"),
            this == null || this == "" => this,
            _ => this.hash("hmac_sha256", $key).encode("hex").slice(0, 32),
          }
        }

        map masked {
          root = if this == null { null } else {
            this.
              re_replace_all("""[\pL\pN._%+'-]+@[\pL\pN.-]+\.\pL{2,}""", "[email]").
              re_replace_all("""\+?\(?\d(?:[ ().-]{0,2}\d){8,}""", "[number]")
          }
        }

        # A tombstone has no body to parse.
        root = if @operation == "delete" { content() } else {
          this.assign({
            "caller_id": this.caller_id.apply("pseudonym"),
            "assigned_to": this.assigned_to.apply("pseudonym"),
            "short_description": this.short_description.apply("masked"),
            "description": this.description.apply("masked"),
          })
        }

output:
  # A row whose mapping fails is still unredacted. Without this it would be sent as it is.
  reject_errored:
    kafka_franz:
      seed_brokers: ['${KAFKA_BROKERS}']
      topic: servicenow.incident.redacted
      key: '${! @servicenow_sys_id }'
      create_topics:
        enabled: true

cache_resources:
  - label: checkpoints
    bolt:
      path: ./redact-personal-fields.db
