# Prometheus alert rules. The thresholds suit the default poll_interval; docs/operations.md explains each metric.
# A process that is down exports nothing, so keep your usual alert on `up` as well.
groups:
  - name: snconnect-reading
    rules:
      - alert: SnconnectTableParked
        expr: servicenow_table_parked == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.table }} on {{ $labels.host }} is parked'
          description: It will not go on until someone mends the cause, which the log names after "parked".

      - alert: SnconnectTableStalled
        expr: servicenow_table_failing == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.table }} on {{ $labels.host }} cannot be read'
          description: The instance is down, unreachable or refusing the login. Reading resumes by itself once it answers.

      - alert: SnconnectDeletesStalled
        expr: servicenow_deletes_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Deletes from {{ $labels.table }} on {{ $labels.host }} are waiting'
          description: sys_audit_delete cannot be read, and the log says why. Inserts and updates go on.

      - alert: SnconnectOutputStalled
        expr: servicenow_oldest_unacked_seconds > 300 and servicenow_table_paused == 0
        labels: {severity: critical}
        annotations:
          summary: 'A row of {{ $labels.table }} has waited {{ $value | humanizeDuration }} for the output'
          description: The output is down, or keeps rejecting one message. /ready and the log say which.

      # A long interval, from requests_per_hour or max_poll_interval, is allowed for.
      # A table with full_refresh_interval lags by design: exclude it with table!="its_alias".
      - alert: SnconnectTableLagging
        expr: servicenow_lag_seconds > 300 + servicenow_poll_interval_seconds and servicenow_table_paused == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.table }} on {{ $labels.host }} is {{ $value | humanizeDuration }} behind'
          description: Changes come faster than they are delivered. Look at throttling and request latency first.

      # All replicas of a pipeline must be scraped under one job.
      - alert: SnconnectTableUnassigned
        expr: max by (job, host, table) (servicenow_table_assigned) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'No replica reads {{ $labels.table }} on {{ $labels.host }}'
          description: Its shard is down, or the replicas cannot join their consumer group.

      - alert: SnconnectCheckpointFailing
        expr: servicenow_checkpoint_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The checkpoint of {{ $labels.table }} cannot be saved'
          description: Rows still flow, but a restart would repeat all since the last save. Check the checkpoint cache.

  - name: snconnect-instance
    rules:
      - alert: SnconnectThrottled
        expr: sum by (job, host) (rate(servicenow_throttled_ms_total[15m])) / 1000 > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.host }} keeps throttling snconnect'
          description: Set requests_per_hour below the user's rate limit rule, or raise that. Replicas share that user's limit.

      - alert: SnconnectCertificateExpiring
        expr: servicenow_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: 'A certificate for {{ $labels.host }} expires in {{ $value | humanizeDuration }}'
          description: It is in tls.keystore or tls.truststore. Replace the file and restart.

      - alert: SnconnectWritesHeld
        expr: servicenow_writes_held > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Writes to ServiceNow are on hold
          description: The instance is down, throttling or denying the table. The log names the cause.

  - name: snconnect-hermes
    rules:
      - alert: SnconnectReplicationFailing
        expr: servicenow_replication_error_since_timestamp_seconds > 0 and time() - servicenow_replication_error_since_timestamp_seconds > 600
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.replication }} has had an error for ten minutes'
          description: Hermes keeps records for 36 hours. `snconnect status` and the log give the cause and the remedy.

      - alert: SnconnectReplicationLagging
        expr: servicenow_replication_lag > 100000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.replication }} is {{ $value | humanize }} records behind'
          description: Records come faster than they are copied. Hermes is rated at 2 MB/s.

      # A new topic draws a warning for the ten minutes that it takes to reach Hermes' second cluster.
      - alert: SnconnectReplicationIncomplete
        expr: servicenow_replication_warnings > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: 'The destination of {{ $labels.replication }} may lack records'
          description: Records expired unread, a group is shared, or one Hermes cluster lacks the topic. `snconnect status` says which.

      - alert: SnconnectHermesRecordsLost
        expr: increase(servicenow_hermes_lost_messages_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: 'Records of {{ $labels.topic }} expired on Hermes before they were read'
          description: The log gives the offsets of the gap.

      - alert: SnconnectHermesCertificateExpiring
        expr: servicenow_hermes_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: 'The Hermes certificate expires in {{ $value | humanizeDuration }}'
          description: Generate a new keystore on the instance, replace the file and restart.
