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
	awaited := s.model.insertIntoHealthyTables()
	for deadline := time.Now().Add(bound); len(awaited) > 0 && time.Now().Before(deadline); {
		s.wait(time.Second)
		s.restartIfEnded()
		awaited = s.model.notWritten(awaited)
	}
	if len(awaited) > 0 {
		s.model.mu.Lock()
		defer s.model.mu.Unlock()
		s.model.violate("%v did not arrive within %v, though its table is healthy", awaited, bound)
	}
	if s.plan.Failing != "" && (s.plan.Failing != audit || s.plan.Deletes) {
		s.liveInOutage++
	}
	if slices.ContainsFunc(s.process.Status(), func(status capture.Status) bool { return status.BackfillShare < 1 }) {
		s.liveInBackfill++
	}
}

func (m *model) insertIntoHealthyTables() (awaited []rowKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, table := range m.sim.plan.tables() {
		if table == m.sim.plan.Failing {
			continue
		}
		row := &modelRow{id: fmt.Sprint("f00d", len(m.rows)), class: table}
		m.add(m.sim.extra, row)
		if row.kind == "c" {
			row.kind = "a"
			m.sim.in.Update(table, row.id, fake.Row{"kind": row.kind})
		}
		awaited = append(awaited, rowKey{table, row.id})
	}
	return awaited
}

func (m *model) notWritten(keys []rowKey) []rowKey {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(keys, func(key rowKey) bool { return m.last[key] > 0 })
}
