package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/yamltext"
)

const snowPrefix = "snow.sink."

const snowReport = `let failed = this.exists("error")
let operation = if this.operation != "upsert" { this.operation.uppercase() } else if this.outcome == "updated" { "PATCH" } else { "CREATE" }
let class = match this.class {
  "acl" => "PERMISSION"
  "not_found" => "NOT_FOUND"
  "conflict" => "CONFLICT"
  "unknown" => "AMBIGUOUS"
  _ => "RECORD_ERROR"
}
root = this.with("table", "status", "source", "request_body")
root.operation = $operation
root.sys_id = if this.sys_id == "" { null } else { this.sys_id }
root.request_id = null
root.classification = if $failed { $class }
root.retries = if $failed { [this.attempts - 1, 0].max() }
root.response_excerpt = if $failed { this.detail.or(this.message) }
root.exception = if $failed { this.class }
root.message = if $failed { this.error }
meta = {"servicenow_sys_id": this.sys_id, "snow.table": this.table, "snow.operation": $operation}
meta "snow.source.topic" = this.source.topic
meta "snow.source.partition" = this.source.partition
meta "snow.source.offset" = this.source.offset
meta "snow.classification" = if $failed { $class }`

func snowSinkPipeline(m *migration) object {
	tableHeader := cmp.Or(m.text(snowPrefix+"table.header", "the mapping"), "snow.table")
	operationHeader := cmp.Or(m.text(snowPrefix+"operation.header", "the mapping"), "snow.operation")
	route, routePlan := m.snowRouting(tableHeader)
	policy, create := m.snowAmbiguity()

	r := m.reporter(snowPrefix + "reporter.")
	r.form, r.headers = snowReport, []string{`^snow\.`}
	r.success.name = m.topic(snowPrefix+"reporter.success.topic", "the reports' topic")
	r.failure.name = m.topic(snowPrefix+"reporter.error.topic", "the reports' topic")
	if r.success.name != "" || r.failure.name != "" {
		m.notes.check("Reports keep their fields and headers, but request_id is null and exception holds snconnect's class of failure.")
	}
	withBody := m.boolean(snowPrefix+"reporter.include.request.body", "report_request_body", false)

	nested := m.choice(snowPrefix+"nested.behavior", "on_nested", "reject", "flatten", "stringify")
	if delimiter := snowPrefix + "nested.flatten.delimiter"; nested == "flatten" {
		m.expect(delimiter, "flattened names are joined by _", "flattened names are joined by _; flatten in the mapping instead", "_")
	} else {
		m.drop("nothing is flattened", delimiter)
	}
	unknown := m.choice(snowPrefix+"unknown.field.behavior", "on_unknown_field", "fail", "drop", "report", "passthrough")
	defer m.drop("there is no report topic", snowPrefix+"reporter.bootstrap.servers", snowPrefix+"reporter.producer.*")
	return m.sinkPipeline(sink{
		output: slices.Concat(m.snowInstance(m.number(snowPrefix+"max.in.flight", "max_concurrent_requests", 8, 1)), route, policy, object{
			{"on_not_found", text(m.choice(snowPrefix+"not.found.behavior", "on_not_found", "fail", "ignore", "create"))},
			{"on_unknown_field", text(strings.Replace(unknown, "passthrough", "send", 1))},
			{"on_null", text(m.choice(snowPrefix+"null.behavior", "on_null", "omit", "clear", "reject"))},
			{"on_nested", text(nested)},
			{"report_request_body", when(withBody, truth(true))},
		}),
		plan:       slices.Concat(routePlan, m.snowIdentity(), m.snowOperation(operationHeader, create), m.snowBody(tableHeader, operationHeader)),
		onErrorKey: "behavior.on.api.errors",
		reports:    r,
	})
}

// snowRouting returns the output's table fields, and the Bloblang that they rely on.
func (m *migration) snowRouting(header string) (fields object, plan []string) {
	const allowKey, topicPrefix = snowPrefix + "table.allowlist", snowPrefix + "topic."
	defer m.drop("this routing mode does not use it", snowPrefix+"table", topicPrefix+"*", allowKey)
	var allowed []string
	switch m.choice(snowPrefix+"routing.mode", "table", "fixed", "topic_map", "header") {
	case "fixed":
		return object{{"table", expression(yamltext.Constant(m.tableName(m.require(snowPrefix+"table"), "table")))}}, nil
	case "header":
		allowed = m.list(m.require(allowKey), "allowed_tables")
		if slices.ContainsFunc(allowed, func(name string) bool { return servicenow.CheckTableName(name) != nil }) {
			m.flag(allowKey, "an item is not a table's name, which has only a-z, 0-9 and _; correct allowed_tables")
		}
		plan = []string{"meta write_table = metadata(" + yamltext.Quoted(header) + `).or("")`}
	default:
		plan = []string{"meta write_table = match @kafka_topic {"}
		for _, key := range slices.Sorted(slices.Values(m.matching(topicPrefix + "*"))) {
			if topic, ok := strings.CutSuffix(strings.TrimPrefix(key, topicPrefix), ".table"); ok && m.peek(key) != "" {
				name := m.tableName(key, "table and allowed_tables")
				allowed, plan = append(allowed, name), append(plan, "  "+yamltext.Quoted(topic)+" => "+yamltext.Quoted(name))
			}
		}
		plan = append(plan, `  _ => throw("no table is set for the topic " + @kafka_topic)`, "}")
	}
	if allowed == nil && len(m.notes.missing) == 0 {
		m.notes.lacks("the tables for its routing mode")
	}
	slices.Sort(allowed)
	return object{{"table", expression("${! @write_table }")}, {"allowed_tables", textList(slices.Compact(allowed))}}, plan
}

// snowAmbiguity returns the output's fields for creates, and the operation that stands for one.
func (m *migration) snowAmbiguity() (fields object, create string) {
	const key, fieldKey = snowPrefix + "create.ambiguous.behavior", snowPrefix + "correlation.field"
	defer m.drop("only correlation_lookup uses it", fieldKey)
	switch m.choice(key, "on_ambiguous_create", "fail_ambiguous", "retry", "correlation_lookup") {
	case "retry":
		return object{{"on_ambiguous_create", text("retry")}}, "create"
	case "correlation_lookup":
		return object{
			{"on_ambiguous_create", text("correlation_lookup")},
			{"correlation_field", text(m.fieldName(m.require(fieldKey), "correlation_field"))},
		}, "upsert"
	}
	return object{{"on_ambiguous_create", commented{
		"The old connector gave up on a create whose answer was lost. This settles it, without a duplicate.", text("derived_id"),
	}}}, "create"
}

func (m *migration) snowIdentity() []string {
	fromKey := `if $key.type() == "object" { $key.get(` + yamltext.Quoted(cmp.Or(m.text(snowPrefix+"sys.id.key.field", "the mapping"), "sys_id")) + ") } else { $key }"
	fromValue := "$value.get(" + yamltext.Quoted(cmp.Or(m.text(snowPrefix+"sys.id.value.field", "the mapping"), "sys_id")) + ")"
	precedence := m.choice(snowPrefix+"sys.id.precedence", "the mapping", "reject", "key", "value")
	if precedence == "value" {
		fromKey, fromValue = fromValue, fromKey
	}
	lines := []string{
		"let ids = [" + fromKey + ", " + fromValue + `, metadata("snow.sys_id")]`,
		`let ids = $ids.map_each(id -> id.or("").string().trim().lowercase()).filter(id -> id != "").unique()`,
	}
	if precedence == "reject" {
		lines = append(lines, `let ids = if $ids.length() > 1 { throw("the key, the value and the snow.sys_id header name different records") } else { $ids }`)
	}
	return append(lines, `let id = $ids.index(0).catch("")`)
}

const snowOperationPlan = `let inferred = if $tombstone { "delete" } else if $id == "" { "create" } else { %[1]q }
let operation = match metadata(%[2]s).or("").trim().uppercase() {
  "" => %[3]s
  "CREATE" => "create"
  "POST" => "create"
  "PATCH" => "patch"
  "PUT" => "put"
  "UPDATE" => %[1]q
  "UPSERT" => $inferred
  "DELETE" => "delete"
  _ => throw("the operation header names no operation")
}
meta write_id = if $operation == "create" { "" } else if $id.re_match("^[0-9a-f]{32}$") { $id } else { throw("the record has no sys_id of 32 hex digits") }
meta write_operation = %[4]s`

func (m *migration) snowOperation(header, create string) []string {
	const fixedKey, requiredKey = snowPrefix + "operation.fixed", snowPrefix + "operation.header.required"
	defer m.drop("this operation mode does not use it", fixedKey, requiredKey)
	withoutHeader := "$inferred"
	switch m.choice(snowPrefix+"operation.mode", "the mapping", "key_value", "header", "fixed") {
	case "fixed":
		withoutHeader = yamltext.Quoted(m.choice(m.require(fixedKey), "the mapping", "patch", "create", "put", "delete"))
	case "header":
		if m.boolean(requiredKey, "the mapping", false) {
			withoutHeader = `throw("the record has no operation header")`
		}
	}
	final := "$operation"
	if create != "create" {
		final = `if $operation == "create" && !$tombstone { ` + yamltext.Quoted(create) + " } else { $operation }"
	}
	update := m.choice(snowPrefix+"update.method", "the mapping", "patch", "put")
	return []string{fmt.Sprintf(snowOperationPlan, update, yamltext.Quoted(header), withoutHeader, final)}
}

var platformFields = []string{"sys_id", "sys_created_on", "sys_created_by", "sys_updated_on", "sys_updated_by", "sys_mod_count"}

func (m *migration) snowBody(tableHeader, operationHeader string) (lines []string) {
	const allowKey = snowPrefix + "field.allowlist"
	if renames := m.pairs(snowPrefix+"field.rename", "the mapping"); renames != nil {
		lines = append(lines, "let value = $value.map_each_key(name -> match name {")
		for _, pair := range renames {
			lines = append(lines, "  "+yamltext.Quoted(pair[0])+" => "+yamltext.Quoted(pair[1]))
		}
		lines = append(lines, "  _ => name", "})")
	}
	// The lists are compared by name, since `with` and `without` take a dot for a path.
	if allowed := m.list(allowKey, "the mapping"); allowed != nil {
		if slices.ContainsFunc(allowed, func(name string) bool { return slices.Contains(platformFields, name) }) {
			m.flag(allowKey, "the output never sends sys_id or the other fields that the platform sets; confirm that nothing relies on them")
		}
		lines = append(lines, "let value = $value.filter(f -> ["+commaList(allowed, yamltext.Quoted)+"].contains(f.key))")
	}
	removed := append([]string{"sys_id", "snow.sys_id", tableHeader, operationHeader}, m.list(snowPrefix+"field.denylist", "the mapping")...)
	return append(lines, "root = if $tombstone { content() } else { $value.filter(f -> !["+commaList(removed, yamltext.Quoted)+"].contains(f.key)) }")
}
