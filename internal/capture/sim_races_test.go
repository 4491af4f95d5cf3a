package capture_test

import (
	"bytes"

	"github.com/snconnect/snconnect/internal/fake"
)

// onTheirWay marks the rows in a page's body until arrived is called.
func (m *model) onTheirWay(body []byte) (arrived func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var rows []*modelRow
	for _, row := range m.rows {
		if bytes.Contains(body, []byte(`"`+row.id+`"`)) {
			row.onItsWay++
			rows = append(rows, row)
		}
	}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, row := range rows {
			row.onItsWay--
		}
	}
}

// changeRowOnItsWay makes a slow page out of date, so that the tail can overtake it.
func (m *model) changeRowOnItsWay() {
	m.mu.Lock()
	defer m.mu.Unlock()
	random := m.sim.extra
	row := m.pick(random, func(row *modelRow) bool { return isLive(row) && row.onItsWay > 0 })
	if row == nil {
		return
	}
	m.racedPages++
	if random.IntN(2) == 0 {
		m.update(random, row)
	} else {
		m.delete(random, row)
	}
}

func (m *model) firstOfTwoWrites() *modelRow {
	m.mu.Lock()
	defer m.mu.Unlock()
	row := m.pick(m.sim.extra, func(row *modelRow) bool { return isLive(row) && !row.hidden })
	if row != nil {
		m.sim.in.Update(row.class, row.id, m.nextValues(m.sim.extra, row))
	}
	return row
}

func (m *model) secondOfTwoWrites(row *modelRow) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if row != nil {
		m.racingWrites++
		m.sim.trace("the next change keeps its row's stamp and mod count")
		m.sim.in.Update(row.class, row.id, m.nextValues(m.sim.extra, row), fake.Racing())
	}
}
