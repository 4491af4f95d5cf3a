package tail

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// startPatience is how long a table that is starting waits for the audit, before its rows go ahead without it.
const startPatience = 10 * time.Second

// afterFailure are the waits before an audit that needs a person is tried again.
var afterFailure = wait.Backoff{First: 10 * time.Second, Longest: 10 * time.Minute}

// AuditConfig sums up the tables that want deletes.
type AuditConfig struct {
	Instance scan.Instance
	// Monitor is the audit's own.
	Monitor *health.Monitor
	Tables  []string
	// WithHierarchy are those of them that also want the deletes of the other classes in their hierarchy.
	WithHierarchy []string
	// Fastest and Slowest are among their poll intervals.
	Fastest, Slowest time.Duration
	// Slowed returns what stands in for those two while tables are polled less often than that, and otherwise zeros.
	Slowed        func() (fastest, slowest time.Duration)
	PageSize      int
	NoDomain      bool
	MaxRemembered int
}

// wanted returns the tables whose deletes are read, with their subclasses'.
func (c AuditConfig) wanted() []string {
	tables := slices.Clone(c.Tables)
	for _, table := range c.WithHierarchy {
		tables = append(tables, rootOf(c.Instance.Catalog.Classes(), table))
	}
	return tables
}

// Audit is the one tail of the delete audit that all of a reader's tables share. It has a goroutine of its own, so no
// table's rows wait for it.
type Audit struct {
	conf  AuditConfig
	board *board
	// loadingClasses lets one of the tables that start together read them.
	loadingClasses wait.Lock
	start          auditStart
}

// NewAudit makes no request.
func NewAudit(conf AuditConfig) *Audit {
	return &Audit{conf: conf, board: &board{capacity: conf.MaxRemembered, asked: wait.NewWakeup()}}
}

// NewReader returns a reader of the audit that reports to a monitor.
func (a *Audit) NewReader(monitor *health.Monitor) *AuditReader {
	const giveUpAfterHiddenPages = 10
	src := scan.NewSource(a.conf.Instance, scan.Table{
		Name: AuditTable, IDField: "sys_id", CursorField: "sys_created_on", ExtraKeys: []string{"tablename", "documentkey"},
		PageSize: a.conf.PageSize, NoDomain: a.conf.NoDomain,
	}, monitor)
	return &AuditReader{src: src, prober: scan.NewProber(src, giveUpAfterHiddenPages), monitor: monitor, start: &a.start}
}

// Run follows the audit whenever a table has joined, until ctx ends.
func (a *Audit) Run(ctx context.Context) {
	ctx, monitor := servicenow.WithPriority(ctx, servicenow.PriorityDelete), a.conf.Monitor
	for failures := 0; ctx.Err() == nil; {
		if !a.board.hasReaders() {
			monitor.Enter(health.Standby, nil)
			a.board.asked.Await(ctx, time.Hour)
			continue
		}
		monitor.Enter(health.Following, nil)
		began := time.Now()
		err := withRemedy(newAuditPoller(a.conf, a.board, a.NewReader(monitor)).pollWhileWanted(ctx))
		if err == nil || ctx.Err() != nil {
			continue
		}
		if failures++; time.Since(began) > afterFailure.Longest {
			failures = 1
		}
		monitor.Enter(health.Parked, err)
		a.board.update(func(s *auditState) { *s = auditState{answered: true, failure: err} })
		a.waitAfter(ctx, err, afterFailure.After(failures))
	}
}

// waitAfter ends early if a table joins. It says nothing of a failure that tables are parked for, since they do.
func (a *Audit) waitAfter(ctx context.Context, failure error, pause time.Duration) {
	if wait.Sleep(ctx, time.Second) == nil && a.board.current().failure != nil && a.board.hasReaders() {
		a.conf.Monitor.Reportf(health.Error, "deletes wait, while other changes go on; trying again in %v: %v", pause, failure)
	}
	for until := time.Now().Add(pause); a.board.current().failure != nil && time.Now().Before(until) && ctx.Err() == nil; {
		a.board.asked.Await(ctx, time.Until(until))
	}
}

// CheckClass makes sure that the deletes from a table's subclasses can be found.
func (a *Audit) CheckClass(ctx context.Context, reader *AuditReader, table *scan.Source) error {
	over := reader.monitor.Waiting(health.OnDictionary)
	err := a.loadingClasses.Lock(ctx)
	over()
	if err != nil {
		return err
	}
	known, err := reader.knowsClass(ctx, table.Table().Name)
	a.loadingClasses.Unlock()
	if err != nil || known {
		return err
	}
	// A user without rights to sys_db_object can go on with a table whose rows are all of its own class.
	switch subclass, err := scan.AnySubclass(ctx, table); {
	case err != nil:
		return err
	case subclass != "":
		return fmt.Errorf("the table has rows of the subclass %s, whose deletes cannot be found without reading sys_db_object; "+
			"grant the user read access to its name and super_class, or set deletes: off", subclass)
	}
	reader.monitor.WarnOnce("the user cannot read this table's entry in sys_db_object, " +
		"so deletes from any subclass that it gains will be missed")
	return nil
}

// Join has the audit followed until leave is called, even after an error. It waits a little for the audit's first answer,
// and fails if that needs a person.
func (a *Audit) Join(ctx context.Context) (leave func(), err error) {
	a.board.join()
	patience, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	var state auditState
	_ = a.board.changed.Until(patience, func() bool {
		state = a.board.current()
		return state.answered
	})
	return a.board.leave, cmp.Or(ctx.Err(), state.failure)
}

// Changed is closed when the audit may have more for a table.
func (a *Audit) Changed() <-chan struct{} { return a.board.changed.Next() }

// Problem returns why deletes are not moving, or nil.
func (a *Audit) Problem() error { return a.conf.Monitor.State().Problem }

// ProblemSince is when the Problem began.
func (a *Audit) ProblemSince() time.Time { return a.conf.Monitor.State().Since }
