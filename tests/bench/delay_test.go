//go:build bench

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/tests/harness"
)

func changeDelay(t *testing.T, r *report) {
	idle := step(t, "idle", func(t *testing.T) delays { return timeChanges(t, false) })
	busy := step(t, "backfill", func(t *testing.T) delays { return timeChanges(t, true) })
	r.atMost("change to consumer with 1 s polls, p99", 1.5, idle.percentile(99), seconds, idle.String())
	r.atMost("the same during a backfill of 100,000 rows", 3, busy.percentile(99), seconds, busy.String())
}

// delays are seconds, in order.
type delays []float64

func (d delays) percentile(p int) float64 { return d[min(len(d)*p/100, len(d)-1)] }

func (d delays) String() string {
	return fmt.Sprintf("%d changes; median %s, longest %s", len(d), seconds(d.percentile(50)), seconds(d.percentile(100)))
}

func timeChanges(t *testing.T, duringBackfill bool) delays {
	const perSecond, duration = 50, 30 * time.Second
	in, into := startInstance(t, backlogRows), newTopic(t, tableSuffix, partitions)
	fields := onlyFields(in.modelledFields(t)...)
	in.slowReads(t)
	var taken delays
	copied := into.replicate(t, func(record *kgo.Record) {
		if fieldOf(record, "sys_mod_count") != "0" {
			changed, err := time.Parse(time.RFC3339Nano, fieldOf(record, "correlation_display"))
			require.NoError(t, err)
			taken = append(taken, time.Since(changed).Seconds())
		}
	})
	var pipeline *harness.Process
	rowsToSend := updatedRows
	if duringBackfill {
		pipeline, rowsToSend = startReader(t, in, into, fields, setInput("poll_interval=1s")), ""
		copied.until(t, func() bool { return copied.taken > 0 || !pipeline.Running() })
	} else {
		pipeline = startFollower(t, in, into, fields)
	}

	in.steer(t, "churn?rate=%d&inserts=0&deletes=0", perSecond)
	end := time.Now().Add(duration)
	copied.until(t, func() bool { return time.Now().After(end) })
	// What comes later is checked but not timed, since the check takes the latency away.
	timed := slices.Sorted(slices.Values(taken))
	require.Less(t, len(copied.versions), backlogRows, "the backfill ended before the changes did")

	want := finishFollowing(t, in, copied, rowsToSend)
	stop(t, pipeline)
	copied.requireExact(t, want)
	require.Greater(t, len(timed), perSecond*int(duration.Seconds())*3/4, "changes that arrived in time to be counted")
	return timed
}
