# ServiceNow tables into a Kafka cluster with TLS and SASL. Checkpoints are in Kafka too, so a pod needs no disk.
# The Deployment, the StatefulSet and the Helm values all run this file; docs/deployment.md lists its variables.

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
      - name: change_request
      - name: cmdb_ci
    checkpoint_cache: checkpoints
    shard:
      index: ${SHARD_INDEX:0}
      count: ${SHARD_COUNT:1}

output:
  kafka_franz:
    seed_brokers: ['${KAFKA_BROKERS}']
    tls:
      enabled: ${KAFKA_TLS:true}
    sasl:
      - mechanism: '${KAFKA_SASL_MECHANISM:SCRAM-SHA-256}'
        username: |-
          ${KAFKA_USERNAME:}
        password: |-
          ${KAFKA_PASSWORD:}
    topic: 'servicenow.${! @servicenow_alias }'
    key: '${! @servicenow_sys_id }'
    # Managed clusters rarely create topics by themselves.
    create_topics:
      enabled: true

cache_resources:
  - label: checkpoints
    redpanda:
      seed_brokers: ['${KAFKA_BROKERS}']
      tls:
        enabled: ${KAFKA_TLS:true}
      sasl:
        - mechanism: '${KAFKA_SASL_MECHANISM:SCRAM-SHA-256}'
          username: |-
            ${KAFKA_USERNAME:}
          password: |-
            ${KAFKA_PASSWORD:}
      topic: snconnect-checkpoints
