package tableinput

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/plugin/engine"
	"github.com/snconnect/snconnect/internal/status/live"
)

// forStatus describes the input to `status` and the console. config must still have the tables of every shard.
func forStatus(config capture.Config, res *service.Resources) *live.Input {
	return &live.Input{Stream: engine.Stream(res), Label: ShownLabel(engine.Name(res)), Config: config}
}

// ShownLabel takes an input's label or place, and leaves a pipeline's only input without a name.
func ShownLabel(name string) string {
	if name == "input" {
		return ""
	}
	return name
}
