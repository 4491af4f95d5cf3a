package hermesinput

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/kafka"
)

// NewPeek builds an input that reads from the oldest records without joining a group, and so commits nothing.
func NewPeek(conf *service.ParsedConfig, res *service.Resources) (service.BatchInput, error) {
	cfg, err := Parse(conf)
	if err != nil {
		return nil, err
	}
	cfg.Clusters[0].Group, cfg.Clusters[1].Group = "", ""
	cfg.consumer.Start, cfg.onHandover = kafka.StartEarliest, "finish"
	return cfg.build(res)
}
