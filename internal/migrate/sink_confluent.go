package migrate

import (
	"slices"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/yamltext"
)

const confluentPlan = `# A null value deletes, a key with sysId updates, and anything else creates.
let id = if $key.type() == "object" { $key.sysId.or("").string() } else { "" }
meta write_id = $id
meta write_operation = if $tombstone { "delete" } else if $id == "" { "create" } else { "put" }
root = if $tombstone { content() } else if $id == "" { $value } else { $value.without("sys_id") }`

const confluentReport = `root.requestMethod = {"create": "POST", "delete": "DELETE"}.get(this.operation).or("PUT")
root.statusCode = this.status
root.responseString = if this.exists("error") {
  {"error": {"message": this.message.or(this.error), "detail": this.detail.or("")}, "status": "failure"}.string()
} else {
  {"result": {"sys_id": this.sys_id, "number": this.number}}.string()
}`

func confluentSinkPipeline(m *migration) object {
	r := m.reporter("reporter.")
	r.form = confluentReport
	r.success = m.confluentReportTopic("reporter.result.topic.", "-success")
	r.failure = m.confluentReportTopic("reporter.error.topic.", "-error")
	if r.success.name != "" || r.failure.name != "" {
		m.notes.check("Reports are plain JSON with the old field names, keyed by the sys_id as text. Their responseString holds sys_id " +
			"and number, not the whole row.")
	}
	if m.hosted && m.cloudID() == "" {
		m.notes.check("Confluent Cloud names the report and dead letter topics after the connector's id, as in success-lcc-abc123. " +
			"The config does not show it, so the connector's name stands in for it.")
	}
	return m.sinkPipeline(sink{
		output: slices.Concat(m.confluentInstance(), object{
			{"table", expression(yamltext.Constant(m.tableName(m.require("servicenow.table"), "table")))},
			{"on_unknown_field", text("send")},
			{"on_nested", text("stringify")},
		}),
		plan:       []string{confluentPlan},
		onErrorKey: "behavior.on.error",
		reports:    r,
	})
}

// confluentReportTopic gives a topic without a name only where the config has emptied it.
func (m *migration) confluentReportTopic(prefix, defaultEnding string) reportTopic {
	name := m.topic(prefix+"name", "the reports' topic")
	if name == "" && !m.has(prefix+"name") {
		if name = m.name + defaultEnding; m.name == "" || kafka.CheckTopicName(name) != nil {
			name = m.safeName() + defaultEnding
			m.notes.check("The connector's name gives no valid report topic, so look up the old one and correct " + name + ".")
		}
	}
	if name == "" {
		return reportTopic{}
	}
	m.drop("a report's key is text, and its value plain JSON", prefix+"key.format*", prefix+"value.format*")
	return reportTopic{name, m.newTopics(prefix)}
}
