package migrate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/yamltext"
)

// source is what any of the source connectors did.
type source struct {
	instance   object
	tables     []sourceTable
	mode       shape.Mode
	key, value converter
	// snowRecords asks for the headers and the record time that kafka-connect-servicenow gave, under this schema mode's name.
	snowRecords string
	envelope    bool
}

type sourceTable struct {
	name, alias, topic string
	query, category    string
	fields             []string
	start              capture.Start
	cursor, id         string
	display            string
	excludeLinks       bool
	noDomain           bool
	skipBadRows        bool
	pageSize           int
	poll               time.Duration
	types              object
}

func (t sourceTable) object() object {
	return object{
		{"name", text(t.name)},
		{"alias", when(t.alias != t.name, text(t.alias))},
		{"query", optional(t.query)},
		{"fields", textList(t.fields)},
		{"start_from", text(startText(t.start))},
		{"cursor_field", optional(t.cursor)},
		{"id_field", optional(t.id)},
		{"display_value", optional(t.display)},
		{"exclude_reference_link", truth(t.excludeLinks)},
		{"query_no_domain", when(t.noDomain, truth(true))},
		{"query_category", optional(t.category)},
		{"on_bad_row", when(t.skipBadRows, text("skip"))},
		{"page_size", integer(t.pageSize)},
		{"poll_interval", duration(t.poll)},
		{"types", t.types},
	}
}

// prefixedTable reads the keys that Source V2 and kafka-connect-servicenow spell alike.
func (m *migration) prefixedTable(prefix string) sourceTable {
	return sourceTable{
		name:     m.tableName(m.require(prefix+"name"), "the table's name"),
		topic:    m.topic(m.require(prefix+"topic"), "topic"),
		category: m.text(prefix+"query.category", "query_category"),
		start:    m.startAt(prefix+"start.timestamp", capture.Start{}),
		cursor:   m.fieldName(prefix+"timestamp.field", "cursor_field"),
		display:  m.choice(prefix+"display.value", "display_value", "false", "true", "all"),
		noDomain: !m.boolean(prefix+"query.domain", "query_no_domain, which says the opposite", true),
	}
}

const sourceAssumption = "Keys are written as text and values as plain JSON."

func (m *migration) tableName(key, target string) string {
	return m.checked(key, target, servicenow.CheckTableName, "it is not a table's name, which has only a-z, 0-9 and _; correct "+target)
}

func (m *migration) fieldName(key, target string) string {
	return m.checked(key, target, servicenow.CheckFieldName, "it is not a column's name, which has only a-z, 0-9 and _; correct "+target)
}

func (m *migration) fieldNames(key string) []string {
	names := m.list(key, "fields")
	if slices.ContainsFunc(names, func(name string) bool { return servicenow.CheckFieldName(name) != nil }) {
		m.flag(key, "an item is not a column's name, which has only a-z, 0-9 and _; correct fields")
	}
	return names
}

func (m *migration) query(key string) string {
	valid := func(query string) error { _, err := servicenow.ParseFilter(query); return err }
	return m.checked(key, "query", valid, "the input refuses this query, and says why when it starts; correct query")
}

func (m *migration) pageSize(key string, fallback int) int {
	return min(m.number(key, fmt.Sprintf("page_size, which is at most %d", scan.MaxPageSize), fallback, 1), scan.MaxPageSize)
}

// startAt returns --start-from, or else the key's time, or else fallback.
func (m *migration) startAt(key string, fallback capture.Start) capture.Start {
	if m.Start != nil {
		m.drop("--start-from takes precedence", key)
		if m.Start.Now {
			m.notes.check("start_from is now, so changes made between the old connector's last poll and the first start are not sent.")
		}
		return *m.Start
	}
	m.notes.check("Source offsets cannot be imported, so each table is read again from its start_from. For a cutover, migrate with " +
		"--start-from, a little before the old connector's last good poll.")
	value := m.claim(key, "start_from")
	if value == "" {
		return fallback
	}
	at, err := capture.ParseTime(value)
	if err != nil {
		m.flag(key, "it is not a date, or could be read in two ways; set start_from, as in 2026-03-04 15:04:05")
	}
	if at.Unix() <= 0 {
		return capture.Start{}
	}
	return capture.Start{At: at}
}

func (m *migration) sourcePipeline(s source) object {
	var tables sequence
	for _, t := range s.tables {
		tables = append(tables, t.object())
	}
	processors, key := m.sourceProcessors(s)
	return object{
		{"input", object{{"label", text("servicenow")}, {"servicenow_table", slices.Concat(s.instance, object{
			{"schema_mode", text(string(s.mode))},
			{"tables", tables},
			{"checkpoint_cache", text("checkpoints")},
			{"checkpoint_key", text(m.safeName())},
		})}}},
		{"pipeline", object{{"processors", processors}}},
		{"output", m.sourceOutput(s, key)},
		{"cache_resources", sequence{object{
			{"label", text("checkpoints")},
			{"bolt", object{{"path", expression(m.env.defaulted("CHECKPOINT_PATH", "./"+m.safeName()+".db",
				"the file that keeps the position; it must outlive the process"))}}},
		}}},
	}
}

// topicExpression is each row's topic, as the text of an interpolated field.
func (s source) topicExpression() string {
	if len(s.tables) == 1 {
		return yamltext.Constant(s.tables[0].topic)
	}
	var cases []string
	for _, t := range s.tables {
		cases = append(cases, yamltext.Quoted(t.alias)+" => "+yamltext.Quoted(t.topic))
	}
	return "${! match @servicenow_alias { " + strings.Join(cases, ", ") + " } }"
}

func (m *migration) sourceOutput(s source, key string) object {
	producer := m.client("KAFKA", "producer.override.")
	defer producer.accountForRest()
	m.drop("a source reads no topic", "consumer.override.*", "topics", "topics.regex")
	connection := producer.connection()

	route := object{{"topic", expression(s.topicExpression())}}
	if len(s.tables) > 1 {
		var names object
		for _, t := range s.tables {
			names = append(names, field{t.alias, text(t.topic)})
		}
		route = object{{"topic", expression("${! @servicenow_alias }")}, {"topic_map", names}}
	}
	headers := []string{`^servicenow_.+$`}
	if s.snowRecords != "" {
		headers = append(headers, `^snow\..+$`)
	}
	rows := object{{"kafka_franz", slices.Concat(connection, route, object{
		{"key", expression(key)},
		{"timestamp_ms", when(s.snowRecords != "", expression("${! @servicenow_updated_ms }"))},
		{"metadata", commented{"The servicenow_ headers are new. They let `snconnect verify` read any format.", object{{"include_patterns", textList(headers)}}}},
		m.newTopics("topic.creation.default."),
	}, producer.producing())}}
	if s.mode != shape.Raw || s.key.usesRegistry() {
		rows = object{{"reject_errored", rows}}
	}

	deadLetters := m.env.defaulted("KAFKA_DEAD_LETTER_TOPIC", m.safeName()+"-dead-letter",
		"where a row that its topic can never take is named")
	return object{{"fallback", commented{"Only a row that its topic can never take falls through. An outage holds the stream instead.", sequence{
		append(object{{"label", text("kafka")}}, rows...),
		object{
			{"label", text("dead_letter")},
			{"kafka_franz", slices.Concat(connection, object{
				{"topic", expression(deadLetters)},
				{"key", expression("${! @servicenow_sys_id }")},
				{"create_topics", object{{"enabled", truth(true)}}},
			})},
			{"processors", sequence{
				logStep("Row ${! @servicenow_sys_id } of ${! @table } goes to the dead letter topic: ${! @fallback_error }"),
				mapping("root.error = @fallback_error", "root.instance = @servicenow_instance", "root.table = @table",
					"root.sys_id = @servicenow_sys_id", "root.updated_on = @servicenow_updated_on"),
			}},
		},
	}}}}
}

func logStep(message string) object {
	return object{{"log", object{{"level", text("WARN")}, {"message", expression(message)}}}}
}
