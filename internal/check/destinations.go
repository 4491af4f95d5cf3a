package check

import (
	"regexp"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/inspect"
	"github.com/snconnect/snconnect/internal/pipeline"
)

// metadataReference is the pattern of an interpolation that is only one of these names, which it captures.
func metadataReference(names string) string {
	return `\$\{!\s*(?:@|meta(?:data)?\(")(` + names + `)(?:"\))?\s*\}`
}

var (
	topicReference = regexp.MustCompile(metadataReference(`kafka_topic|hermes_topic`))
	rerouting      = regexp.MustCompile(`meta\s+"?(kafka_topic|hermes_topic|kafka_partition)\b`)
)

// copyTarget is a topic to which a pipeline copies one of its inputs' topics.
type copyTarget struct {
	source sourceTopic
	name   string
}

// copyTargets returns those of an output, where either end is Hermes. resolve applies topic_map and checks the name.
func copyTargets(output pipeline.Component, read []sourceTopic, resolve func(string) (string, error)) (targets []copyTarget) {
	if strings.HasPrefix(output.Path, "output_resources") {
		return nil // It takes reports, or is checked where it is used.
	}
	for _, source := range read {
		name, err := resolve(topicReference.ReplaceAllStringFunc(output.Text("topic"), func(reference string) string {
			if strings.Contains(reference, "hermes_topic") {
				return source.short
			}
			return source.name
		}))
		if err == nil && (source.short != "" || output.Name == pipeline.HermesName) {
			targets = append(targets, copyTarget{source, name})
		}
	}
	return targets
}

// certainty is the status of a fault in a copyTarget: only a warning where the pipeline may send the records elsewhere.
func (c *checker) certainty(output pipeline.Component) Status {
	reroutes := func(processor pipeline.Component) bool { return rerouting.MatchString(processor.Text()) }
	if isInside(output, c.file.Components("output"), "switch") || slices.ContainsFunc(c.file.Components("processor"), reroutes) {
		return Warning
	}
	return Failed
}

func withTargets(names []string, targets []copyTarget) []string {
	all := slices.Clone(names)
	for _, t := range targets {
		all = append(all, t.name)
	}
	return all
}

// destinations checks the topics that an output names, and its targets. topics is nil if its cluster has not answered.
func (c *checker) destinations(output pipeline.Component, names []string, targets []copyTarget, topics map[string]inspect.Topic) {
	if topics == nil {
		return
	}
	for _, name := range withTargets(names, targets) {
		if !topics[name].Absent {
			c.topic(name, topics[name])
			continue
		}
		status, text := absentDestination(output)
		if status == Failed && !slices.Contains(names, name) {
			status = c.certainty(output)
		}
		c.add(status, "topic", name, "%s", text)
	}
	byKey := "remove partitioner and partition to partition by key"
	if output.Name == pipeline.HermesName {
		byKey = preserveNoPartitions
	}
	for _, t := range targets {
		c.fits(t.name, fit{source: t.source, output: output, name: t.name, topic: topics[t.name], byKey: byKey}, c.certainty(output))
	}
}

// absentDestination judges an output whose topic is not there.
func absentDestination(output pipeline.Component) (Status, string) {
	switch {
	case output.Flag("create_topics", "enabled"):
		return OK, "does not exist yet, and create_topics will make it"
	case output.Name == pipeline.HermesName:
		return Failed, "does not exist; create it on the instance, or set create_topics.enabled"
	case output.Text("allow_auto_topic_creation") == "false":
		return Failed, "does not exist; create it, or set create_topics.enabled"
	}
	return Warning, "does not exist, and unless the brokers create it the output will wait for it; create it, or set create_topics.enabled"
}
