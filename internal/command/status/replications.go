package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/snconnect/snconnect/internal/status"
)

// mostUrgentFirst orders the states of replications.
var mostUrgentFirst = []string{
	status.StateFailed, status.StateStalled, status.StateDegraded, status.StateConnecting, status.StateRunning, status.StateIdle,
	status.StateStopped, status.StateInactive,
}

func byUrgency(replications []status.Replication) []status.Replication {
	return slices.SortedStableFunc(slices.Values(replications), func(a, b status.Replication) int {
		return cmp.Compare(slices.Index(mostUrgentFirst, a.State), slices.Index(mostUrgentFirst, b.State))
	})
}

func replicationName(r status.Replication) string { return qualified(r.Stream, r.Name) }

// replicationRows gives the last whole minute, since the present one has only begun.
func replicationRows(report status.Report) string {
	rows := [][]string{{"REPLICATION", "STATE", "LAG", "LAST MINUTE", "LAST HOUR", "ERROR SINCE (UTC)"}}
	for _, r := range report.Replications {
		lag, minute, hour, since := "", "", "", ""
		if last := len(r.MessagesPerMinute) - 2; last >= 0 && len(r.BytesPerMinute) == len(r.MessagesPerMinute) {
			minute, hour = volume(r.MessagesPerMinute[last], r.BytesPerMinute[last]), volume(sum(r.MessagesPerMinute), sum(r.BytesPerMinute))
		}
		if r.Active && report.Running {
			lag = humanize.Comma(r.Lag)
		}
		if !r.ErrorSince.IsZero() {
			since = r.ErrorSince.UTC().Format(time.DateTime)
		}
		rows = append(rows, []string{replicationName(r), r.State, lag, minute, hour, since})
	}
	return columns(rows)
}

func volume(messages, bytes int64) string {
	if messages == 0 {
		return "0"
	}
	return fmt.Sprintf("%s (%s)", humanize.Comma(messages), humanize.Bytes(uint64(bytes)))
}

func sum(values []int64) (total int64) {
	for _, value := range values {
		total += value
	}
	return total
}
