package migrate

// droppedKeys are those that change nothing that a pipeline does, unless a translation has mapped them.
var droppedKeys = []struct {
	reason   string
	patterns []string
}{
	{"one process works in parallel; there are no tasks", []string{"tasks.max", "task.class", "snow.task.*"}},
	{"snconnect needs no licence", []string{"confluent.license", "confluent.topic*"}},
	{"it concerns Confluent Cloud's hosting", []string{
		"kafka.auth.mode", "kafka.api.key", "kafka.api.secret", "kafka.service.account.id", "kafka.endpoint", "kafka.region",
		"kafka.dedicated", "kafka.user.id", "kafka.max.partition.validation.disable", "cloud.environment", "cloud.provider",
		"sr.service.account.id", "auto.restart.on.user.error", "confluent.connector.type", "confluent.custom.*",
		"connector.egress.whitelist", "datapreview.schemas.enable",
	}},
	{"it concerns the Connect worker", []string{
		"config.action.reload", "config.providers*", "connector.client.config.override.policy", "config.storage.topic",
		"offset.storage.topic", "offsets.storage.topic", "status.storage.topic", "admin.override.*",
	}},
	{"delivery is at least once, without transactions", []string{"transaction.boundary*"}},
	{"failures are always logged, without the record", []string{"errors.log.*"}},
	{"transient failures are retried until they pass", []string{"errors.retry.*"}},
	{"a record that Kafka can never take is never skipped silently", []string{"errors.tolerance"}},
	{"no dead letter queue of Connect's is in use", []string{"errors.deadletterqueue.*"}},
	{"the topics exist by now; a missing one is created with the brokers' defaults", []string{"topic.creation.*"}},
	{"waits always double, with jitter", []string{"retry.backoff.policy"}},
	{"failures are classed by cause: transient ones are retried, and a create is never sent again blindly", []string{"retry.on.status.codes"}},
	{"TLS follows the URL, and is 1.2 or later", []string{"servicenow.ssl.enabled", "servicenow.ssl.protocol"}},
	{"the key is opened with the keystore's password", []string{"servicenow.ssl.key.password"}},
	{"the client's credentials go in the token request's body, as ServiceNow expects", []string{"oauth2.client.auth.mode"}},
	{"no schema is registered for it", []string{
		"schema.context.name", "key.subject.name.strategy", "value.subject.name.strategy", "auto.register.schemas", "use.latest.version",
	}},
	{"it applies only to field encryption", []string{"csfle.onFailure"}},
	{"report topics are created through the connection that writes them", []string{"reporter.admin.*"}},
	{"there is no such report topic", []string{
		"reporter.result.topic.*", "reporter.error.topic.*", "reporter.bootstrap.servers", "reporter.producer.*",
	}},
}

// accountForCommonKeys deals with Kafka Connect's own keys, and then flags whatever is left.
func (m *migration) accountForCommonKeys() {
	m.flagUnclaimed("transforms are not translated; write the same as a mapping under pipeline.processors", "transforms*", "predicates*")
	m.expect("csfle.enabled", "field encryption is off", "client-side field encryption is not supported, so those fields would not be encrypted or decrypted", "false")
	m.expect("exactly.once.support", "delivery is at least once", "delivery is at least once; confirm that consumers can take a repeat after a crash", "requested")
	m.expect("header.converter", "headers are text or bytes, unchanged", "headers are not converted; confirm that they are plain text",
		"org.apache.kafka.connect.storage.SimpleHeaderConverter", "org.apache.kafka.connect.storage.StringConverter",
		"org.apache.kafka.connect.converters.ByteArrayConverter", "io.confluent.connect.replicator.util.ByteArrayConverter")
	m.drop("headers are not converted", "header.converter.*")
	for _, group := range droppedKeys {
		m.drop(group.reason, group.patterns...)
	}
	for _, s := range m.settings {
		switch {
		case s.fate != unclaimed:
		case s.strayLabel != "":
			s.key, s.fate, s.note = s.strayLabel, flagged, "it sets no known key, and is not shown in case it is part of a secret; "+
				"if it continues the line above, end that line with a backslash"
		default:
			s.fate, s.note = flagged, "it is not a known key of this connector; find out whether it matters"
		}
	}
}
