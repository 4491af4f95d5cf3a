package hermesio

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/status/live"
)

func TestBothClustersAndTheOutputMakeOneState(t *testing.T) {
	missing, down, full := fmt.Errorf("topic %w", kafka.ErrMissingTopic), errors.New("down"), errors.New("full")
	stalled := fmt.Errorf("partition %w", kafka.ErrStalled)
	for _, c := range []struct {
		first, second, output error
		want                  live.Observation
	}{
		{nil, nil, nil, live.Observation{}},
		{nil, nil, kafka.ErrConnecting, live.Observation{State: "connecting"}},
		{kafka.ErrConnecting, missing, nil, live.Observation{State: "connecting", Warnings: []string{"2: topic does not exist"}}},
		{nil, missing, nil, live.Observation{Warnings: []string{"2: topic does not exist"}}},
		{nil, down, nil, live.Observation{State: "degraded", Side: "source", Error: "2: down"}},
		{missing, down, nil, live.Observation{State: "failed", Side: "source", Error: "2: down; 1: topic does not exist"}},
		{stalled, nil, nil, live.Observation{State: "stalled", Side: "source", Error: "1: partition is stalled"}},
		{nil, down, full, live.Observation{State: "failed", Side: "destination", Error: "full; 2: down"}},
	} {
		clusters := source{
			{TopicStatus: kafka.TopicStatus{Err: c.first, Lag: 1}, cluster: "1"}, {TopicStatus: kafka.TopicStatus{Err: c.second, Lag: 2}, cluster: "2"},
		}
		c.want.Lag = 3
		assert.Equal(t, c.want, clusters.observe(c.output))
	}
}
