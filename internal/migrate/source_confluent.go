package migrate

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/shape"
)

// maxV2Tables is well above Source V2's own limit.
const maxV2Tables = 100

func platformSourcePipeline(m *migration) object {
	s := m.confluentSource()
	s.mode, s.tables = shape.Strings, []sourceTable{m.onlyTable()}
	s.tables[0].excludeLinks = true
	m.notes.check("Every value is a string, and a reference is its sys_id. The key is the row's sys_id. Compare a record with an old one.")
	return m.sourcePipeline(s)
}

func cloudSourcePipeline(m *migration) object {
	s := m.confluentSource()
	s.tables = []sourceTable{m.onlyTable()}
	m.noteCloudShape(s)
	return m.sourcePipeline(s)
}

func sourceV2Pipeline(m *migration) object {
	s := m.confluentSource()
	count := m.number("tables.num", "the length of tables", 1, 1)
	if count > maxV2Tables {
		m.flag("tables.num", fmt.Sprintf("only the first %d tables were read", maxV2Tables))
		count = maxV2Tables
	}
	for i := 1; i <= count; i++ {
		t := m.numberedTable("table" + strconv.Itoa(i) + ".")
		if slices.ContainsFunc(s.tables, func(earlier sourceTable) bool { return earlier.name == t.name }) {
			t.alias += "-" + strconv.Itoa(i)
		}
		s.tables = append(s.tables, t)
	}
	for _, key := range m.matching("table*") {
		if found := numberedKey.FindStringSubmatch(key); found != nil {
			if i, _ := strconv.Atoi(found[1]); i > count {
				m.drop("its number is above tables.num", key)
			}
		}
	}
	m.noteCloudShape(s)
	return m.sourcePipeline(s)
}

var numberedKey = regexp.MustCompile(`^table(\d+)\.`)

func (m *migration) confluentSource() source {
	s := source{instance: m.confluentInstance(), mode: shape.Raw}
	if s.key, s.value = m.converters("output", sourceAssumption); s.value.usesRegistry() || s.value.encoding == connectJSON {
		s.mode = shape.Strings
	}
	m.drop("failures are logged, and a row that cannot be written is named in the dead letter topic", "reporter.error.topic.name")
	return s
}

func (m *migration) noteCloudShape(s source) {
	form := "A value is the row as the Table API serves it."
	if s.mode == shape.Strings {
		form = "Every value is a string; a reference's link and a display value stand beside it, as NAME_link and NAME_display_value."
	}
	m.notes.check(form + " The key is the row's sys_id. Compare a record with an old one.")
}

func (m *migration) skipsBadRows() bool {
	return m.choice("behavior.on.error", "on_bad_row", "fail", "ignore", "log") != "fail"
}

// onlyTable reads the table of the connectors that have just one.
func (m *migration) onlyTable() sourceTable {
	const sinceKey = "servicenow.since"
	t := sourceTable{
		name:        m.tableName(m.require("servicenow.table"), "the table's name"),
		topic:       m.topic(m.require("kafka.topic"), "topic"),
		start:       m.startAt(sinceKey, capture.Start{At: m.Today.UTC().Truncate(24 * time.Hour)}),
		pageSize:    m.pageSize("batch.max.rows", 10000),
		poll:        time.Duration(m.number("poll.interval.s", "poll_interval", 30, 1)) * time.Second,
		skipBadRows: m.skipsBadRows(),
	}
	t.alias = t.name
	if m.Start == nil && m.peek(sinceKey) == "" {
		m.notes.check("Without servicenow.since the connector began on the day it was launched, so start_from is the day of this migration.")
	}
	if prefix := m.fieldName("servicenow.view.variable.prefix", "cursor_field and id_field"); prefix != "" {
		prefix = strings.TrimSuffix(prefix, "_") + "_"
		t.cursor, t.id = prefix+capture.DefaultCursorField, prefix+capture.DefaultIDField
	}
	return t
}

func (m *migration) numberedTable(prefix string) sourceTable {
	m.drop("the input pages by key, and asks for counts only where it needs them",
		prefix+"count.records", prefix+"suppress.pagination.header", prefix+"request.parameters.separator")
	m.expect(prefix+"pagination.query.field", "it is empty", "the input pages by cursor_field and id_field; confirm that those suit the table")
	t := m.prefixedTable(prefix)
	t.alias, t.skipBadRows = t.name, m.skipsBadRows()
	t.query = m.paginationQuery(prefix + "pagination.query")
	t.fields = m.fieldNames(prefix + "allowlisted.fields")
	t.excludeLinks = m.boolean(prefix+"exclude.reference.link", "exclude_reference_link", false)
	t.pageSize = m.pageSize(prefix+"batch.size", 5000)
	t.poll = m.millis(prefix+"request.interval.ms", "poll_interval", 2000)
	if t.fields != nil {
		m.notes.check("sys_id, sys_mod_count and the cursor field are in every record, whether or not fields lists them.")
	}
	return t
}

// paginationQuery keeps the terms that filter, and flags a query that also had terms for paging.
func (m *migration) paginationQuery(key string) string {
	terms := strings.Split(m.peek(key), "^")
	filters := slices.DeleteFunc(slices.Clone(terms), func(term string) bool {
		return strings.Contains(term, "${offset}") || strings.HasPrefix(term, "ORDERBY")
	})
	if len(filters) == len(terms) {
		return m.query(key)
	}
	m.flag(key, "its terms with the offset or ORDERBY were left out, since the input pages by itself; confirm what is left in query")
	return strings.Join(filters, "^")
}
