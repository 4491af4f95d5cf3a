package capture

import (
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Status is a table's state, for metrics and the console.
type Status struct {
	Table *TableConfig
	Phase health.Phase
	// Problem is why the table is parked, or an outage that its changes or a snapshot have been waiting out since ProblemSince.
	Problem      error
	ProblemSince time.Time
	// OnlySnapshot says that changes flow despite the Problem.
	OnlySnapshot bool
	// DeletesProblem is why the delete audit, or the root table that shows reclassified rows, cannot be read.
	// Other changes flow meanwhile.
	DeletesProblem      error
	DeletesProblemSince time.Time
	// CacheFailing says that there is a CacheProblem. Rows flow meanwhile.
	CacheFailing bool
	CacheProblem error
	// Cautions are gaps in what has been sent, and Sight says whether the table shows any rows.
	Cautions []string
	Sight    health.Sight
	// Waiting is what any part of the table has been waiting for longest.
	Waiting health.Wait
	// Late, Duplicates and Skipped count rows since the reader started.
	Late, Duplicates, Skipped int64
	// BackfillShare goes from 0 to 1.
	BackfillShare float64
	// Lag is how long ago the moment is up to which every change has been acknowledged, and DeleteLag the same for deletes.
	Lag, DeleteLag time.Duration
	OldestUnacked  time.Duration
	// PollInterval is the present one, which a budget or MaxPollInterval can make longer than the table's own.
	PollInterval time.Duration
	// Asked is what people have stored for it. It may still have resends that have ended.
	Asked checkpoint.TableRequests
	// Acknowledged is nil until the table has been read or found paused here, and must not be modified.
	Acknowledged *checkpoint.Checkpoint
}

// quietTimes are when a table, and the audit, were last seen to have no rows. Positions stay put then, and that is no lag.
type quietTimes struct{ rows, deletes atomic.Int64 }

func (q *quietTimes) setRows(at servicenow.Stamp)    { q.rows.Store(int64(at)) }
func (q *quietTimes) setDeletes(at servicenow.Stamp) { q.deletes.Store(int64(at)) }

func lagBehind(now time.Time, track checkpoint.Track, quietAt *atomic.Int64) time.Duration {
	return max(0, now.Sub(max(track.Position.Stamp, servicenow.Stamp(quietAt.Load())).Time()))
}

func statusOf(t *table) Status {
	state := t.monitor.State()
	status := Status{
		Table: t.conf, Phase: state.Phase, Problem: state.Problem, ProblemSince: state.Since, OnlySnapshot: state.OnlySnapshot,
		CacheProblem: t.saver.problem(), Waiting: t.monitor.LongestWait(),
		Late: t.monitor.Late.Load(), Duplicates: t.monitor.Duplicates.Load(), Skipped: t.monitor.Skipped.Load(),
	}
	status.Cautions, status.Sight = t.monitor.Cautions()
	status.PollInterval = t.common.cadences[t.conf.Alias].interval()
	status.CacheFailing = status.CacheProblem != nil
	status.Asked, _ = t.asked.current()
	status.OldestUnacked, _ = t.latestOutbox().Oldest()
	followsDeletes := t.conf.Deletes != DeletesOff && state.Phase != health.Standby && state.Phase != health.Paused
	if followsDeletes {
		status.DeletesProblem, status.DeletesProblemSince = t.common.audit.Problem(), t.common.audit.ProblemSince()
	}
	if since, err := t.monitor.DeparturesProblem(); err != nil && status.DeletesProblem == nil && state.Phase.IsReading() {
		status.DeletesProblem, status.DeletesProblemSince = err, since
	}
	if acked := t.lastAcknowledged(state.Phase); acked != nil {
		now := t.common.conf.Client.Now()
		status.Acknowledged = acked
		status.BackfillShare, status.Lag = acked.Backfill.Share(), lagBehind(now, acked.Rows, &t.quiet.rows)
		if followsDeletes && acked.Deletes != nil {
			status.DeleteLag = lagBehind(now, *acked.Deletes, &t.quiet.deletes)
		}
	}
	return status
}
