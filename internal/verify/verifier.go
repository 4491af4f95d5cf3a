package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/tableinput"
)

// verifier is one run.
type verifier struct {
	Options
	file  *pipeline.File
	began time.Time

	tables  []*table
	watches []*pipeline.Watch
	closers []func()
	// dumped stands for every topic when there is a dump.
	dumped     *topic
	dumpSHA256 string
	repaired   *RepairReport

	// mu guards the rest, and the tables' results, during a scan.
	mu     sync.Mutex
	topics []*topic
	names  names
	notes  []string
	// doubts are reasons why the run cannot pass.
	doubts []string
}

// table is one table's comparison.
type table struct {
	*capture.Inspector
	source    *pipeline.Source
	rehearsal *pipeline.Rehearsal
	selected  bool
	seen      capture.Visibility

	// A change counts as made during the run if it is stamped from began on, and is not among those already there.
	began         capture.Stamp
	recent        map[rowID]version
	recentDeletes map[string]capture.Stamp
	// window is what was scanned.
	window capture.Rows
	// departed holds the rows that may have gone or left the query since the window began; nil until it is needed.
	departed map[rowID]bool

	rows        []row
	differences []difference
	dropped     int
	// leftBehind counts records of rows that are gone or out of scope, which the pipeline was not meant to delete.
	leftBehind int
	stampOnly  int
	// deletesSent by a repair explain a table that has no rows.
	deletesSent int
}

// row is one that the pipeline should have written.
type row struct {
	id    rowID
	stamp capture.Stamp
	mod   int32
}

func (r row) version() version { return version{stamp: r.stamp, mod: r.mod} }

type finding uint8

const (
	equal finding = iota
	// changing is a row that changed during the run, and whose new state is not there yet.
	changing
	// ahead is a record newer than the row as it was read. It does not outlast the recheck.
	ahead
	unknown
	stale
	missing
	ghost
)

func (f finding) isLoss() bool { return f >= stale }

// expectation is what a topic should hold for a row.
type expectation struct {
	row
	// topic is nil for a row that reaches none that can be read.
	topic *topic
	// key finds the entry. It is the row's id unless the topic's layout is by key.
	key     rowID
	content uint64
	// learntHolds means that the layout's learnt places are right for this row.
	learntHolds bool
	finding     finding
}

// difference is an expectation that was not met. For a ghost it has the version of the record.
type difference = expectation

func (t *table) host() string { return t.source.Reader.Client.Host() }

func (t *table) isView() bool { return t.Table.IDField != capture.DefaultIDField }

func (t *table) changedDuringRun(r row) bool {
	before, wasThere := t.recent[r.id]
	return r.stamp >= t.began && (!wasThere || (before != r.version() && !t.isView()))
}

// rehearse returns what the pipeline would write for each event.
func (t *table) rehearse(ctx context.Context, batch *capture.Batch) ([][]pipeline.Delivery, error) {
	return t.rehearsal.Run(ctx, tableinput.NewMessages(t.host()).Of(batch))
}

func (v *verifier) selected() []*table {
	return slices.DeleteFunc(slices.Clone(v.tables), func(t *table) bool { return !t.selected })
}

// maxRemarks bounds the notes and the doubts, some of which quote a row's error.
const maxRemarks = 50

func remark(list *[]string, format string, args ...any) {
	if len(*list) < maxRemarks {
		*list = appendNew(*list, strings.TrimSpace(fmt.Sprintf(format, args...)))
	}
}

func (v *verifier) run(ctx context.Context) error {
	if err := v.open(); err != nil {
		return err
	}
	if v.Repair != nil {
		if err := v.watchForReaders(ctx); err != nil {
			return err
		}
	}
	if err := v.prepare(ctx); err != nil {
		return err
	}
	for _, t := range v.selected() {
		if err := v.scan(ctx, t); err != nil {
			return fmt.Errorf("table %s: %w", t.Table.Alias, err)
		}
	}
	if err := v.recheck(ctx); err != nil || v.Repair == nil {
		return err
	}
	return v.repairAll(ctx)
}

func (v *verifier) close() {
	for _, closeOne := range slices.Backward(v.closers) {
		closeOne()
	}
}
