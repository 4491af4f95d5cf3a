package capture

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// A parked table is tried again after a wait that doubles between these.
const firstParkedWait, longestParkedWait = 10 * time.Second, 10 * time.Minute

// table runs one session after another, each from the stored checkpoint.
type table struct {
	reader *Reader
	conf   *TableConfig
	status *tableStatus
	keeper *keeper
	lease  Lease // nil without an Assigner
	// ledger is the latest session's.
	ledger atomic.Pointer[ledger]
}

func newTable(reader *Reader, conf *TableConfig) *table {
	status := &tableStatus{alias: conf.Alias, client: reader.conf.Client, log: reader.conf.Log, onChange: reader.notify, phase: Starting}
	t := &table{
		reader: reader, conf: conf, status: status,
		keeper: &keeper{cache: reader.conf.Cache, key: reader.conf.CheckpointKeyOf(conf), status: status},
	}
	t.ledger.Store(newLedger(reader.out, t.confirm))
	if reader.conf.Assigner != nil {
		status.phase = Standby
	}
	return t
}

// run goes on until ctx ends. While the reader as a whole is still alive, it then waits a little for acknowledgements.
func (t *table) run(ctx, alive context.Context) {
	for pause := firstParkedWait; ; pause = min(2*pause, longestParkedWait) {
		s := newSession(t)
		t.ledger.Store(s.ledger)
		began := time.Now()
		err := s.run(ctx)
		if err == nil || ctx.Err() != nil {
			handover, cancel := context.WithTimeout(alive, handoverTimeout)
			_ = s.ledger.drain(handover)
			cancel()
			s.close(ctx)
			if err == nil {
				t.status.infof("caught up")
				t.status.set(Finished, nil)
			}
			return
		}
		if time.Since(began) > longestParkedWait {
			pause = firstParkedWait
		}
		again := !t.reader.conf.StopWhenCaughtUp && (t.lease != nil || !errors.Is(err, ErrReplaced))
		t.park(err, again, pause)
		// The next session must not overtake a batch of this one.
		_ = s.ledger.drain(ctx)
		s.close(ctx)
		if !again || wait.Sleep(ctx, pause) != nil {
			return
		}
		if t.lease != nil {
			t.keeper.owner = Owner{} // The lease says whose turn it is, so take the checkpoint back from a straggler.
		}
	}
}

// park logs only if other tables go on. Otherwise the failure is Run's result, and is reported once, by its caller.
func (t *table) park(err error, again bool, pause time.Duration) {
	t.status.set(Parked, err)
	if over, _ := t.reader.outcome(); over || servicenow.KindOf(err) == servicenow.KindCredentials {
		return
	}
	if again {
		t.status.errorf("parked, and will be tried again in %v: %v", pause, err)
	} else {
		t.status.errorf("parked: %v", err)
	}
}

func (t *table) describe() Status {
	s, ledger := t.status, t.ledger.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	if acked := ledger.acknowledged(); acked != nil {
		s.acked = acked
	}
	status := Status{
		Table: t.conf, Phase: s.phase, Problem: s.problem, CacheFailing: s.cacheFailing.Load(),
		Late: s.late.Load(), Duplicates: s.duplicates.Load(), Skipped: s.skipped.Load(),
		OldestUnacked: ledger.oldestUnacked(),
	}
	if s.phase == Standby {
		s.acked = nil
	}
	if s.acked == nil {
		return status
	}
	now := s.client.Now()
	status.BackfillShare = s.acked.Backfill.Share()
	status.Lag = max(0, min(now.Sub(s.acked.Rows.Position.Stamp.Time()), now.Sub(s.emptyAt)))
	return status
}
