package tail

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// AuditConfig sums up the tables that want deletes.
type AuditConfig struct {
	Instance scan.Instance
	Tables   []string
	// Fastest and Slowest are among their poll intervals.
	Fastest, Slowest time.Duration
	PageSize         int
	NoDomain         bool
	MaxRemembered    int
	// Export polls as often as a second closes, so that the tables catch up soon.
	Export bool
}

// Audit is the one tail of the delete audit that all of a reader's tables share. It holds the recent deletions; a table
// that is further behind reads the older ones by itself.
//
// It asks for every table's deletions and sorts them here. A list of classes can overflow a URL, and would miss a class
// that is made later.
type Audit struct {
	conf AuditConfig

	// turn guards the rest, and is held during requests.
	turn wait.Lock
	// reader is that of the table whose turn it is.
	reader *AuditReader
	// follower is nil while the audit has not been shown to be readable.
	follower           *follower
	provenAt, polledAt servicenow.Stamp
	recent             recentDeletions
}

// NewAudit makes no request.
func NewAudit(conf AuditConfig) *Audit { return &Audit{conf: conf} }

// NewReader returns a reader of the audit for one table.
func (a *Audit) NewReader(monitor *health.Monitor) *AuditReader {
	table := scan.Table{
		Name: auditTable, IDField: "sys_id", CursorField: "sys_created_on", ExtraKeys: []string{"tablename", "documentkey"},
		PageSize: a.conf.PageSize, NoDomain: a.conf.NoDomain,
	}
	return &AuditReader{src: scan.NewSource(a.conf.Instance, table, monitor), monitor: monitor}
}

// Check proves that a table's deletes can be found.
func (a *Audit) Check(ctx context.Context, reader *AuditReader, table *scan.Source) error {
	knowsClass := false
	err := a.during(ctx, reader, func() (err error) {
		if knowsClass, err = reader.knowsClass(ctx, table.Table().Name); err != nil || a.follower != nil {
			return err
		}
		if err = a.prove(ctx); err == nil && a.follower == nil {
			reader.monitor.WarnOnce("%s shows no rows: either nothing has been deleted, or the user may not read it. "+
				"The position for deletes stays where it is until a row shows", auditTable)
		}
		return err
	})
	if err != nil || knowsClass {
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

// auditView is what the audit has for one table.
type auditView struct {
	// emptyAsOf is set, and nothing else, while the audit has no rows at all.
	emptyAsOf servicenow.Stamp
	// fresh are new since the last view, and settling are past the window.
	fresh, settling []emit.Deletion
	// The audit holds every deletion from base on, has been read up to head, and expects no more before settled.
	base, head, settled servicenow.Stamp
	// next is where the next view starts.
	next int64
}

// view returns a table's deletions from a stamp on, polling first unless another table just has.
func (a *Audit) view(ctx context.Context, reader *AuditReader, table string, from servicenow.Stamp, next int64) (v auditView, err error) {
	err = a.during(ctx, reader, func() error {
		if err := a.refresh(ctx); err != nil || a.follower == nil {
			v.emptyAsOf = a.polledAt
			return err
		}
		mark := a.follower.mark()
		v = auditView{base: a.recent.base, head: mark.Position.Stamp, settled: mark.Settled, next: a.recent.next}
		start := next
		if v.settled > from {
			start = 0
		}
		for _, d := range a.recent.since(start) {
			switch {
			case d.Stamp < from || !slices.Contains(d.classes, table):
			case d.Stamp < v.settled:
				v.settling = append(v.settling, d.Deletion)
			case d.serial >= next:
				v.fresh = append(v.fresh, d.Deletion)
			}
		}
		return nil
	})
	return v, err
}

// during runs work while it is reader's turn.
func (a *Audit) during(ctx context.Context, reader *AuditReader, work func() error) error {
	if err := a.turn.Lock(ctx); err != nil {
		return err
	}
	defer a.turn.Unlock()
	a.reader = reader
	err := work()
	if servicenow.IsRefusal(err) || errors.Is(err, errAuditHidden) {
		return fmt.Errorf("deletes needs to read %s: %w; add a read ACL on it for the user, or set deletes: off", auditTable, err)
	}
	return err
}

// prove checks that the audit can be read. A denied one can look empty, so no table moves on until it has shown a row.
func (a *Audit) prove(ctx context.Context) error {
	now, window := a.conf.Instance.Client.NowStamp(), a.conf.Instance.Window
	switch proof, err := a.reader.probe(ctx, a.follower == nil); {
	case err != nil:
		return err
	case proof == scan.NothingToRead:
		a.follower = nil
	case proof == scan.StampsProven && a.follower == nil:
		a.recent.restartAt(now - window)
		a.follower = newFollower(a, a.conf.Instance.Client.NowStamp, window, a.conf.Fastest, checkpoint.TrackFrom(now-window))
	}
	a.provenAt = now
	return nil
}

func (a *Audit) refresh(ctx context.Context) error {
	now, interval := a.conf.Instance.Client.NowStamp(), servicenow.Seconds(a.conf.Fastest)
	if a.conf.Export {
		interval = 1
	}
	if now < a.polledAt+interval && now >= a.polledAt {
		return nil
	}
	a.provenAt = min(a.provenAt, now)
	if a.follower == nil || now >= a.provenAt+scan.ProbeInterval(a.conf.Instance.Window, a.conf.Fastest) {
		if err := a.prove(ctx); err != nil {
			return err
		}
	}
	if a.follower != nil {
		if err := a.follower.poll(ctx); err != nil {
			return err
		}
	}
	a.polledAt = now
	return nil
}

func (a *Audit) sweep(ctx context.Context, s scan.Span, reached func(checkpoint.Position) emit.Mark) error {
	return a.reader.scan(ctx, s, a.conf.Tables, func(found []deletion, at checkpoint.Position) error {
		for _, d := range found {
			if !a.recent.add(d, a.conf.MaxRemembered) {
				// Each table reads this stretch by itself once it is past the window: later, but nothing is lost.
				a.recent.restartAt(max(d.Stamp, a.follower.mark().Position.Stamp) + 1)
			}
		}
		return a.moved(ctx, reached(at))
	})
}

func (a *Audit) relist(ctx context.Context, s scan.Span, _ bool, _ func() error) error {
	return a.sweep(ctx, s, func(checkpoint.Position) emit.Mark { return a.follower.mark() })
}

// isQuietSince always holds, because a sweep of the audit fetches only keys anyway.
func (a *Audit) isQuietSince(servicenow.Stamp) bool { return true }

// moved keeps a settled deletion a little longer, for the tables that poll less often.
func (a *Audit) moved(_ context.Context, mark emit.Mark) error {
	a.recent.dropBefore(mark.Settled - (a.conf.Instance.Window+1)/2 - servicenow.Seconds(4*a.conf.Slowest))
	return nil
}
