package tableinput

import (
	"context"
	"fmt"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/coordination"
	"github.com/snconnect/snconnect/internal/plugin/engine"
	"github.com/snconnect/snconnect/internal/status/live"
)

// forStatus describes the input to `status` and the console. config must still have the tables of every shard.
func forStatus(parsed *Input, config capture.Config, res *service.Resources) *live.Input {
	cache := &resourceCache{res: res, label: parsed.CacheLabel}
	return &live.Input{
		Stream: engine.Stream(res), Label: ShownLabel(engine.Name(res)), Config: config, Shard: parsed.Shard,
		// Asking opens the cache, so that waits until it is needed.
		HasBoard: sync.OnceValue(func() bool { return !cache.IsPrivate(context.Background()) }),
	}
}

// IsShared reports whether several processes divide the tables.
func (in *Input) IsShared() bool { return in.Coordination != nil || in.Shard.Count > 1 }

// NameOf names the shard that reads a table, and is empty if there is only one.
func (s Shard) NameOf(table *capture.TableConfig) string {
	if s.Count <= 1 {
		return ""
	}
	return fmt.Sprintf("shard %d", coordination.ShardOf(table.Alias, s.Count))
}

// ShownLabel takes an input's label or place, and leaves a pipeline's only input without a name.
func ShownLabel(name string) string {
	if name == "input" {
		return ""
	}
	return name
}
