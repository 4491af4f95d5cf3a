package hermes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/kafka"
)

func TestTrackerFollowsATopicThroughItsStates(t *testing.T) {
	var topics []kafka.TopicStatus
	tracker := NewTracker(time.Minute, Side{Cluster: "1", Status: func() []kafka.TopicStatus { return topics }})
	at := func(second int64, status ...kafka.TopicStatus) Replication {
		topics = status
		all := tracker.Refresh(time.Unix(second, 0))
		require.Len(t, all, 1)
		require.Equal(t, Key{"1", "t"}, all[0].Key)
		return all[0]
	}

	connecting := at(0, kafka.TopicStatus{Topic: "t", Err: kafka.ErrConnecting})
	assert.Equal(t, Connecting, connecting.State)
	assert.Zero(t, connecting.ErrorSince)

	moved := kafka.TopicStatus{Topic: "t", Messages: 5}
	assert.Equal(t, Running, at(1, moved).State)
	assert.Equal(t, Running, at(60, moved).State)
	assert.Equal(t, Idle, at(61, moved).State)

	stuck := kafka.TopicStatus{Topic: "t", Messages: 5, Lag: 3, Err: kafka.ErrStalled}
	at(70, stuck)
	stalled := at(80, stuck)
	assert.Equal(t, Stalled, stalled.State)
	assert.Equal(t, time.Unix(70, 0), stalled.ErrorSince)

	gone := at(90)
	assert.Equal(t, Gone, gone.State)
	assert.Zero(t, gone.ErrorSince)
	assert.Zero(t, gone.Status.Lag)
	assert.ErrorIs(t, gone.LastError, kafka.ErrStalled)
}
