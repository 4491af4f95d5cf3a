package migrate

import "slices"

// sink is what either sink connector did.
type sink struct {
	// output holds the fields of the servicenow_table output, less those that every sink has.
	output object
	// plan is Bloblang that sets the metadata write_id and write_operation, and the body, from $key, $value and $tombstone.
	plan []string
	// onErrorKey chooses between failing and going on.
	onErrorKey string
	reports    reports
}

const readRecord = `let tombstone = @kafka_tombstone_message
let value = if $tombstone { {} } else { content().parse_json(use_number: true).catch(null) }
let value = if $value.type() == "object" { $value } else { throw("the value is not a JSON object") }
let key = if $key.has_prefix("{") || $key.has_prefix("\"") { $key.parse_json().catch($key) } else { $key }`

// framedKey picks the keys that begin with the schema registry's zero byte.
const framedKey = `root = if @kafka_key.or("").has_prefix("\u0000") { @kafka_key } else { deleted() }`

const connectPayload = `# JsonConverter puts a payload beside its schema, and writes times as numbers.
map payload {
  let kinds = this.schema.fields.or([]).fold({}, f -> f.tally.assign({(f.value.field): f.value.name}))
  root = if this.payload.type() != "object" { this.payload } else {
    this.payload.map_each(f -> match {
      f.value == null => null
      $kinds.get(f.key) == "org.apache.kafka.connect.data.Timestamp" => (f.value / 1000).floor().ts_format("2006-01-02 15:04:05", "UTC")
      $kinds.get(f.key) == "org.apache.kafka.connect.data.Date" => (f.value * 86400).ts_format("2006-01-02", "UTC")
      $kinds.get(f.key) == "org.apache.kafka.connect.data.Time" => (f.value / 1000).floor().ts_format("15:04:05", "UTC")
      $kinds.get(f.key) == "org.apache.kafka.connect.data.Decimal" && f.value.type() == "string" => throw(f.key + " is a decimal in base64; produce it with decimal.format=NUMERIC")
      _ => f.value
    })
  }
}`

func (m *migration) sinkPipeline(s sink) object {
	consumer := m.client("KAFKA", "consumer.override.")
	defer consumer.accountForRest()
	m.drop("a sink's own producer writes only dead letters, through the input's connection", "producer.override.*")
	connection := consumer.connection()
	input := m.sinkInput(consumer, connection)
	failures := m.failureHandling(s)
	resources, labels := m.reportOutputs(s.reports, failures, connection)
	return object{
		{"input", object{{"label", text("kafka")}, {"kafka_franz", input}}},
		{"pipeline", object{{"processors", m.sinkProcessors(s, failures)}}},
		{"output", object{{"label", text("servicenow")}, {"servicenow_table", slices.Concat(s.output, object{
			{"operation", expression("${! @write_operation }")},
			{"sys_id", expression("${! @write_id }")},
		}, labels)}}},
		{"output_resources", resources},
		{"cache_resources", when(failures.reportsOnce(s.reports), sequence{object{
			{"label", text("reported")}, {"lru", object{{"cap", integer(10000)}}},
		}})},
	}
}

func (m *migration) sinkInput(consumer client, connection object) object {
	topics, patterns := m.list("topics", "topics"), m.wholeName("topics.regex", "regexp_topics_include")
	if topics == nil && patterns == nil {
		m.notes.lacks("topics or topics.regex")
	}
	if m.Start != nil {
		m.notes.check("--start-from was not used: a sink resumes from its consumer group's offsets.")
	}
	m.drop("a slow write does not put the consumer out of its group", "max.poll.interval.ms")
	return slices.Concat(connection, object{
		{"topics", textList(topics)},
		{"regexp_topics_include", textList(patterns)},
		{"consumer_group", commented{"The old connector's, so that the pipeline goes on where that stopped. Stop the connector first.", m.sinkGroup(consumer)}},
		consumer.isolation(),
	}, consumer.consuming("", "max.poll.records"))
}

func (m *migration) sinkGroup(consumer client) node {
	if group := m.text(consumer.key("group.id"), "consumer_group"); group != "" {
		return text(group)
	}
	if m.name == "" {
		m.notes.todos = append(m.notes.todos, "The config has no name, so the old consumer group is unknown, and any other group would write "+
			"the whole topic again. Add the name and migrate again, or set KAFKA_GROUP.")
		return block(m.env.required("KAFKA_GROUP", "the old connector's consumer group, usually connect-NAME"))
	}
	if m.hosted {
		m.flag("name", "Confluent Cloud names a sink's consumer group and report topics after the connector's id, as in connect-lcc-abc123, "+
			"and any other group would write the whole topic again; look them up, and correct consumer_group and the topics")
	}
	return text("connect-" + m.name)
}

func (m *migration) sinkProcessors(s sink, failures failureHandling) (steps sequence) {
	key, value := m.converters("input", "Records are read as JSON, with or without Connect's schema beside them.")
	if failures.deadLetterTopic != "" {
		steps = append(steps, mapping("# For the dead letter topic.", "meta original_value = content()"))
	}

	var tried sequence
	lines := []string{`let key = @kafka_key.or("")`, readRecord}
	if key.usesRegistry() {
		tried = append(tried, onKey("root = @kafka_key.or(deleted())", key.decoder(), "write_key"))
		lines[0] = `let key = if @kafka_key == null { "" } else { @write_key }`
	} else if key.encoding == unstated && m.hosted && value.usesRegistry() {
		m.notes.check("Confluent Cloud's sink has no setting for the keys' format, so a key that names a schema is decoded as values are.")
		tried = append(tried, onKey(framedKey, value.decoder(), "write_key"))
		lines[0] = `let key = if @kafka_key.or("").has_prefix("\u0000") { @write_key } else { @kafka_key.or("") }`
	}
	if value.usesRegistry() {
		tried = append(tried, value.decoder())
	}
	needsPayload := false
	for _, c := range []converter{key, value} {
		if c.encoding == connectJSON || (c.encoding == unstated && !m.hosted) {
			v := "$" + c.side
			lines = append(lines, "let "+c.side+" = if "+v+`.keys().sort().catch([]) == ["payload", "schema"] { `+v+`.apply("payload") } else { `+v+" }")
			needsPayload = true
		}
	}
	if needsPayload {
		lines = slices.Insert(lines, 0, connectPayload)
	}
	return append(steps, object{{"try", append(tried, mapping(append(lines, s.plan...)...))}})
}
