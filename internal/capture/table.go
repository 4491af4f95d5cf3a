package capture

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// parkedWaits are those before a parked table is tried again.
var parkedWaits = wait.Backoff{First: 10 * time.Second, Longest: 10 * time.Minute}

// handoverTimeout bounds the wait for acknowledgements before a table moves to another process.
const handoverTimeout = 5 * time.Second

// table makes one run after another, each from the stored checkpoint.
type table struct {
	common  common
	conf    *TableConfig
	events  *emit.Table
	monitor *health.Monitor
	saver   *saver
	quiet   quietTimes
	asked   tableInbox
	// readerIsOver reports that no table can go on.
	readerIsOver func() bool

	// mu guards what status reads from other goroutines.
	mu sync.Mutex
	// run is the latest.
	run *run
	// acked outlives a run, so that a parked table still shows its lag.
	acked *checkpoint.Checkpoint
}

func newTable(c common, conf *TableConfig, inbox *inboxWatcher, onChange func(), readerIsOver func() bool) *table {
	phase := health.Starting
	if c.conf.Assigner != nil {
		phase = health.Standby
	}
	monitor := health.NewMonitor(health.Config{Client: c.conf.Client, Report: logTo(c.conf.Log, "Table "+conf.Alias), OnChange: onChange}, phase)
	key := c.conf.CheckpointKeyOf(conf)
	store := checkpoint.NewStore(c.conf.Cache, key)
	return &table{
		common: c, conf: conf, events: conf.emitTable(), monitor: monitor, readerIsOver: readerIsOver, asked: tableInbox{inbox, key},
		saver: &saver{store: store, monitor: monitor, waits: c.conf.Client.Backoff()}, run: &run{outbox: emit.NewOutbox(c.queue, nil)},
	}
}

func logTo(log Logger, subject string) func(health.Finding) {
	return func(finding health.Finding) {
		logf := log.Warnf
		switch finding.Level {
		case health.Info:
			logf = log.Infof
		case health.Error:
			logf = log.Errorf
		}
		logf("%s: %s", subject, finding.Text)
	}
}

// read goes on until ctx ends. While the reader as a whole is still alive, it then waits a little for acknowledgements.
// The term is nil unless processes share the tables.
func (t *table) read(ctx, alive context.Context, term *leaseTerm) {
	for t.sitOutPause(ctx) == nil {
		if paused := t.makeRuns(ctx, alive, term); !paused {
			return
		}
	}
}

// makeRuns is read, up to the next pause.
func (t *table) makeRuns(ctx, alive context.Context, term *leaseTerm) (paused bool) {
	unpaused, stop := t.asked.untilPaused(ctx)
	defer stop()
	for failures := 1; ; failures++ {
		r, began := t.newRun(term), time.Now()
		err := r.read(unpaused)
		if errors.Is(err, checkpoint.ErrReplaced) {
			_ = term.check(unpaused) // A replica that wakes may see the next owner's checkpoint before it hears of its loss.
		}
		if err == nil || unpaused.Err() != nil || errors.Is(err, errPaused) {
			paused = err != nil && ctx.Err() == nil
			if paused {
				t.enterPause()
				_ = r.outbox.Drain(ctx) // The run after the pause must not overtake a batch of this one.
			}
			handover, cancel := context.WithTimeout(alive, handoverTimeout)
			_ = r.outbox.Drain(handover)
			cancel()
			r.close(ctx)
			if err == nil {
				t.monitor.Reportf(health.Info, "caught up")
				t.monitor.Enter(health.Finished, nil)
			}
			return paused
		}
		if time.Since(began) > parkedWaits.Longest {
			failures = 1
		}
		again := !t.common.conf.StopWhenCaughtUp && (term != nil || !errors.Is(err, checkpoint.ErrReplaced))
		t.park(err, again, parkedWaits.After(failures))
		// The next run must not overtake a batch of this one.
		_ = r.outbox.Drain(ctx)
		r.close(ctx)
		if !again || wait.Sleep(unpaused, parkedWaits.After(failures)) != nil {
			return again && ctx.Err() == nil
		}
		if term != nil {
			t.saver.retake() // The lease says whose turn it is, so take the checkpoint back from a straggler.
		}
	}
}

// sitOutPause returns once the table is not paused.
func (t *table) sitOutPause(ctx context.Context) error {
	if t.asked.isPaused() {
		t.enterPause()
	}
	if t.monitor.State().Phase != health.Paused {
		return ctx.Err()
	}
	t.saver.standBy()
	t.recallStored(ctx)
	if err := t.asked.awaitResume(ctx); err != nil {
		return err
	}
	t.monitor.Reportf(health.Info, "resumed")
	t.monitor.Enter(health.Starting, nil)
	t.saver.retake() // `checkpoint reset` may have moved it meanwhile.
	return nil
}

// recallStored lets a table that was paused before its first run show where it stands. That is not worth a second try.
func (t *table) recallStored(ctx context.Context) {
	if t.lastAcknowledged(health.Paused) != nil {
		return
	}
	stored, _ := t.saver.store.Load(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.acked = stored
}

func (t *table) enterPause() {
	if t.monitor.State().Phase != health.Paused {
		t.monitor.Reportf(health.Info, "paused until `snconnect resume`")
		t.monitor.Enter(health.Paused, nil)
	}
}

func (t *table) newRun(term *leaseTerm) *run {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.run = &run{
		common: t.common, table: t.conf, events: t.events, access: t.common.newAccess(t.conf, t.monitor),
		saver: t.saver, outbox: emit.NewOutbox(t.common.queue, term.confirm), mayRead: term.confirm, quiet: &t.quiet, asked: t.asked,
	}
	return t.run
}

// park logs only if other tables go on. Otherwise the failure is Run's result, and is reported once, by its caller.
func (t *table) park(err error, again bool, pause time.Duration) {
	t.monitor.Enter(health.Parked, err)
	switch {
	case t.readerIsOver(), servicenow.KindOf(err) == servicenow.KindCredentials:
	case again:
		t.monitor.Reportf(health.Error, "parked, and will be tried again in %v: %v", pause, err)
	default:
		t.monitor.Reportf(health.Error, "parked: %v", err)
	}
}

func (t *table) latestOutbox() *emit.Outbox {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.run.outbox
}

// lastAcknowledged is nil for a table that is read elsewhere.
func (t *table) lastAcknowledged(phase health.Phase) *checkpoint.Checkpoint {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.acked = cmp.Or(t.run.outbox.Acknowledged(), t.acked)
	if phase == health.Standby {
		t.acked = nil
	}
	return t.acked
}
