package capture_test

import (
	"fmt"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// model makes the history, and judges what the reader makes of it. Every write gives its row the next number n, so the
// order of versions is known without trusting any stamp.
type model struct {
	sim *sim

	mu         sync.Mutex
	rows       []*modelRow
	byID       map[string]*modelRow
	lastChange time.Time
	// last is what the output holds for each row: a version's n, or gone. acked is the highest n acknowledged.
	last, acked map[rowKey]int
	handedOut   map[[3]string]bool
	// cuts is where each table's first checkpoint put the tail.
	cuts    map[string]servicenow.Stamp
	resends []*modelResend
	// storedResends are those in each table's latest checkpoint.
	storedResends map[string][]checkpoint.Snapshot
	violations    []string

	writes, deletes, messages              int
	resendsTaken, racedPages, racingWrites int
}

// rowKey is a row as one table sends it.
type rowKey struct{ alias, id string }

const gone = -1

type modelRow struct {
	id, class, kind  string
	n                int
	hidden, restored bool
	deleted          bool
	deletedAt        time.Time
	// stamp is the value of the cursor field, if stamped.
	stamp   servicenow.Stamp
	stamped bool
	// lasting rows are never deleted.
	lasting bool
	// onItsWay counts the slow pages that are carrying the row.
	onItsWay int
}

func (row *modelRow) isIn(table string) bool {
	return row.class == table || (row.class == subItems && table == items)
}

func (m *model) matchesFilter(row *modelRow) bool { return !m.sim.plan.Filter || row.kind != "c" }

// isOwed reports whether the table has to send the row's latest version.
func (m *model) isOwed(table string, row *modelRow) bool {
	return row.isIn(table) && !row.hidden && !row.deleted && m.matchesFilter(row)
}

func newModel(s *sim) *model {
	return &model{
		sim: s, byID: map[string]*modelRow{}, last: map[rowKey]int{}, acked: map[rowKey]int{},
		handedOut: map[[3]string]bool{}, cuts: map[string]servicenow.Stamp{}, storedResends: map[string][]checkpoint.Snapshot{},
	}
}

func (m *model) violate(format string, args ...any) {
	m.sim.trace("VIOLATION "+format, args...)
	m.violations = append(m.violations, fmt.Sprintf(format, args...))
}

// checkFinalState is "no loss", and "after a crash the last message for a key is its latest state".
func (m *model) checkFinalState() {
	plan := m.sim.plan
	if !m.sim.process.ended() || m.sim.process.err != nil {
		m.violate("the reader failed: %v", m.sim.process.err)
	}
	for _, table := range m.sim.conf.Tables {
		for _, row := range m.rows {
			last, sent := m.last[rowKey{table.Name, row.id}]
			switch matches := m.matchesFilter(row); {
			case !row.isIn(table.Name), row.hidden:
				// After a run that did not end in order, any row may have been reclassified.
				mayHaveBeenReclassified := plan.Exits && !row.hidden && (plan.Crashes || plan.CacheFails)
				if sent && (last != gone || (row.deletedAt.IsZero() && !mayHaveBeenReclassified)) {
					m.violate("%s: %s was sent, but is hidden or of another class", table.Name, row.id)
				}
			case row.deleted:
				// One from before the first run's cut is owed only if the row was sent.
				owed := sent || servicenow.StampOf(row.deletedAt) >= m.cuts[table.Name]
				if plan.Deletes && owed && last != gone {
					m.violate("%s: the delete of %s was lost; the output has n=%d", table.Name, row.id, last)
				}
			case matches && last != row.n:
				m.violate("%s: %s is at n=%d, but the output has n=%d", table.Name, row.id, row.n, last)
			case !matches && plan.Exits && sent && last != gone:
				m.violate("%s: %s left the filter, but the output has n=%d", table.Name, row.id, last)
			}
		}
	}
	m.checkResends()
}
