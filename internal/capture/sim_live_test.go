package capture_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/fake"
)

// checkLiveness is "healthy tables keep moving": while the failure goes on and no page of a backfill arrives, a new row
// of each healthy table reaches the output.
func (s *sim) checkLiveness() {
	s.holding.Store(true)
	defer s.holding.Store(false)
	// That is enough for a slow look-up and a backlog. Other faults can leave a stalled request or a parked table behind.
	bound := 45 * time.Second
	if s.plan.BadAnswers > 0 || s.plan.CacheFails || s.plan.Lag > 0 {
		bound = 200 * time.Second
	}
	bound += s.plan.Budget.delay(s.plan.Hidden && s.plan.CancelCountAbove > 0)
	// Until a table has its cut, a new row could yet fall to the backfill.
	s.awaitNone(bound, "has not started", s.model.notStarted)
	inserted := s.model.insertIntoHealthyTables()
	s.awaitNone(bound, "has not sent a new row", func() []string { return s.model.notWritten(inserted) })
	if s.plan.Failing != "" && (s.plan.Failing != audit || s.plan.Deletes) {
		s.liveInOutage++
	}
	if slices.ContainsFunc(s.process.Status(), func(status capture.Status) bool { return status.BackfillShare < 1 }) {
		s.liveInBackfill++
	}
}

// awaitNone waits until behind, which is called with the model locked, names no table.
func (s *sim) awaitNone(bound time.Duration, failing string, behind func() []string) {
	for deadline := time.Now().Add(bound); ; s.wait(time.Second) {
		s.restartIfEnded()
		s.model.mu.Lock()
		tables, late := behind(), time.Now().After(deadline)
		if len(tables) > 0 && late {
			s.model.violate("%v is healthy, but %s within %v", tables, failing, bound)
		}
		s.model.mu.Unlock()
		if len(tables) == 0 || late {
			return
		}
	}
}

func (p simPlan) healthyTables() []string {
	return slices.DeleteFunc(p.tables(), func(table string) bool { return table == p.Failing })
}

func (m *model) notStarted() []string {
	return slices.DeleteFunc(m.sim.plan.healthyTables(), func(table string) bool { return m.cuts[table] != 0 })
}

func (m *model) insertIntoHealthyTables() (inserted []rowKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, table := range m.sim.plan.healthyTables() {
		row := &modelRow{id: fmt.Sprint("f00d", len(m.rows)), class: table}
		m.add(m.sim.extra, row)
		if row.kind == "c" {
			row.kind = "a"
			m.sim.in.Update(table, row.id, fake.Row{"kind": row.kind})
		}
		inserted = append(inserted, rowKey{table, row.id})
	}
	return inserted
}

func (m *model) notWritten(keys []rowKey) (tables []string) {
	for _, key := range keys {
		if m.last[key] <= 0 {
			tables = append(tables, key.alias)
		}
	}
	return tables
}
