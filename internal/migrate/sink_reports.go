package migrate

import (
	"slices"

	"github.com/snconnect/snconnect/internal/yamltext"
)

// reports are a sink's result topics, either of which may be unused.
type reports struct {
	success, failure reportTopic
	client           client
	// form is Bloblang that turns our report into the old one.
	form    string
	headers []string
}

type reportTopic struct {
	name   string
	create field
}

// failureHandling is what followed a record that could not be written.
type failureHandling struct {
	holds           bool
	deadLetterTopic string
}

// reportsOnce is true where a failed record is both reported and tried again.
func (f failureHandling) reportsOnce(r reports) bool {
	return f.holds && (r.failure.name != "" || f.deadLetterTopic != "")
}

func (m *migration) failureHandling(s sink) failureHandling {
	const target = "what follows a failed record"
	f := failureHandling{deadLetterTopic: m.topic("errors.deadletterqueue.topic.name", "the dead letters' topic")}
	tolerant := m.choice("errors.tolerance", target, "none", "all") == "all"
	onError := m.choice(s.onErrorKey, target, "fail", "log", "ignore")
	f.holds = onError == "fail" && (!tolerant || f.deadLetterTopic == "")
	if f.holds && tolerant {
		m.flag("errors.tolerance", "records that could not be decoded were skipped without a trace, and now hold up their partition; "+
			"to go on past them, add errors.deadletterqueue.topic.name to the config and migrate again")
	}
	if f.holds {
		m.notes.check("A record that fails stopped the old task. Here it holds up its partition, and is logged and tried again. " +
			"To report it and go on, set " + s.onErrorKey + " to log and migrate again.")
	}
	if !f.holds && !tolerant {
		m.noteSkippedUndecodable(s, f)
	} else if !f.holds && onError == "fail" {
		m.notes.check("A record that the instance refuses goes to the dead letter topic and is skipped, as one that cannot be decoded is, " +
			"although " + s.onErrorKey + " is fail. To hold the partition for both, remove errors.tolerance and migrate again.")
	}
	return f
}

func (m *migration) noteSkippedUndecodable(s sink, f failureHandling) {
	note := "A record that cannot be decoded stopped the old task. Here it is skipped, as " + s.onErrorKey + " asks for one that the instance refuses."
	if s.reports.failure.name == "" && f.deadLetterTopic == "" {
		note += " No topic keeps it; to change that, add errors.deadletterqueue.topic.name to the config and migrate again."
	}
	m.notes.check(note)
}

const deadLetterForm = `# The record as it was read.
root = @original_value
meta = @.filter(m -> !m.key.re_match("^(write_(id|key|operation|table)|original_value|kafka_lag|servicenow_(outcome|error_class))$"))
meta kafka_tombstone_message = this.original.metadata.kafka_tombstone_message == "true"`

const deadLetterContext = `meta "__connect.errors.topic" = this.source.topic
meta "__connect.errors.partition" = this.source.partition
meta "__connect.errors.offset" = this.source.offset
meta "__connect.errors.exception.message" = this.error`

// reportOutputs returns the output resources, and the fields by which the servicenow_table output names them.
func (m *migration) reportOutputs(r reports, f failureHandling, input object) (resources sequence, labels object) {
	connection := input
	if r.success.name != "" || r.failure.name != "" {
		if !m.hosted && m.peek(r.client.brokersKey) != "" {
			connection = r.client.connection()
		} else {
			m.drop("reports go through the input's connection", r.client.keys("security.protocol", "ssl.*", "sasl.*", "client.id")...)
		}
		connection = slices.Concat(connection, r.client.producing())
		r.client.accountForRest()
	}
	reportTo := func(topic reportTopic) object {
		return object{
			{"kafka_franz", slices.Concat(connection, object{
				{"topic", expression(yamltext.Constant(topic.name))},
				{"key", expression("${! @servicenow_sys_id }")},
				{"metadata", object{{"include_patterns", textList(r.headers)}}},
				topic.create,
			})},
			{"processors", sequence{object{{"mapping", shared{"report", block(r.form)}}}}},
		}
	}
	if r.success.name != "" {
		resources = append(resources, append(object{{"label", text("successes")}}, reportTo(r.success)...))
		labels = append(labels, field{"success_output", text("successes")})
	}

	var outputs sequence
	if r.failure.name != "" {
		outputs = append(outputs, reportTo(r.failure))
	}
	if f.deadLetterTopic != "" {
		outputs = append(outputs, m.deadLetterOutput(f.deadLetterTopic, input))
	}
	var failures object
	switch {
	case outputs == nil && f.holds:
		return resources, labels
	case outputs == nil:
		failures = object{{"drop", scalar("{}")}}
	case len(outputs) == 1:
		failures = outputs[0].(object)
	default:
		failures = inTurn(outputs)
	}
	if f.reportsOnce(r) {
		failures = reportOnceAndHold(failures)
	}
	return append(resources, append(object{{"label", text("failures")}}, failures...)), append(labels, field{"error_output", text("failures")})
}

func inTurn(outputs sequence) object {
	return object{{"broker", object{{"pattern", text("fan_out_sequential_fail_fast")}, {"outputs", outputs}}}}
}

func reportOnceAndHold(report object) object {
	steps := sequence{object{{"dedupe", object{
		{"cache", text("reported")}, {"key", expression("${! @kafka_topic }/${! @kafka_partition }/${! @kafka_offset }")},
	}}}}
	if last := report[len(report)-1]; last.name == "processors" {
		report, steps = report[:len(report)-1], append(steps, last.value.(sequence)...)
	}
	return inTurn(sequence{
		append(slices.Clone(report), field{"processors", commented{"A held record is reported once, however often it is tried.", steps}}),
		object{{"reject", text("the record holds up its partition until it can be written; remove this reject output to go on instead")}},
	})
}

func (m *migration) deadLetterOutput(topic string, connection object) object {
	form := []string{deadLetterForm}
	if m.boolean("errors.deadletterqueue.context.headers.enable", "the dead letters' __connect.errors headers", false) {
		form = append(form, deadLetterContext)
	}
	return object{
		{"kafka_franz", slices.Concat(connection, object{
			{"topic", expression(yamltext.Constant(topic))},
			{"key", expression("${! @kafka_key }")},
			{"metadata", object{{"include_patterns", textList([]string{".*"})}}},
			m.newTopics("errors.deadletterqueue.topic."),
		})},
		{"processors", sequence{mapping(form...)}},
	}
}

// reporter returns reports without topics. The brokers' key stands beside the producer's keys, not under their prefix.
func (m *migration) reporter(prefix string) reports {
	c := m.client("REPORT_KAFKA", prefix+"producer.")
	c.brokersKey = prefix + "bootstrap.servers"
	return reports{client: c}
}
