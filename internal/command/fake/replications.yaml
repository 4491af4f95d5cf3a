# Copies the local topic to-servicenow into the fake Hermes, and from there to the local topic from-servicenow.
#
# `snconnect fake` writes this file anew at each start, with new ports. For a file of your own that outlasts a restart,
# take the addresses from the variables in hermes.env, and run it with --env-file.

hermes:
  instance: {{.HERMES_INSTANCE}}
  host: {{.HERMES_HOST}}
  ports: {{.HERMES_PORTS}}
  cluster_1: { ports: {{.HERMES_PORTS_1}} }
  cluster_2: { ports: {{.HERMES_PORTS_2}} }
  keystore:
    path: {{.HERMES_KEYSTORE}}
    password: {{.HERMES_PASSWORD}}
  truststore:
    path: {{.HERMES_TRUSTSTORE}}

clusters:
  - name: local
    seed_brokers: [{{.KAFKA_BROKERS}}]
    replications:
      - { direction: to_servicenow, topic: to-servicenow, servicenow_topic: {{.HERMES_TOPICS}} }
      - { direction: from_servicenow, servicenow_topic: {{.HERMES_TOPICS}}, topic: from-servicenow }
