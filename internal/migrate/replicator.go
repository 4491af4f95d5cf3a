package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/yamltext"
)

const renameKey, defaultGroup = "topic.rename.format", "snconnect"

// replicatorEnds are the two clusters of a Replicator config.
type replicatorEnds struct {
	local       client
	hermes      hermesSide
	readsHermes bool
}

func replicatorPipeline(m *migration) object {
	ends, found := m.findEnds()
	if !found {
		return nil
	}
	defer ends.accountForRest()
	var input, output object
	if ends.readsHermes {
		input, output = ends.hermes.input(), object{{"label", text("kafka")}, {"kafka_franz", m.replicaOnKafka(ends.local)}}
	} else {
		input, output = object{{"label", text("kafka")}, {"kafka_franz", m.replicaFromKafka(ends.local)}}, ends.hermes.output()
	}
	return object{{"input", input}, {"pipeline", object{{"processors", m.cutoverFilter()}}}, {"output", output}}
}

// findEnds notes what the config lacks if it cannot tell which end is Hermes.
func (m *migration) findEnds() (ends replicatorEnds, found bool) {
	from := m.client("KAFKA", "src.consumer.", "src.kafka.")
	// Records go where the producer's overrides say. dest.kafka only serves to check the topics.
	to := m.client("KAFKA", "producer.override.", "dest.kafka.")
	m.require(m.pick("src.kafka.bootstrap.servers", "src.consumer.bootstrap.servers"))
	if m.peek("topic.whitelist") == "" && m.peek("topic.regex") == "" {
		m.notes.lacks("topic.whitelist or topic.regex")
	}
	m.accountForReplicatorKeys()

	pattern := strings.ReplaceAll(strings.TrimPrefix(m.peek("topic.regex"), "^"), `\.`, ".")
	reads := findHermes(from, m.peek("topic.whitelist"), pattern, m.peek(from.key("group.id")))
	writes := findHermes(to, m.peek(renameKey))
	switch {
	case reads.likelihood > writes.likelihood:
		return replicatorEnds{local: to, hermes: reads, readsHermes: true}, true
	case writes.likelihood > reads.likelihood:
		return replicatorEnds{local: from, hermes: writes}, true
	case len(m.notes.missing) == 0:
		m.notes.lacks("exactly one side on Hermes, which is known by its host, its ports and names such as snc.INSTANCE.TOPIC")
	}
	return replicatorEnds{}, false
}

func (e replicatorEnds) accountForRest() {
	e.local.accountForRest()
	e.hermes.client.accountForRest()
}

func (m *migration) accountForReplicatorKeys() {
	for _, key := range []string{"key.converter", "value.converter", "header.converter", "src.key.converter", "src.value.converter", "src.header.converter"} {
		m.expect(key, "bytes are copied unchanged", "bytes are copied unchanged, and schema ids are not translated; convert with processors",
			"io.confluent.connect.replicator.util.ByteArrayConverter", "org.apache.kafka.connect.converters.ByteArrayConverter")
		m.drop("bytes are copied unchanged", key+".*")
	}
	m.expect("topic.config.sync", "topic configs are never copied", "topic configs are never copied; keep them in step some other way", "false")
	m.expect("offset.translator.tasks.max", "other consumers' offsets are not translated", "other consumers' offsets are not translated; move those consumers by time", "0")
	m.expect("topic.timestamp.type", "each record keeps its timestamp", "set the timestamp type on the destination topic itself", "CreateTime")
	m.drop("the pipeline commits to its consumer group on the source, and keeps no other offsets",
		"offset.timestamps.commit", "offset.topic.commit", "offset.start", "offset.translator.*")
	m.drop("topics are watched and created at the pipeline's own pace", "topic.poll.interval.ms", "topic.create.backoff.ms", "topic.config.sync.interval.ms")
}

// replicaGroup returns the consumer group, which Replicator names after the connector unless it is told another.
// It is empty if the config has neither.
func (m *migration) replicaGroup(from client) string {
	group := cmp.Or(m.text(from.key("group.id"), "consumer_group"), m.name)
	switch {
	case m.Start != nil:
	case strings.EqualFold(m.peek("offset.topic.commit"), "false"):
		m.notes.check("offset.topic.commit is false, so the consumer group probably has no offsets, and all that the topics still hold " +
			"would be copied again. For a cutover, migrate with --start-from.")
	default:
		m.notes.check("Confirm that Replicator has left offsets in the consumer group; without them, all that the topics still hold is " +
			"copied again. --start-from skips what is older.")
	}
	return group
}

// replicaStart is the start_offset that --start-from asks for, if any.
func (m *migration) replicaStart() string {
	switch {
	case m.Start == nil:
		return ""
	case m.Start.Now:
		return "latest"
	}
	return "earliest"
}

func (m *migration) cutoverFilter() sequence {
	if m.Start == nil || m.Start.At.IsZero() {
		return nil
	}
	m.notes.check("Records stamped before --start-from are skipped, whenever they are written. Remove that mapping once the pipeline has caught up.")
	return sequence{mapping(
		"# Replicator has copied what is older than "+startText(*m.Start)+".",
		fmt.Sprintf("root = if @kafka_timestamp_ms < %d { deleted() }", m.Start.At.UnixMilli()))}
}

// renamed is the destination topic, as the text of an interpolated field.
func (m *migration) renamed() scalar {
	format := cmp.Or(m.text(renameKey, "topic"), "${topic}")
	parts := strings.Split(format, "${topic}")
	if kafka.CheckTopicName(strings.Join(parts, "t")) != nil {
		m.flag(renameKey, "it does not give a name that Kafka allows for a topic; correct topic")
	}
	for i, part := range parts {
		parts[i] = yamltext.Constant(part)
	}
	return expression(strings.Join(parts, "${! @kafka_topic }"))
}

// replicaTopics returns the names and patterns to read, and the patterns to leave out of what patterns select.
func (m *migration) replicaTopics() (names, include, exclude []string) {
	banned := m.list("topic.blacklist", "the topics that are left out")
	names = slices.DeleteFunc(m.list("topic.whitelist", "topics"), func(name string) bool { return slices.Contains(banned, name) })
	if include = m.wholeName("topic.regex", "the topic patterns"); include != nil {
		for _, name := range banned {
			exclude = append(exclude, exactly(name))
		}
	}
	return names, include, exclude
}

func exactly(topic string) string { return "^" + strings.ReplaceAll(topic, ".", `\.`) + "$" }

func (m *migration) replicaFromKafka(from client) object {
	names, include, exclude := m.replicaTopics()
	// kafka_franz takes names or patterns, not both.
	for ; include != nil && len(names) > 0; names = names[1:] {
		include = append(include, exactly(names[0]))
	}
	return slices.Concat(from.connection(), object{
		{"topics", textList(names)},
		{"regexp_topics_include", textList(include)},
		{"regexp_topics_exclude", textList(exclude)},
		{"consumer_group", text(cmp.Or(m.replicaGroup(from), defaultGroup))},
		from.isolation(),
	}, from.consuming(m.replicaStart()))
}

func (m *migration) replicaOnKafka(to client) object {
	preserve := m.boolean("topic.preserve.partitions", "partitioner", true)
	producing := to.producing()
	if largest := &producing[len(producing)-1]; largest.value == nil {
		largest.value = commented{"Hermes' largest message, and room for a header.", scalar("2049KiB")}
	}
	return slices.Concat(to.connection(), object{
		{"topic", m.renamed()},
		{"key", expression("${! @kafka_key }")},
		{"timestamp_ms", expression("${! @kafka_timestamp_ms }")},
		{"copy_headers", truth(true)},
		m.loopGuard(),
		{"partitioner", when(preserve, text("manual"))},
		{"partition", when(preserve, expression("${! @kafka_partition }"))},
		{"allow_auto_topic_creation", truth(false)},
		m.localTopicCreation(),
	}, producing)
}

func (m *migration) localTopicCreation() field {
	replicas := m.number("dest.topic.replication.factor", "create_topics.replication_factor", 0, 0)
	return field{"create_topics", object{
		{"enabled", truth(m.boolean("topic.auto.create", "create_topics", true))},
		{"replication_factor", when(replicas > 0, integer(replicas))},
	}}
}

func (m *migration) loopGuard() field {
	enabled := m.boolean("provenance.header.enable", "loop_guard", false)
	if enabled {
		m.notes.check("loop_guard does not read Replicator's provenance headers, nor Replicator its: move both directions at once, when both have caught up.")
	}
	return field{"loop_guard", when(enabled, truth(true))}
}
