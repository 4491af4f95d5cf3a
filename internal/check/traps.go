package check

import (
	"slices"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
)

// traps finds settings that run without complaint and lose or repeat data.
func (c *checker) traps() {
	before := len(c.Findings)
	for _, buffer := range c.file.Components("buffer") {
		if buffer.Name != "none" {
			c.add(Failed, "traps", "buffer", "a %s buffer acknowledges messages before they are delivered, so a crash loses them; remove it", buffer.Name)
		}
	}
	outputs := c.file.Components("output")
	for _, output := range outputs {
		if hasBatching(output) {
			c.batching(output, outputs)
		}
		if output.Writer() != nil {
			c.writerTraps(output, outputs)
		}
	}
	c.echoFilters()
	c.handovers()
	if len(c.file.Components("processor", "schema_registry_encode")) > 0 && len(c.file.Components("output", "reject_errored", "reject", "switch")) == 0 {
		c.add(Warning, "traps", "schema_registry_encode", "a message that it cannot encode is written as it is; wrap the output in reject_errored")
	}
	if len(c.Findings) == before {
		c.add(OK, "traps", "pipeline", "no buffer, and no batching that hides which message failed")
	}
}

// handovers warns of each input that will not give messages back, unless its on_handover says that this is meant.
func (c *checker) handovers() {
	step, err := c.file.Remembering()
	if err != nil || step == "" { // Loading the file has walked it already.
		return
	}
	for _, input := range c.file.Components("input", "kafka_franz", "redpanda", "servicenow_hermes") {
		inGroup := input.Name == "servicenow_hermes" || input.Text("consumer_group") != ""
		if inGroup && slices.Contains([]string{"", "auto"}, input.Text("on_handover")) {
			c.add(Warning, "traps", input.String(), "%s", kafkaio.Survey{Remembering: step}.Warning())
		}
	}
}

func hasBatching(output pipeline.Component) bool {
	return slices.ContainsFunc([]string{"count", "byte_size", "period", "check"}, func(field string) bool {
		return !slices.Contains([]string{"", "0"}, output.Text("batching", field))
	})
}

func isInside(inner pipeline.Component, outputs []pipeline.Component, name string) bool {
	return slices.ContainsFunc(outputs, func(outer pipeline.Component) bool { return outer.Name == name && outer.Contains(inner) })
}

// batching is harmless only around a fallback, which then still sees each message's own failure.
func (c *checker) batching(output pipeline.Component, outputs []pipeline.Component) {
	const remedy = "remove it; the inputs already deliver batches"
	inner := slices.DeleteFunc(slices.Clone(outputs), func(other pipeline.Component) bool { return !output.Contains(other) })
	switch {
	case isInside(output, outputs, "fallback"):
		c.add(Failed, "traps", output.String(), "with its batching, one bad message sends its whole batch to the fallback, delivered messages too; %s", remedy)
	case slices.ContainsFunc(inner, func(other pipeline.Component) bool {
		return other.Writer() != nil && other.Text("error_output") == "" && !isInside(other, inner, "fallback")
	}):
		c.add(Failed, "traps", output.String(), "with its batching, one rejected message has its whole batch written to the instance again; %s", remedy)
	case output.Name != "broker":
		c.add(Warning, "traps", output.String(), "with its batching, one bad message has its whole batch sent again; %s", remedy)
	}
}
