//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const memoryTarget = 200e6

func backfillMemory(t *testing.T, r *report) {
	small := step(t, "small", func(t *testing.T) float64 { return peakOfBackfill(t, 100_000) })
	large := step(t, "large", func(t *testing.T) float64 { return peakOfBackfill(t, 1_000_000) })
	stalled := step(t, "stalled", func(t *testing.T) float64 { return peakOfStall(t, 200_000) })
	r.atMost("peak RSS, 100,000 rows", memoryTarget, small, megabytes, "")
	r.atMost("peak RSS, 1,000,000 rows", memoryTarget, large, megabytes, "")
	r.atMost("peak RSS, stalled output", memoryTarget, stalled, megabytes, fmt.Sprintf("200,000 rows, held for %v and then delivered", stall))
	r.atMost("the highest of those over the lowest", 0.2, max(small, large, stalled)/min(small, large, stalled)-1, percent, "")
}

func peakOfBackfill(t *testing.T, rows int) float64 {
	in, into := startInstance(t, rows), newTopic(t, tableSuffix, partitions)
	pipeline := startReader(t, in, into, allSlots)
	into.awaitCount(t, pipeline, rows)
	peak := pipeline.PeakRSS()
	stop(t, pipeline)
	into.replicate(t, nil).requireExact(t, in.versions(t, ""))
	return float64(peak)
}

const stall = 10 * time.Second

// peakOfStall holds the output up by keeping its topic from it.
func peakOfStall(t *testing.T, rows int) float64 {
	in, into := startInstance(t, rows), nameTopic(t, tableSuffix)
	const output = "output.fallback.0.kafka_franz."
	pipeline := startReader(t, in, into, allSlots, []string{"--set", output + "create_topics.enabled=false", "--set", output + "allow_auto_topic_creation=false"})
	await(t, pipeline, 100*time.Millisecond, "the first page", func() bool { return in.stats(t).Rows >= pageSize })
	time.Sleep(stall)
	require.Less(t, in.stats(t).Rows, rows/2, "rows read while the output took none")

	into.broker.CreateTopic(t, into.name, partitions)
	into.awaitCount(t, pipeline, rows)
	peak := pipeline.PeakRSS()
	stop(t, pipeline)
	into.replicate(t, nil).requireExact(t, in.versions(t, ""))
	return float64(peak)
}

// busyWindow shortens late_commit_window so as to see it close, with every re-listing that it brings.
func busyWindow(t *testing.T, r *report) {
	const rows, window = 200_000, 20 * time.Second
	in, into := startInstance(t, rows), newTopic(t, tableSuffix, partitions)
	pipeline := startFollower(t, in, into, allSlots, setInput("late_commit_window="+window.String()))
	in.steer(t, "bulk-update?rows=%d", rows)
	// The last re-listing is due at most half a window after the window's end.
	closed := time.Now().Add(window * 3 / 2)
	into.awaitCount(t, pipeline, rows)
	time.Sleep(time.Until(closed))
	served := -1
	await(t, pipeline, 2*time.Second, "the re-listings to end", func() bool {
		before := served
		served = in.stats(t).Rows
		return served == before
	})
	peak := pipeline.PeakRSS()
	stop(t, pipeline)

	copied := into.replicate(t, nil)
	copied.requireEqual(t, in.versions(t, ""))
	from := fmt.Sprintf("the instance served each row or its keys %.1f times", float64(served)/rows)
	r.atMost("200,000 rows updated in one window: duplicates", 0, float64(copied.repeated), whole, from)
	r.atMost("the same: peak RSS", memoryTarget, float64(peak), megabytes, "")
}
