package capture_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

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
	m.extraPrehistory()
	// A lagging replica has all of this too.
	m.sim.wait(m.sim.plan.Lag)
	m.insert(random, "", false)
	// The first row stays, so that neither items nor subItems is ever empty.
	m.rows[0].lasting = true
	for _, row := range m.rows {
		// Some of these stamps are backdated or empty.
		stamp, err := servicenow.ParseStamp(m.sim.in.Get(row.class, row.id)[m.sim.cursorField()])
		row.stamp, row.stamped = stamp, err == nil
	}
}

func (m *model) extraPrehistory() {
	random, plan := m.sim.extra, m.sim.plan
	longAgo := fake.At(m.sim.in.Now().Add(-2 * time.Hour))
	// Every table gets rows that sort first and stay readable: one to probe, or as many as it takes to see a cap.
	lasting := 0
	switch {
	case plan.MaxLimit > 0:
		lasting = 2*plan.MaxLimit + 2
	case plan.Unrelated || plan.checksLiveness():
		lasting = 1
	}
	prefix := map[bool]string{false: "00000000", true: "!"}[plan.OddIDs]
	for range lasting {
		m.add(random, &modelRow{id: fmt.Sprint(prefix, len(m.rows)), class: subItems, lasting: true}, longAgo)
		if plan.Unrelated {
			m.add(random, &modelRow{id: fmt.Sprint(prefix, len(m.rows)), class: others, lasting: true}, longAgo)
		}
	}
	for range plan.OldRows {
		m.insert(random, "", plan.Hidden && random.IntN(8) == 0, longAgo)
	}
}

func (m *model) insert(random *rand.Rand, prefix string, hidden bool, options ...fake.ChangeOption) *modelRow {
	row := &modelRow{id: fmt.Sprintf("%s%06x%d", prefix, random.IntN(1<<24), len(m.rows)), class: items, hidden: hidden}
	if m.sim.plan.OddIDs && random.IntN(3) == 0 {
		row.id = []string{"Z_", "_a", "glide.", "A-", "x,y ", "Ä"}[random.IntN(6)] + row.id
	}
	if len(m.rows) == 0 || random.IntN(3) == 0 {
		row.class = subItems
	}
	if m.sim.plan.Unrelated && len(m.rows) > 0 && m.sim.extra.IntN(4) == 0 {
		row.class = others
	}
	return m.add(random, row, options...)
}

func (m *model) add(random *rand.Rand, row *modelRow, options ...fake.ChangeOption) *modelRow {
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
	row.stamp, row.stamped = servicenow.StampOf(m.lastChange), true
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

func isLive(row *modelRow) bool { return !row.deleted }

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
	if row != nil && !row.lasting {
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
			m.update(random, m.pick(random, isLive))
		}
	case 4: // several updates of one row in one second
		row := m.pick(random, isLive)
		for range 2 + random.IntN(2) {
			m.update(random, row)
		}
	case 5, 6:
		m.update(random, m.pick(random, isLive))
	case 7, 8:
		m.delete(random, m.pick(random, isLive))
	case 9: // updated, deleted and perhaps restored in one second
		row := m.pick(random, isLive)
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
