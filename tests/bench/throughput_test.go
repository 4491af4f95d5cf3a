//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	backlogRows = 100_000
	// serialRows is fewer, because one request at a time would take over six minutes for backlogRows.
	serialRows = 8000
	// updatedRows is a query for the rows that have changed since seeding.
	updatedRows = "sys_mod_count>0"
)

func againstLimit(ours pace) string {
	return fmt.Sprintf("%v; the limit is %s/s", ours, whole(readLimit))
}

func backfill(t *testing.T, r *report) {
	ours := step(t, "parallel", func(t *testing.T) pace { return timeBackfill(t, backlogRows, allSlots) })
	serial := step(t, "serial", func(t *testing.T) pace { return timeBackfill(t, serialRows, oneAtATime) })
	r.atLeast("share of the instance's limit", 0.9, ours.rate()/readLimit, percent, againstLimit(ours))
	r.atLeast("against one request at a time", 7, ours.rate()/serial.rate(), times, against(ours, serial))
}

func skewedBackfill(t *testing.T, r *report) {
	ours := timeBackfill(t, backlogRows, allSlots, "--prefix-share", "0.9")
	r.atLeast("90% of ids under one prefix: share of the limit", 0.75, ours.rate()/readLimit, percent, againstLimit(ours))
}

// timeBackfill counts from the start of the process to the last row's arrival in Kafka.
func timeBackfill(t *testing.T, rows int, concurrency []string, fakeFlags ...string) pace {
	in, into := startInstance(t, rows, fakeFlags...), newTopic(t, tableSuffix, partitions)
	fields, want := in.modelledFields(t), in.versions(t, "")
	in.slowReads(t)
	in.steer(t, "reset")

	began := time.Now()
	pipeline := startReader(t, in, into, concurrency, onlyFields(fields...))
	into.awaitCount(t, pipeline, rows)
	took := time.Since(began)

	stop(t, pipeline)
	require.GreaterOrEqual(t, in.stats(t).Values, rows*modelFields, "values served")
	into.replicate(t, nil).requireExact(t, want)
	return pace{rows, took}
}

func catchUp(t *testing.T, r *report) {
	ours := step(t, "parallel", func(t *testing.T) pace { return timeCatchUp(t, backlogRows, allSlots) })
	serial := step(t, "serial", func(t *testing.T) pace { return timeCatchUp(t, serialRows, oneAtATime) })
	r.atLeast("bulk update, against one request at a time", 4, ours.rate()/serial.rate(), times, against(ours, serial))
}

// timeCatchUp counts from a bulk update of every row until each has reached Kafka. Rows go on changing meanwhile, so
// that there is an order to get wrong.
func timeCatchUp(t *testing.T, rows int, concurrency []string) pace {
	in, into := startInstance(t, rows), newTopic(t, tableSuffix, partitions)
	fields := in.modelledFields(t)
	in.slowReads(t)
	pipeline := startFollower(t, in, into, concurrency, onlyFields(fields...))
	copied := into.replicate(t, nil)

	in.steer(t, "bulk-update?rows=%d", rows)
	began := time.Now()
	in.steer(t, "churn?rate=%v&inserts=0&deletes=0", float64(rows)/5000)
	copied.until(t, func() bool { return len(copied.versions) == rows || !pipeline.Running() })
	took := time.Since(began)

	want := finishFollowing(t, in, copied, "")
	stop(t, pipeline)
	copied.requireExact(t, want)
	require.Greater(t, copied.taken, rows, "no row came in two versions, so their order was not tried")
	return pace{rows, took}
}

// finishFollowing ends the churn, waits for its last changes, and returns the versions of the rows that match a query.
func finishFollowing(t *testing.T, in instance, copied *replica, query string) map[string]int {
	in.steer(t, "churn?rate=0")
	in.fullSpeed(t)
	want := in.versions(t, query)
	copied.until(t, func() bool { return copied.has(want) })
	return want
}

func backfillRequests(t *testing.T, r *report) {
	const rows = 1_000_000
	in, into := startInstance(t, rows, "--no-gzip"), newTopic(t, tableSuffix, partitions)
	// Narrow rows take as many requests as wide ones, and less time.
	pipeline := startReader(t, in, into, allSlots, onlyFields("number"), setInput("stop_when_caught_up=true"))
	require.Zero(t, pipeline.WaitUpTo(patience))
	requests := in.stats(t).Requests
	into.replicate(t, nil).requireExact(t, in.versions(t, ""))
	r.atMost("requests per full page", 1.1, float64(requests)/(rows/pageSize), plain,
		fmt.Sprintf("%d requests for %s rows", requests, whole(rows)))
}
