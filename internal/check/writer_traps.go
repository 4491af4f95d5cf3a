package check

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/snconnect/snconnect/internal/pipeline"
)

// writerTraps finds what goes wrong around an output that writes to an instance.
func (c *checker) writerTraps(writer pipeline.Component, outputs []pipeline.Component) {
	if isInside(writer, outputs, "retry") {
		c.add(Warning, "traps", writer.String(), "the retry output around it sends a whole batch again when one message fails, "+
			"which repeats notes; remove it, since this output retries by itself")
	}
	for _, decoder := range c.file.Components("processor", "schema_registry_decode") {
		if decoder.Text("avro", "preserve_logical_types") != "true" {
			c.add(Warning, "traps", decoder.String(), "it gives an Avro decimal as raw bytes and a date as a number, and the instance "+
				"would be sent those (\"09\" for 123.45); set avro.preserve_logical_types: true, which other formats ignore")
		}
	}
	for _, output := range c.file.Components("output", pipeline.KafkaNames...) {
		if takesReports(output, writer, outputs) {
			c.reportLoop(output)
		}
	}
}

// takesReports reports whether an output gets the writer's reports or, in a fallback, its failed messages.
func takesReports(output, writer pipeline.Component, outputs []pipeline.Component) bool {
	labels := []string{writer.Text("error_output"), writer.Text("success_output")}
	return slices.ContainsFunc(outputs, func(outer pipeline.Component) bool {
		isResource := outer.Label != "" && slices.Contains(labels, outer.Label)
		isFallback := outer.Name == "fallback" && outer.Contains(writer)
		return (isResource || isFallback) && (outer.Path == output.Path || outer.Contains(output))
	})
}

var ownTopic = regexp.MustCompile(`^\$\{!\s*(@kafka_topic|meta(data)?\("kafka_topic"\))\s*\}$`)

// reportLoop finds reports that are read again, each of which draws another, without end.
func (c *checker) reportLoop(output pipeline.Component) {
	const loop = "each report would be read as a message and draw another report, without end; give the reports a topic of their own"
	topic := output.Text("topic")
	for _, input := range c.file.Components("input", pipeline.KafkaNames...) {
		from, fromErr := input.Cluster()
		to, toErr := output.Cluster()
		switch {
		case fromErr != nil || toErr != nil, !ownTopic.MatchString(topic) && !reads(input, topic):
		case from.Seeds == to.Seeds:
			c.add(Failed, "traps", output.String(), "it writes to %s, which %s reads, so %s", topic, input, loop)
		default:
			c.add(Warning, "traps", output.String(), "it writes to %s, which %s reads at other brokers; if they are one cluster, %s",
				topic, input, loop)
		}
	}
}

// reads reports whether a Kafka input selects the topic, by name or by pattern.
func reads(input pipeline.Component, topic string) bool {
	matches := func(field string) bool {
		return slices.ContainsFunc(input.List(field), func(pattern string) bool {
			matched, _ := regexp.MatchString(pattern, topic) // The input itself refuses a bad pattern.
			return matched
		})
	}
	selected := matches("regexp_topics_include") || (input.Text("regexp_topics") == "true" && matches("topics"))
	return slices.Contains(topicsOf(input, nil), topic) || (selected && !matches("regexp_topics_exclude"))
}

// echoFilters finds the usual way to keep our own writes out of a two-way sync.
func (c *checker) echoFilters() {
	for _, input := range c.file.Components("input", "servicenow_table") {
		for i := range input.Len("tables") {
			query := cmp.Or(input.Text("tables", strconv.Itoa(i), "query"), input.Text("table_defaults", "query"))
			if strings.Contains(query, "sys_updated_by!=") {
				c.add(Warning, "traps", input.String(), "its filter on sys_updated_by also loses a person's edit when that user writes "+
					"next, within one poll; for a sync without echo, see examples/two-way-sync.yaml")
			}
		}
	}
}
