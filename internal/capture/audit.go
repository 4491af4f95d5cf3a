package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const auditTable = "sys_audit_delete"

// deletion is a row of the delete audit.
type deletion struct {
	key   key // of the audit row
	stamp Stamp
	id    string // of the deleted row
	// classes are the deleted row's class and those that it extends.
	classes []string
	seq     int64
}

// auditLog is the one tail of the delete audit that all of a reader's tables share. It holds the recent deletions; a
// table that is further behind reads the older ones by itself.
//
// It asks for every table's deletions and sorts them here. A list of classes can overflow a URL, and would miss a class
// that is made later.
type auditLog struct {
	shared *Config
	conf   TableConfig
	// watched are the tables that want deletes.
	watched []string
	// retention is how long a settled deletion is kept for tables that poll less often.
	retention Stamp

	// turn guards the rest. It is held during requests, so waiting for it must be cancellable.
	turn chan struct{}
	// src is that of the table whose turn it is, which reports any outage.
	src     *source
	classes classTree
	// follower is nil while the audit has not been shown to be readable.
	follower *follower
	provenAt Stamp
	polledAt Stamp
	known    map[key]struct{}
	recent   []deletion // in order of seq
	nextSeq  int64
	// base is the stamp from which recent is complete.
	base Stamp
}

func newAuditLog(shared *Config) *auditLog {
	a := &auditLog{shared: shared, turn: make(chan struct{}, 1), known: map[key]struct{}{}}
	a.conf = TableConfig{Name: auditTable, CursorField: "sys_created_on"}
	slowest := time.Duration(0)
	for _, table := range shared.Tables {
		if table.Deletes != DeletesOff {
			a.watched = append(a.watched, table.Name)
			a.conf.PollInterval = min(cmp.Or(a.conf.PollInterval, table.PollInterval), table.PollInterval)
			a.conf.PageSize = max(a.conf.PageSize, table.PageSize)
			a.conf.NoDomain = a.conf.NoDomain || table.NoDomain
			slowest = max(slowest, table.PollInterval)
		}
	}
	a.conf.setDefaults()
	a.retention = seconds(shared.LateCommitWindow/2 + 4*slowest)
	return a
}

func (a *auditLog) newSource(status *tableStatus) *source {
	return newSource(a.shared.Client, &a.conf, status, "tablename", "documentkey")
}

func (a *auditLog) now() Stamp { return servicenow.StampOf(a.shared.Client.Now()) }

// with runs work while it is src's turn.
func (a *auditLog) with(ctx context.Context, src *source, work func() error) error {
	if err := sendOn(ctx, a.turn, struct{}{}); err != nil {
		return err
	}
	defer func() { <-a.turn }()
	a.src = src
	err := work()
	if servicenow.IsRefusal(err) || errors.Is(err, errAuditHidden) {
		return fmt.Errorf("deletes needs to read %s: %w; add a read ACL on it for the user, or set deletes: off", auditTable, err)
	}
	return err
}

var errAuditHidden = errors.New("it has rows, but ACLs hide them all from the user")

// prove checks that the audit can be read. A denied one can look empty, so no table moves on until it has shown a row.
func (a *auditLog) prove(ctx context.Context) error {
	now := a.now()
	p := &prober{src: a.src, window: seconds(a.shared.LateCommitWindow), wasEmpty: a.follower == nil, alsoNeeded: []string{"tablename", "documentkey"}, giveUpAfter: 10}
	result, err := p.probe(ctx)
	switch {
	case err != nil:
		return err
	case p.hiddenPages > 0:
		return errAuditHidden
	case result == nothingToRead:
		a.follower = nil
		a.forget()
	case result == stampsProven && a.follower == nil:
		a.base = now - p.window
		a.follower = newFollower(a, a.now, p.window, a.conf.PollInterval, trackFrom(a.base))
	}
	a.provenAt = now
	return nil
}

// refresh polls the audit unless another table just has.
func (a *auditLog) refresh(ctx context.Context) error {
	now, interval := a.now(), seconds(a.conf.PollInterval)
	if a.shared.StopWhenCaughtUp {
		interval = 1
	}
	if now < a.polledAt+interval && now >= a.polledAt {
		return nil
	}
	a.provenAt = min(a.provenAt, now)
	if a.follower == nil || now >= a.provenAt+probeInterval(a.follower.window, a.conf.PollInterval) {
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

// deletions keeps the audit rows that concern a watched table.
func (a *auditLog) deletions(ctx context.Context, records []record) ([]deletion, error) {
	var found []deletion
	for _, r := range records {
		class, id := r.row.Keys[3], r.row.Keys[4]
		if !r.row.Has(3) || !r.row.Has(4) {
			return nil, fmt.Errorf("row %s of %s has no tablename or documentkey; let the user read both fields", r.id, auditTable)
		}
		classes, err := a.classes.ancestry(ctx, a.src, class, r.stamp+seconds(a.shared.LateCommitWindow))
		if err != nil {
			return nil, err
		}
		if id != "" && slices.ContainsFunc(classes, func(class string) bool { return slices.Contains(a.watched, class) }) {
			found = append(found, deletion{key: keyOf(r.id), stamp: r.stamp, id: id, classes: classes})
		}
	}
	return found, nil
}

func (a *auditLog) sweep(ctx context.Context, s span, reached func(Position)) error {
	return a.src.scan(ctx, read{span: s}, func(records []record, at Position) error {
		found, err := a.deletions(ctx, records)
		if err != nil {
			return err
		}
		for _, d := range found {
			if _, known := a.known[d.key]; known || d.stamp < a.base {
				continue
			}
			if len(a.recent) >= a.shared.MaxRemembered {
				// Each table reads this stretch by itself once it is past the window: later, but nothing is lost.
				a.base = max(d.stamp, a.follower.position.Stamp) + 1
				a.forget()
				continue
			}
			d.seq = a.nextSeq
			a.nextSeq++
			a.known[d.key], a.recent = struct{}{}, append(a.recent, d)
		}
		reached(at)
		return nil
	})
}

func (a *auditLog) forget() { a.known, a.recent = map[key]struct{}{}, nil }

func (a *auditLog) relist(ctx context.Context, s span, _ bool, _ func() error) error {
	return a.sweep(ctx, s, func(Position) {})
}

// isQuietSince always holds, because a sweep of the audit fetches only keys anyway.
func (a *auditLog) isQuietSince(Stamp) bool { return true }

func (a *auditLog) moved() {
	if base := a.follower.settled - a.retention; base > a.base {
		a.base = base
		a.recent = slices.DeleteFunc(a.recent, func(d deletion) bool {
			if d.stamp < base {
				delete(a.known, d.key)
			}
			return d.stamp < base
		})
	}
}
