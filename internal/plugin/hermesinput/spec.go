// Package hermesinput is the servicenow_hermes input.
package hermesinput

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/plugin/hermesio"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
)

// Spec describes the servicenow_hermes input.
func Spec() *service.ConfigSpec {
	cluster := func(name, ports string) *service.ConfigField {
		return service.NewObjectField(name,
			hermesio.PortsField(ports),
			service.NewStringField("consumer_group").
				Description("The group on this cluster, in place of the common one, so that a group that another product used resumes.").Default(""),
		).Description("The cluster that is usually on ports " + ports + ".").Advanced()
	}
	return service.NewConfigSpec().Stable().Categories("Services").
		Summary("Reads topics from both clusters of ServiceNow's Hermes.").
		Description("Hermes is two separate Kafka clusters, and writes move between them. This input reads both and commits to each "+
			"separately, after acknowledgement; one that is down, idle or lacks a topic never holds up the other. Order holds within a "+
			"partition of one cluster. Hermes gives no order across the two. Unless it is told otherwise, snconnect's `kafka_franz` output "+
			"writes these messages as they were read: key, headers, timestamp and tombstone.\n\n"+kafkaio.MetadataDocs+
			"| `hermes_cluster` | `1` or `2`, as text |\n"+
			"| `hermes_topic` | The topic without `snc.<instance>.` |\n").
		Fields(hermesio.ConnectionFields()...).
		Fields(
			service.NewStringListField("topics").
				Description("Topics to read, with or without `snc.<instance>.` in front. An item may hold several, separated by commas.").
				Example([]string{"sn_streamconnect.incidents"}).Default([]string{}),
			service.NewStringListField("topic_patterns").
				Description("Also read each topic whose whole name, short or full, one of these regular expressions matches. "+
					"Hermes' internal topics and failover copies never match.").
				Example([]string{`sn_logstoanalytics\..*`}).Default([]string{}),
			service.NewStringListField("exclude_patterns").
				Description("Leave out topics that `topic_patterns` selects and one of these matches in the same way.").Default([]string{}).Advanced(),
			service.NewStringField("consumer_group").
				Description("The group on both clusters, with or without `snc.<instance>.` in front. Processes with one group share its partitions. "+
					"Required unless each cluster has its own.").Example("snconnect").Default(""),
			cluster("cluster_1", hermes.Cluster1Ports),
			cluster("cluster_2", hermes.Cluster2Ports),
			service.NewStringAnnotatedEnumField("start_offset", map[string]string{
				"earliest": "The oldest record.",
				"latest":   "What is written after the input first starts.",
			}).Description("Where to start in a partition for which the group has no offset.").Default("earliest"),
			kafkaio.DataLossField("fail"),
			kafkaio.HandoverField(),
			service.NewDurationField("stall_after").
				Description("How long a partition may have records waiting without advancing before the input shows as stalled and not ready.").
				Default("2m").Advanced(),
			service.NewIntField("checkpoint_limit").
				Description("The most messages of one partition that are unacknowledged at a time, and so the largest batch.").Default(1024).Advanced(),
			service.NewDurationField("commit_period").
				Description("How often acknowledged offsets are committed. A crash repeats up to this much.").Default("1s").Advanced(),
			service.NewDurationField("session_timeout").
				Description("How long after a crash the group gives this process's partitions away. Shorter recovers sooner and tolerates shorter pauses.").
				Default("15s").Advanced(),
			service.NewStringField("instance_id").
				Description("A fixed member name, different for each process. A restart within `session_timeout` then gets its partitions back at once.").
				Default("").Advanced(),
			service.NewDurationField("topic_refresh_period").
				Description("How often to look for new topics that match `topic_patterns`.").Default("30s").Advanced(),
		).
		Fields(hermesio.OperationFields()...)
}
