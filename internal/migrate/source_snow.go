package migrate

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/shape"
)

var snowAlias = regexp.MustCompile(`^[\w-]{1,100}$`)

func snowSourcePipeline(m *migration) object {
	const modeKey = "snow.source.schema.mode"
	s := source{
		instance:    m.snowInstance(0),
		snowRecords: m.choice(modeKey, "schema_mode", "schemaless", "strings", "typed"),
		envelope:    m.boolean("snow.source.emit.envelope", "a mapping that builds the envelope", false),
	}
	s.mode = map[string]shape.Mode{"schemaless": shape.Raw, "strings": shape.Strings, "typed": shape.Typed}[s.snowRecords]
	if s.key, s.value = m.converters("output", sourceAssumption); s.mode == shape.Raw && s.value.usesRegistry() {
		s.mode = shape.Strings
		m.flag(s.value.namedBy, "schemaless rows have no schema to register, so schema_mode is strings; confirm that consumers can read that")
	}
	m.drop("late_commit_window finds late rows, ten minutes back, without sending any twice",
		"snow.source.overlap.seconds", "snow.source.safety.lag.seconds", "snow.source.dedup.window.records")
	m.drop("every table is probed at start-up", "snow.source.startup.probe")

	inherited := sourceTable{
		pageSize:    m.pageSize("snow.source.batch.size", 5000),
		poll:        m.millis("snow.source.poll.interval.ms", "poll_interval", 5000),
		skipBadRows: m.choice("snow.source.bad.row.behavior", "on_bad_row", "fail", "skip") == "skip",
	}
	aliases := m.list(m.require("snow.tables"), "tables")
	if aliases == nil && m.peek("snow.tables") != "" {
		m.notes.lacks("an alias in snow.tables")
	}
	for i, alias := range aliases {
		if !snowAlias.MatchString(alias) || i >= maxKeys {
			m.notes.lacks("valid aliases in snow.tables, which have only a-z, 0-9 and _")
			return nil
		}
		if !slices.Contains(aliases[:i], alias) {
			s.tables = append(s.tables, m.snowTable(alias, inherited))
		}
	}
	for _, key := range m.matching("snow.table.*") {
		if alias := strings.Split(key, ".")[2]; !slices.Contains(aliases, alias) {
			m.drop("its alias is not in snow.tables", key)
		}
	}
	if s.mode == shape.Typed {
		m.snowTypes(s)
	}
	m.drop("it applies to the typed schema mode only", "snow.source.typed.fields", "snow.source.schema.evolution")
	return m.sourcePipeline(s)
}

func (m *migration) snowTable(alias string, inherited sourceTable) sourceTable {
	prefix := "snow.table." + alias + "."
	t := m.prefixedTable(prefix)
	t.alias, t.skipBadRows = alias, inherited.skipBadRows
	t.query = m.query(prefix + "query")
	t.fields = m.fieldNames(prefix + "fields")
	t.id = m.fieldName(prefix+"sys.id.field", "id_field")
	t.excludeLinks = m.boolean(prefix+"exclude.reference.link", "exclude_reference_link", true)
	t.pageSize = m.pageSize(prefix+"batch.size", inherited.pageSize)
	t.poll = m.millis(prefix+"poll.interval.ms", "poll_interval", int(inherited.poll/time.Millisecond))
	return t
}

// snowTypeNames gives our type for each of kafka-connect-servicenow's, and whether its values look the same.
var snowTypeNames = map[string]struct {
	name string
	same bool
}{
	"string": {"string", true}, "boolean": {"boolean", true},
	"int8": {"integer", true}, "int16": {"integer", true}, "int32": {"integer", true}, "int64": {"long", true},
	"float32": {"float", true}, "float64": {"float", true},
	"timestamp": {"datetime", false}, "date": {"date", false}, "time": {"time", false},
	"decimal": {"decimal", false}, "bytes": {"string", false},
}

// snowTypes sets each table's types. The old connector left unlisted fields as strings, where ours asks the dictionary.
func (m *migration) snowTypes(s source) {
	const key = "snow.source.typed.fields"
	m.drop("a new column is added, and a row with a value that does not fit goes to the dead letter topic", "snow.source.schema.evolution")
	listed := map[string]string{}
	var names []string
	for _, pair := range m.pairs(key, "types") {
		base, _, _ := strings.Cut(strings.ToLower(pair[1]), "(")
		ours := snowTypeNames[base]
		if same := ours.same || (base == "timestamp" && s.value.encoding == avro); !same {
			m.flag(key, "timestamps, dates, times, decimals, bytes and unknown types are written as text, not in Connect's encodings; "+
				"confirm that consumers can read that, or convert them in a mapping")
		}
		if listed[pair[0]] == "" {
			names = append(names, pair[0])
		}
		listed[pair[0]] = cmp.Or(ours.name, "string")
	}
	for i := range s.tables {
		t := &s.tables[i]
		columns := names
		if t.fields != nil {
			cursor := cmp.Or(t.cursor, capture.DefaultCursorField)
			columns = append(slices.Clone(t.fields), cursor, (&capture.TableConfig{CursorField: cursor}).ModField())
			slices.Sort(columns)
			columns = slices.Compact(columns)
		} else if !strings.EqualFold(cmp.Or(m.peek("snow.source.schema.evolution"), "fail"), "fail") {
			m.flag("snow.source.schema.evolution", "fields without a listed type were strings, and now take the dictionary's type; "+
				"list under types those that must stay strings")
		}
		for _, name := range columns {
			t.types = append(t.types, field{name, text(cmp.Or(listed[name], "string"))})
		}
		if t.display == "true" {
			t.display = "all"
			m.flag("snow.table."+t.alias+".display.value", "labels have no types, so each stands beside its value as NAME_display_value; adjust consumers")
		}
	}
}
