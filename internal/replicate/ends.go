package replicate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/pipeline"
)

// defaults are where a replication differs from the components' own. They are those of config/kafka-to-hermes.yaml and
// config/hermes-to-kafka.yaml. A change to how records are partitioned would break the order of keys in users' topics.
var defaults, _ = pipeline.ParseValue(`
to_servicenow:
  input: {transaction_isolation_level: read_committed, session_timeout: 15s, commit_period: 1s, checkpoint_limit: 8192}
  output: {preserve_partitions: true, create_topics: {enabled: true}}
from_servicenow:
  input: {checkpoint_limit: 8192}
  output: {create_topics: {enabled: true}, allow_auto_topic_creation: false, max_in_flight: 32}
`)

// makeEnds makes the settings of the input and the output. The replication's own fields win over its cluster's and Hermes'.
func (l *loader) makeEnds(r *Replication, cluster, entry pipeline.Value) {
	reader, writer := r.Direction.components()
	blocks := map[string]pipeline.Value{kafkaComponent: cluster, hermesComponent: l.root.Field("hermes")}
	topics := map[string]pipeline.Value{kafkaComponent: pipeline.TextValue(r.Topic), hermesComponent: pipeline.TextValue(r.HermesTopic)}
	own := map[string]pipeline.Value{kafkaComponent: entry, hermesComponent: entry}
	// Its own store is for Hermes alone, or it would turn TLS on at the other end. It is taken whole, or a password could meet
	// the file's password_file.
	for _, store := range []string{"keystore", "truststore"} {
		if entry.Field(store).Exists() {
			own[kafkaComponent], blocks[hermesComponent] = own[kafkaComponent].Without(store), blocks[hermesComponent].Without(store)
		}
	}
	usual := defaults.Field(string(r.Direction))

	r.input = overlay(l.words[reader].input, usual.Field("input"), blocks[reader], own[reader]).
		With("topics", pipeline.ListValue(topics[reader]))
	r.output = overlay(l.words[writer].output, usual.Field("output"), blocks[writer], own[writer]).With("topic", topics[writer])
	if r.Direction == FromServiceNow {
		r.output = l.withPartitioning(r.output, entry)
	}
	r.LoopGuard = l.flag(r.output, "loop_guard", false)
	l.chooseGroups(r)
}

// overlay takes the named fields from each layer in turn.
func overlay(names []string, layers ...pipeline.Value) pipeline.Value {
	merged := pipeline.MapValue()
	for _, layer := range layers {
		for name, value := range layer.Fields() {
			if slices.Contains(names, name.Text()) && value.Exists() {
				merged = merged.With(name.Text(), value)
			}
		}
	}
	return merged
}

// withPartitioning gives kafka_franz the preserve_partitions of servicenow_hermes, so that both directions take it.
func (l *loader) withPartitioning(output, entry pipeline.Value) pipeline.Value {
	partitioner := cmp.Or(strings.ToLower(output.Field("partitioner").Text()), "manual")
	preserve := l.flag(entry, "preserve_partitions", partitioner == "manual")
	if preserve && partitioner != "manual" {
		l.failf(entry.Field("preserve_partitions"), "preserve_partitions contradicts partitioner: keep only one")
	}
	if !preserve || output.Field("partition").Exists() {
		return output
	}
	return output.With("partitioner", pipeline.TextValue("manual")).With("partition", pipeline.TextValue("${! @kafka_partition }"))
}

func (l *loader) chooseGroups(r *Replication) {
	named := r.input.Field("consumer_group")
	group := cmp.Or(l.text(r.input, "consumer_group"), r.derivedGroup())
	r.input = r.input.With("consumer_group", pipeline.TextValue(group))
	if r.Direction == ToServiceNow {
		r.Groups = []string{group}
		return
	}
	for _, side := range []string{"cluster_1", "cluster_2"} {
		own := r.input.Field(side, "consumer_group")
		full, err := l.file.Instance.Group(cmp.Or(own.Text(), group))
		if err != nil {
			l.failf(cmp.Or(own, named), "%v", err)
		}
		r.Groups = append(r.Groups, full)
	}
}
