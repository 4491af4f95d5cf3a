package tableinput

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/coordination"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
)

const (
	defaultGroup                    = "snconnect-tables"
	shortestSession, longestSession = time.Second, time.Hour
)

func shardField() *service.ConfigField {
	return service.NewObjectField("shard",
		service.NewIntField("index").Default(0).Description(code("Which shard this process is, from 0 to ~count~ - 1, such as a StatefulSet's pod index.")),
		service.NewIntField("count").Default(1).Description("How many shards there are. Every process must have the same number."),
	).Advanced().Description(code("Splits ~tables~ among processes that share one config, by a hash of each alias. Nothing fails over, and few " +
		"tables may split unevenly. A shard with no table idles and is ready. See [operations](../operations.md#shards)."))
}

func coordinationField() *service.ConfigField {
	own := []*service.ConfigField{
		service.NewStringField("consumer_group").Default(defaultGroup).
			Description("The group that the replicas join. Nothing else may consume in it. Pipelines that differ in instance or " +
				code("~checkpoint_key~ may share one, but then rebalance together.")),
		service.NewDurationField("session_timeout").Default(coordination.DefaultSessionTimeout.String()).
			Description("How long a silent replica keeps its tables. Failover takes a few seconds more than this. A shorter one moves " +
				"tables after shorter pauses, and brokers refuse less than 6s by default."),
	}
	return service.NewObjectField("coordination", append(kafkaconfig.Fields(), own...)...).Optional().Advanced().
		Description(code("Shares ~tables~ evenly among replicas, with failover, through a Kafka consumer group. It is off until ~seed_brokers~ is set, and needs no topic. " +
			"~checkpoint_cache~ must be one that all replicas share. See [operations](../operations.md#failover)."))
}

// Shard is this process's share of the tables.
type Shard struct{ Index, Count int }

// Reads reports whether a table belongs to the shard.
func (s Shard) Reads(table *capture.TableConfig) bool {
	return coordination.ShardOf(table.Alias, s.Count) == s.Index
}

func readShard(read *configread.Reader) Shard {
	shard := Shard{Index: read.IntAtLeast(0, "shard", "index"), Count: read.IntAtLeast(1, "shard", "count")}
	switch {
	case shard.Count > coordination.MaxShards:
		read.Check(fmt.Errorf("%d is above the limit of %d", shard.Count, coordination.MaxShards), "shard", "count")
	case shard.Index >= shard.Count:
		read.Check(fmt.Errorf("%d is not below shard.count, which is %d; shards count from 0, and shard.count must equal the "+
			"number of processes", shard.Index, shard.Count), "shard", "index")
	}
	return shard
}

// readCoordination returns nil when there is none. The caller sets Scope, Aliases and Log.
func readCoordination(conf *service.ParsedConfig, read *configread.Reader, input *Input) *coordination.Config {
	const field = "coordination"
	group := &coordination.Config{
		Group:          strings.TrimSpace(read.String(field, "consumer_group")),
		SessionTimeout: read.Duration(field, "session_timeout"),
	}
	// Benthos fills in an absent object, and an absent list as empty.
	if len(read.Strings(field, "seed_brokers")) == 0 && group.Group == defaultGroup && group.SessionTimeout == coordination.DefaultSessionTimeout {
		return nil
	}
	var err error
	group.Client, err = kafkaconfig.Options(conf.Namespace(field))
	read.Check(err, field)
	switch {
	case group.Group == "":
		read.Check(errors.New("it is empty; name a group, or leave the field out for the default"), field, "consumer_group")
	case group.SessionTimeout < shortestSession || group.SessionTimeout > longestSession:
		read.Check(fmt.Errorf("%v is not between %v and %v", group.SessionTimeout, shortestSession, longestSession), field, "session_timeout")
	case input.Shard.Count > 1:
		read.Check(errors.New("it cannot be combined with shard, since both decide who reads a table; remove one of them"), field)
	case input.Reader.StopWhenCaughtUp:
		read.Check(errors.New("it cannot be combined with stop_when_caught_up; use shard to spread an export over processes"), field)
	}
	return group
}
