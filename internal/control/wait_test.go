package control

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
)

func TestWaitingEndsWhenItShould(t *testing.T) {
	const window = 10 * time.Minute
	at := func(stages ...checkpoint.Stage) (standing checkpoint.Standing) {
		for i, stage := range stages {
			standing.Resends = append(standing.Resends, checkpoint.ResendState{Receipt: checkpoint.Receipt{ID: fmt.Sprint(i)}, Stage: stage})
		}
		return standing
	}
	paused := at(checkpoint.Done, checkpoint.Sending)
	paused.Paused = true
	for name, c := range map[string]struct {
		standing checkpoint.Standing
		route    Route
		failure  error
		want     error
		after    time.Duration
	}{
		"all done":       {standing: at(checkpoint.Done, checkpoint.Done)},
		"one dropped":    {standing: at(checkpoint.Sending, checkpoint.Dropped), want: ErrDropped},
		"one cancelled":  {standing: at(checkpoint.Done), want: ErrCancelled, after: 2 * time.Second},
		"paused":         {standing: paused, want: ErrNotMoving},
		"never taken":    {standing: at(checkpoint.Stored, checkpoint.Stored), want: ErrNotMoving, after: time.Minute},
		"reader gone":    {standing: at(checkpoint.Done, checkpoint.Sending), route: IdleCache, want: ErrNotMoving, after: time.Minute},
		"reader stalled": {standing: at(checkpoint.Done, checkpoint.Sending), want: ErrNotMoving, after: window + stallPatience},
		"cache down":     {failure: errors.New("refused"), want: ErrNotMoving, after: time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			w := &waiter{requests: []string{"0", "1"}, window: window, movedAt: began, seenAt: began}
			over, err := w.judge(c.standing, c.route, c.failure)
			for !over {
				time.Sleep(waitInterval)
				over, err = w.judge(c.standing, c.route, c.failure)
			}
			assert.ErrorIs(t, err, c.want, name)
			assert.InDelta(t, c.after.Seconds(), time.Since(began).Seconds(), 1, name)
		})
	}
}

func TestALongWaitForDeletesSaysUntilWhen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &waiter{requests: []string{"0"}, window: 10 * time.Minute, movedAt: time.Now(), seenAt: time.Now()}
		held := checkpoint.ResendState{Receipt: checkpoint.Receipt{ID: "0"}, Stage: checkpoint.Sending, Missing: 2}
		after := func(d time.Duration) Progress {
			time.Sleep(d)
			_, err := w.judge(checkpoint.Standing{Resends: []checkpoint.ResendState{held}}, SharedCache, nil)
			require.NoError(t, err)
			return w.progress
		}
		assert.Zero(t, after(0).HeldUntil)
		assert.Zero(t, after(25*time.Second).HeldUntil)
		assert.Contains(t, after(10*time.Second).WhyHeld(), "2 deletes until about 00:10 UTC")
		assert.Contains(t, after(5*time.Minute).WhyHeld(), "2 deletes until about 00:10 UTC")
	})
}

func TestManyIDsAreSplitByCountAndBySize(t *testing.T) {
	for width, parts := range map[int]int{32: 3, 200: 13} {
		ask := capture.Ask{DeleteMissing: true}
		for i := range 2*checkpoint.MaxIDs + 5000 {
			ask.IDs = append(ask.IDs, fmt.Sprintf("%0*x", width, i))
		}
		asks, err := split(ask, &capture.TableConfig{})
		require.NoError(t, err)
		assert.Len(t, asks, parts)
		var all []string
		for _, part := range asks {
			assert.True(t, part.DeleteMissing)
			all = append(all, part.IDs...)
		}
		assert.Equal(t, strings.Join(ask.IDs, ","), strings.Join(all, ","))
	}
	_, err := split(capture.Ask{IDs: make([]string, MaxIDs+1)}, &capture.TableConfig{})
	assert.ErrorContains(t, err, "above the limit of 500000")
}
