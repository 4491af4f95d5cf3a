# Keeps incidents in step with another ticket system, through two topics and without echo.
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... KAFKA_BROKERS=localhost:9092 \
#     snconnect run two-way-sync.yaml
#
# Both topics carry only the fields that changed. `id` is the other system's, and is kept in correlation_id.
#
#   tickets.to_servicenow    {"id": "T-7", "state": "2"}    Key it by id. Add "sys_id" to adopt an incident that began here.
#   tickets.from_servicenow  {"id": "T-7", "sys_id": "...", "number": "INC0010001", "urgency": "1"}
#
# A poll sees only a record's latest version, so a filter on sys_updated_by would lose a person's edit that our write
# follows. Instead each row is compared with what the other system knows: the row as last sent, and what we have written
# since. Run one process, and keep its cache file.

input:
  broker:
    inputs:
      - label: tickets
        kafka_franz:
          seed_brokers: &brokers ['${KAFKA_BROKERS}']
          topics: ['${KAFKA_INBOUND_TOPIC:tickets.to_servicenow}']
          consumer_group: '${KAFKA_CONSUMER_GROUP:two-way-sync}'
          checkpoint_limit: 100 # so that a batch's reports come soon after its first write
          on_handover: give_back # No cache step here drops a message that comes again.
        processors:
          - try:
              - mapping: |
                  meta ticket = this.id.not_null().string().not_empty()
                  meta operation = if this.sys_id != null { "patch" } else { "upsert" }
                  root = this.with("sys_id", "short_description", "description", "state", "urgency")
                  root.correlation_id = @ticket
              - cache:
                  resource: state
                  operator: set
                  key: 'writing/${! @ticket }'
                  value: '${! {"offset": @kafka_offset, "until": timestamp_unix() + 30} }'
                  ttl: 1m

      - label: incidents
        servicenow_table:
          url: '${SERVICENOW_URL}'
          auth: &auth
            username: |-
              ${SERVICENOW_USERNAME}
            password: |-
              ${SERVICENOW_PASSWORD}
          tables:
            - name: incident
              fields: [number, correlation_id, short_description, description, state, urgency]
          poll_interval: '${SERVICENOW_POLL_INTERVAL:5s}'
          checkpoint_cache: state
        processors:
          - for_each:
              - mapping: |
                  meta ticket = this.correlation_id
              - branch:
                  processors:
                    - cache: {resource: state, operator: get, key: 'writing/${! @ticket }'}
                    - catch: [mapping: 'root = {"offset": -1, "until": 0}']
                  result_map: meta writing = this
              # The row may hold a write of ours that has not been reported yet.
              - while:
                  at_least_once: true
                  check: '@written.offset < @writing.offset && timestamp_unix() < @writing.until'
                  processors:
                    - sleep: {duration: '${! if @written == null { "0s" } else { "100ms" } }'}
                    - resource: get_written
              - branch:
                  processors:
                    - cache: {resource: state, operator: get, key: 'sent/${! @servicenow_sys_id }'}
                    - catch: [mapping: 'root = {}']
                  result_map: meta sent = this

output:
  switch:
    cases:
      - check: '@kafka_topic == null'
        output:
          broker:
            pattern: fan_out_sequential # A row counts as sent only once Kafka has it.
            outputs:
              - kafka_franz:
                  seed_brokers: *brokers
                  topic: '${KAFKA_OUTBOUND_TOPIC:tickets.from_servicenow}'
                  key: '${! @servicenow_sys_id }'
                  create_topics:
                    enabled: true
                processors:
                  - mapping: |
                      # The fields to send, each with the value that your instance gives it in a new incident.
                      let defaults = {"short_description": "", "description": "", "state": "1", "urgency": "3"}

                      let row = this
                      let known = if @written.created == true { $defaults.assign(@sent) } else { @sent }
                      let version = this.sys_mod_count.number()
                      let sentVersion = @sent.sys_mod_count.number(-1)
                      let values = $defaults.map_each(field -> $row.get(field.key))
                      let changes = $values.filter(field -> @written.fields.get(field.key).(ours -> match {
                        ours.version.or(-1) <= $sentVersion => field.value != $known.get(field.key)
                        ours.version <= $version => field.value != ours.value
                        _ => false # We have overwritten it since.
                      }))
                      root = if $changes.length() == 0 { deleted() } else {
                        $changes.assign({"id": this.correlation_id, "sys_id": this.sys_id, "number": this.number})
                      }
              - cache: {target: state, key: 'sent/${! @servicenow_sys_id }'}

      - output:
          servicenow_table:
            url: '${SERVICENOW_URL}'
            auth: *auth
            table: incident
            operation: '${! @operation }'
            correlation_field: correlation_id
            on_null: clear
            report_request_body: true
            success_output: remember_writes
            error_output: dead_letters

processor_resources:
  - label: get_written
    branch:
      processors:
        - cache: {resource: state, operator: get, key: 'written/${! @ticket }'}
        - catch: [mapping: 'root = {"offset": -1, "fields": {}}']
      result_map: meta written = this

output_resources:
  # For each field, the value that we wrote last, and the version of the record that this gave.
  - label: remember_writes
    reject_errored: {drop: {}}
    processors:
      - for_each:
          - resource: get_written
          - mapping: |
              let version = this.sys_mod_count
              let fields = if $version == null { {} } else { this.request_body }
              root = @written.assign({
                "offset": @kafka_offset,
                "created": @written.created == true || (this.operation == "upsert" && this.outcome != "updated"),
                "fields": $fields.map_each(field -> {"value": field.value, "version": $version})
              })
          - cache: {resource: state, operator: set, key: 'written/${! @ticket }', value: '${! content() }'}

  - label: dead_letters
    kafka_franz:
      seed_brokers: *brokers
      topic: '${KAFKA_DEAD_LETTER_TOPIC:tickets.dead_letter}'
      key: '${! @kafka_key }'
      create_topics:
        enabled: true

cache_resources:
  - label: state
    bolt:
      path: '${STATE_PATH:./two-way-sync.db}'
