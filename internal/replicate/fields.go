package replicate

import (
	"errors"
	"slices"
	"sync"

	"github.com/snconnect/snconnect/internal/pipeline"
)

const kafkaComponent, hermesComponent = "kafka_franz", "servicenow_hermes"

// ServiceFields are the sections that a replication file shares with a pipeline.
var ServiceFields = []string{"http", "logger", "metrics"}

// The fields that the file's own format has, at each level.
var (
	fileFields        = append([]string{"hermes", "clusters", "allow_shared_destinations", "shutdown_timeout"}, ServiceFields...)
	clusterFields     = []string{"name", "active", "replications"}
	replicationFields = []string{"direction", "topic", "servicenow_topic", "active", "processors", "preserve_partitions"}
)

// withheldFields would have a replication read or write other topics than it is named after, end, or drop records.
var withheldFields = []string{
	"topic", "topics", "topic_map", "topic_patterns", "exclude_patterns", "topic_refresh_period",
	"regexp_topics", "regexp_topics_include", "regexp_topics_exclude", "stop_at_end", "auto_replay_nacks", "batching",
}

// addressFields say which cluster is meant, so one replication cannot have its own.
var addressFields = []string{"instance", "host", "seed_brokers"}

// vocabulary has the fields that a file may pass on to a component's input and to its output. They come from the components'
// specs, so that the file needs no words of its own.
type vocabulary struct{ input, output []string }

func (v vocabulary) all() []string { return slices.Concat(v.input, v.output) }

var vocabularies = sync.OnceValues(func() (map[string]vocabulary, error) {
	all := map[string]vocabulary{}
	for _, component := range []string{kafkaComponent, hermesComponent} {
		input, inputErr := pipeline.FieldNames("input", component)
		output, outputErr := pipeline.FieldNames("output", component)
		if err := errors.Join(inputErr, outputErr); err != nil {
			return nil, err
		}
		all[component] = vocabulary{without(input, withheldFields), without(output, withheldFields)}
	}
	return all, nil
})

func without(names, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}

// components names the input and the output.
func (d Direction) components() (reader, writer string) {
	if d == ToServiceNow {
		return kafkaComponent, hermesComponent
	}
	return hermesComponent, kafkaComponent
}
