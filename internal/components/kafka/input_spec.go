// Package kafka registers the kafka_franz input and output, each also under the name redpanda.
package kafka

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
)

func inputSpec() *service.ConfigSpec {
	duration := func(name, value, description string) *service.ConfigField {
		return service.NewDurationField(name).Description(description).Default(value).Advanced()
	}
	text := func(name, value, description string) *service.ConfigField {
		return service.NewStringField(name).Description(description).Default(value).Advanced()
	}
	return service.NewConfigSpec().Stable().Categories("Services").
		Summary("Reads Kafka topics, in order within each partition and at least once.").
		Description("A batch holds records of one partition, and that partition yields no other batch until this one is acknowledged. "+
			"Order therefore holds whatever `pipeline.threads` and `max_in_flight` are. Only acknowledged offsets are committed. "+
			"`kafka_franz` and `redpanda` are two names for this input.\n\n"+kafkaio.MetadataDocs).
		Fields(kafkaconfig.Fields()...).
		Fields(
			service.NewStringListField("topics").
				Description("Topics to read. An item may hold several, separated by commas. Without a consumer group, `t:0` reads one "+
					"partition, `t:0-5` a range, and `t:0:10` one partition from offset 10.").
				Example([]string{"incidents", "changes"}).Optional(),
			service.NewStringListField("regexp_topics_include").
				Description("Read every topic that one of these regular expressions matches anywhere in its name. New topics are found within `metadata_max_age`.").
				Optional(),
			service.NewStringListField("regexp_topics_exclude").
				Description("Leave out topics that a pattern selected and that one of these matches.").Optional(),
			service.NewBoolField("regexp_topics").
				Description("Take `topics` as regular expressions. The older form of `regexp_topics_include`.").Default(false).Advanced(),
			service.NewStringField("consumer_group").
				Description("The group that stores the position and shares partitions between processes. Without one, every run reads all partitions afresh.").
				Optional(),
			service.NewStringAnnotatedEnumField("start_offset", map[string]string{
				"earliest":  "The oldest record.",
				"latest":    "What is written after the input starts.",
				"committed": "Nowhere: stop with an error.",
			}).Description("Where to start in a partition for which the group has no offset.").Default("earliest"),
			service.NewBoolField("start_from_oldest").
				Description("`false` is the older form of `start_offset: latest`.").Optional().Advanced(),
			kafkaio.DataLossField("continue").Advanced(),
			service.NewStringEnumField("transaction_isolation_level", "read_uncommitted", "read_committed").
				Description("`read_committed` leaves out aborted transactions and waits for open ones.").Default("read_uncommitted").Advanced(),
			service.NewBoolField("auto_replay_nacks").
				Description("Replay rejected messages until they are accepted, which holds up their partition. With `false` they are logged and dropped.").
				Default(true),
			kafkaio.HandoverField(),
			service.NewBoolField("stop_at_end").
				Description("End the input once all that the topics held at its start has been acknowledged. Processes that share a group "+
					"each wait until the others have committed their partitions that far. A topic that does not exist is an error.").Default(false).Advanced(),
			service.NewBoolField("multi_header").
				Description("Give each header's metadata as a list of all its values.").Default(false).Advanced(),
			text("rack_id", "", "This client's rack, so that it may read from a replica nearby."),
			text("instance_id", "", "A fixed member name, different for each process. A restart within `session_timeout` then gets its partitions back at once."),
			duration("rebalance_timeout", "45s", "How long the group waits for members in a rebalance. Batches in flight get two thirds of it to finish, and "+
				"ServiceNow writes that are on the wire half."),
			duration("session_timeout", "1m", "How long after a crash the group gives this member's partitions away. Shorter recovers sooner and tolerates shorter pauses."),
			duration("heartbeat_interval", "3s", "How often to tell the group that this member is alive. Keep it under a third of `session_timeout`."),
			duration("commit_period", "5s", "How often acknowledged offsets are committed. A crash repeats up to this much."),
			duration("topic_lag_refresh_period", "5s", "How often the brokers' health and the `kafka_lag` gauge are checked."),
			duration("stall_after", "2m", "How long records may wait, because the output refuses them or the brokers do not serve them, "+
				"before the input shows as not ready. An output that is only slow does not count."),
			text("fetch_max_bytes", "50MiB", "The most that one broker returns in a fetch, before decompression. Lower it to save memory."),
			text("fetch_max_partition_bytes", "1MiB", "The same for one partition. A larger record is still returned."),
			text("fetch_min_bytes", "1B", "How much a broker gathers before it answers a fetch."),
			duration("fetch_max_wait", "5s", "How long a broker may wait for `fetch_min_bytes`."),
			service.NewIntField("checkpoint_limit").
				Description("The most messages of one partition that are unacknowledged at a time, and so the largest batch.").Default(1024).Advanced(),
			text("max_yield_batch_bytes", "1MiB", "The most bytes in a batch of more than one message."),
			text("partition_buffer_bytes", "1MB", "How much of a partition may wait in memory before it is no longer fetched."),
			service.NewObjectField("batching",
				service.NewIntField("count").Description("The most messages in a batch, in place of `checkpoint_limit`; 0 leaves it to that.").Default(0),
				service.NewIntField("byte_size").Description("The most bytes in a batch, in place of `max_yield_batch_bytes`; 0 leaves it to that.").Default(0),
				service.NewStringField("period").Description("How long a batch may wait to fill. Empty: it holds what has arrived.").Default(""),
			).Description("The size of each partition's batches. To process a batch as a whole, use the input's `processors`.").Advanced(),
		)
}
