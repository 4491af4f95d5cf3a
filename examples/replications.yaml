# Copies topics between Hermes and two Kafka clusters. This is a replication file, not a pipeline; see docs/replications.md.
#
#   snconnect fake --kafka 127.0.0.1:9092 --hermes try
#   snconnect replicate --env-file try/hermes.env examples/replications.yaml
#
# Save it while it runs, and only the replications that differ start, stop or restart.

hermes:
  instance: '${HERMES_INSTANCE}'
  keystore:
    path: |-
      ${HERMES_KEYSTORE}
    password: |2-
      ${HERMES_PASSWORD}
  truststore:
    path: |-
      ${HERMES_TRUSTSTORE}
  # A real instance usually needs none of these four.
  host: '${HERMES_HOST:}'
  ports: '${HERMES_PORTS:4000-4003}'
  cluster_1: { ports: '${HERMES_PORTS_1:4100-4103}' }
  cluster_2: { ports: '${HERMES_PORTS_2:4200-4203}' }

clusters:
  - name: prod
    seed_brokers: ['${KAFKA_BROKERS}']
    replications:
      - { direction: to_servicenow, topic: to-servicenow, servicenow_topic: sn_streamconnect.echo }
      - { direction: from_servicenow, servicenow_topic: sn_streamconnect.echo, topic: from-servicenow }
      # The same source again, with a group of its own, and without what looks like an e-mail address.
      - direction: from_servicenow
        servicenow_topic: sn_streamconnect.echo
        topic: from-servicenow-redacted
        processors:
          - mapping: root = content().string().re_replace_all("[\\w.+-]+@[\\w.-]+", "[e-mail]")

  - name: dr
    active: false
    seed_brokers: ['${DR_BROKERS:127.0.0.1:9093}']
    tls: { enabled: true, root_cas_file: dr-ca.pem }
    sasl:
      - { mechanism: SCRAM-SHA-512, username: snconnect, password_file: /run/secrets/dr }
    replications:
      - { direction: from_servicenow, servicenow_topic: sn_streamconnect.echo, topic: from-servicenow, start_offset: latest }
