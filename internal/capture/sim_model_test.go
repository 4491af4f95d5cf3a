package capture_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const subItems = "u_subitem"

// model makes the history, and judges what the reader makes of it. Every write gives its row the next number n, so the
// order of versions is known without trusting any stamp.
type model struct {
	sim *sim

	mu              sync.Mutex
	rows            []*modelRow
	byID            map[string]*modelRow
	writes, deletes int
	messages        int
	lastChange      time.Time
	// last is what the output holds for each alias and id: a version's n, or gone.
	last      map[[2]string]int
	handedOut map[[3]string]bool
	// cuts is where each table's first checkpoint put the tail.
	cuts       map[string]servicenow.Stamp
	violations []string
}

const gone = -1

type modelRow struct {
	id, class, kind  string
	n                int
	hidden, restored bool
	deleted          bool
	deletedAt        time.Time
}

func newModel(s *sim) *model {
	return &model{sim: s, byID: map[string]*modelRow{}, last: map[[2]string]int{}, handedOut: map[[3]string]bool{}, cuts: map[string]servicenow.Stamp{}}
}

func (m *model) violate(format string, args ...any) {
	m.sim.trace("VIOLATION "+format, args...)
	m.violations = append(m.violations, fmt.Sprintf(format, args...))
}

// prehistory leaves rows for the backfill, some of them unstamped, with a run of hidden ones in the middle.
func (m *model) prehistory() {
	random := m.sim.random
	for range random.IntN(25) {
		options := []fake.ChangeOption{fake.At(m.sim.in.Now().Add(-time.Duration(random.IntN(40)) * time.Second))}
		if random.IntN(10) == 0 {
			options = append(options, fake.Unstamped())
		}
		m.insert(random, "", m.sim.plan.Hidden && random.IntN(5) == 0, options...)
	}
	if m.sim.plan.Hidden {
		for range random.IntN(4 * m.sim.plan.PageSize) {
			m.insert(random, "77", true, fake.At(m.sim.in.Now().Add(-time.Hour)))
		}
	}
	// A lagging replica has all of this too.
	m.sim.wait(m.sim.plan.Lag)
	m.insert(random, "", false)
}

func (m *model) insert(random *rand.Rand, prefix string, hidden bool, options ...fake.ChangeOption) *modelRow {
	row := &modelRow{id: fmt.Sprintf("%s%06x%d", prefix, random.IntN(1<<24), len(m.rows)), class: items, hidden: hidden}
	if m.sim.plan.OddIDs && random.IntN(3) == 0 {
		row.id = []string{"Z_", "_a", "glide.", "A-", "x,y ", "Ä"}[random.IntN(6)] + row.id
	}
	if len(m.rows) == 0 || random.IntN(3) == 0 {
		row.class = subItems
	}
	m.rows, m.byID[row.id] = append(m.rows, row), row
	values := m.nextValues(random, row)
	values["sys_id"] = row.id
	m.sim.in.Insert(row.class, values, options...)
	return row
}

func (m *model) nextValues(random *rand.Rand, row *modelRow) fake.Row {
	m.writes++
	m.lastChange = m.sim.in.Now()
	row.n, row.kind = m.writes, []string{"a", "b", "c"}[random.IntN(3)]
	m.sim.trace("write %s n=%d kind=%s hidden=%t", row.id, row.n, row.kind, row.hidden)
	return fake.Row{"n": strconv.Itoa(row.n), "kind": row.kind, "secret": map[bool]string{true: "yes"}[row.hidden]}
}

func (m *model) lateness(random *rand.Rand) time.Duration {
	if m.sim.plan.Late == 0 || random.IntN(3) > 0 {
		return 0
	}
	late := time.Duration(random.Int64N(int64(m.sim.plan.Late)))
	m.sim.trace("the next change commits after %v", late)
	return late
}

func (m *model) pick(random *rand.Rand, wanted func(*modelRow) bool) *modelRow {
	// Mostly among a few, so that changes to one row pile up.
	rows := slices.DeleteFunc(slices.Clone(m.rows), func(row *modelRow) bool { return !wanted(row) })
	switch {
	case len(rows) == 0:
		return nil
	case random.IntN(2) == 0:
		return rows[random.IntN(min(3, len(rows)))]
	}
	return rows[random.IntN(len(rows))]
}

func (m *model) update(random *rand.Rand, row *modelRow) {
	if row != nil && !m.sim.plan.ByCreation {
		row.hidden = row.hidden && random.IntN(8) > 0
		m.sim.in.Update(row.class, row.id, m.nextValues(random, row), fake.Late(m.lateness(random)))
	}
}

func (m *model) delete(random *rand.Rand, row *modelRow) {
	// The first row stays, so that neither table is ever empty.
	if row != nil && row != m.rows[0] {
		m.deletes++
		row.deleted, row.deletedAt, m.lastChange = true, m.sim.in.Now(), m.sim.in.Now()
		late := m.lateness(random)
		m.sim.trace("delete %s", row.id)
		m.sim.in.Delete(row.class, row.id, fake.Late(late))
	}
}

func (m *model) change() {
	m.mu.Lock()
	defer m.mu.Unlock()
	random, plan := m.sim.random, m.sim.plan
	live := func(row *modelRow) bool { return !row.deleted }
	switch random.IntN(12) {
	case 0, 1:
		m.insert(random, "", false, fake.Late(m.lateness(random)))
	case 2: // a burst in one second, with a run of hidden rows
		for range random.IntN(3 * plan.PageSize) {
			m.insert(random, "", false)
			if plan.Hidden {
				m.insert(random, "55", true)
			}
		}
	case 3: // a bulk update
		for range random.IntN(12) {
			m.update(random, m.pick(random, live))
		}
	case 4: // several updates of one row in one second
		row := m.pick(random, live)
		for range 2 + random.IntN(2) {
			m.update(random, row)
		}
	case 5, 6:
		m.update(random, m.pick(random, live))
	case 7, 8:
		m.delete(random, m.pick(random, live))
	case 9: // updated, deleted and perhaps restored in one second
		row := m.pick(random, live)
		m.update(random, row)
		m.delete(random, row)
		if row.deleted && random.IntN(2) == 0 {
			m.restore(random, row)
		}
	default:
		if row := m.pick(random, func(row *modelRow) bool { return row.deleted }); row != nil {
			m.restore(random, row)
		}
	}
}

// restore keeps the old stamp only where the reader can know: with deletes on, and within the window of the delete.
func (m *model) restore(random *rand.Rand, row *modelRow) {
	plan := m.sim.plan
	noticed := plan.Deletes && m.sim.in.Now().Sub(row.deletedAt)+plan.Lag < plan.Window
	var options []fake.ChangeOption
	switch {
	case noticed && (plan.ByCreation || random.IntN(2) == 0):
		options = append(options, fake.Unstamped())
	case plan.ByCreation:
		return
	}
	row.deleted, row.restored, m.lastChange = false, true, m.sim.in.Now()
	m.sim.trace("restore %s, with its old stamp: %t", row.id, len(options) > 0)
	m.sim.in.Restore(row.class, row.id, options...)
}

func (m *model) moveHidden(random *rand.Rand, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, row := range m.rows {
		if n > 0 && row.hidden && !row.deleted && !m.sim.plan.ByCreation && random.IntN(2) == 0 {
			m.sim.in.Update(row.class, row.id, m.nextValues(random, row))
			n--
		}
	}
}

// checkFinalState is "no loss", and "after a crash the last message for a key is its latest state".
func (m *model) checkFinalState() {
	plan := m.sim.plan
	if !m.sim.process.ended() || m.sim.process.err != nil {
		m.violate("the reader failed: %v", m.sim.process.err)
	}
	for _, table := range m.sim.conf.Tables {
		for _, row := range m.rows {
			last, sent := m.last[[2]string{table.Name, row.id}]
			switch matches := !plan.Filter || row.kind != "c"; {
			case table.Name == subItems && row.class != subItems, row.hidden:
				if sent && last != gone {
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
}

// modelRun judges one life of the reader.
type modelRun struct {
	*model
	highest map[[2]string]int
	deleted map[[2]string]bool
	unacked []*emit.Batch
}

func (m *model) newRun() *modelRun {
	return &modelRun{model: m, highest: map[[2]string]int{}, deleted: map[[2]string]bool{}}
}

func numberOf(event emit.Event) int {
	if event.Operation == emit.OpDelete {
		return gone
	}
	n, _ := strconv.Atoi(delivered{Event: event}.field("n"))
	return n
}

// handedOut is "no duplicates in an undisturbed run, nor across a clean restart".
func (r *modelRun) handedOut(batch *emit.Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unacked = append(r.unacked, batch)
	plan := r.sim.plan
	undisturbed := !plan.Crashes && !plan.CacheFails && plan.Lag == 0 && plan.Remembered == 0 && (plan.BadAnswers == 0 || !plan.Restarts)
	for _, event := range batch.Events {
		r.messages++
		version := strconv.Itoa(numberOf(event))
		if event.Operation == emit.OpDelete {
			version = fmt.Sprint("delete at ", event.Stamp, event.ModCount)
		}
		message := [3]string{batch.Table.Alias, event.ID, version}
		if r.model.handedOut[message] && undisturbed && !r.byID[event.ID].restored {
			r.violate("duplicate: %v", message)
		}
		r.model.handedOut[message] = true
	}
}

// written is "order by key".
func (r *modelRun) written(alias string, event emit.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key, n, plan := [2]string{alias, event.ID}, numberOf(event), r.sim.plan
	r.sim.trace("output %s %s %s n=%d", alias, event.Operation, event.ID, n)
	r.last[key] = n
	switch {
	case plan.Lag > 0 && plan.Remembered > 0: // What was forgotten cannot be told from news.
	case n == gone:
		r.deleted[key] = r.deleted[key] || event.ModCount < 0
	case n < r.highest[key]:
		r.violate("%v: n=%d came after n=%d", key, n, r.highest[key])
	case r.deleted[key] && !r.byID[event.ID].restored:
		r.violate("%v: n=%d came after its delete", key, n)
	default:
		r.highest[key] = n
	}
}

func (r *modelRun) acknowledged(batch *emit.Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unacked = slices.DeleteFunc(r.unacked, func(other *emit.Batch) bool { return other == batch })
}

// checkpointed is "the checkpoint follows acknowledgements". Crashes test the same from the other side.
func (r *modelRun) checkpointed(key string, value []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.unacked) == 0 && len(r.cuts) == r.sim.plan.Tables && !r.sim.tracing {
		return
	}
	c, err := checkpoint.Decode(value)
	if err != nil {
		r.violate("unreadable checkpoint: %v", err)
		return
	}
	if _, known := r.cuts[c.Scope.Table]; !known {
		r.cuts[c.Scope.Table] = c.Rows.Settled
	}
	r.sim.trace("checkpoint %s backfill %v rows %v deletes %v", c.Scope.Table, c.Backfill, c.Rows, c.Deletes)
	for _, batch := range r.unacked {
		if !strings.Contains(key, "."+batch.Table.Alias+".") {
			continue
		}
		for _, event := range batch.Events {
			var passed bool
			switch {
			case event.Operation == emit.OpRead:
				passed = c.Backfill == nil || (c.Backfill.Planned && len(c.Backfill.Ranges) == 0)
			case event.Operation == emit.OpDelete && event.ModCount < 0:
				passed = c.Deletes.Settled > event.Stamp
			case event.Operation != emit.OpInsert:
				passed = c.Rows.Settled > event.Stamp
			}
			if passed {
				r.violate("the checkpoint has passed %s %s, which is not acknowledged", event.Operation, event.ID)
			}
		}
	}
}
