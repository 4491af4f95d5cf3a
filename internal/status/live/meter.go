package live

import (
	"slices"
	"time"
)

// meter works out how fast a count has been growing of late.
type meter struct {
	readings []reading // the oldest first
}

type reading struct {
	at    time.Time
	count int64
}

// note keeps about ten readings, spread over the window. A count that went back starts afresh.
func (m *meter) note(count int64, window time.Duration) {
	now := time.Now()
	if n := len(m.readings); n > 0 && count < m.readings[n-1].count {
		m.readings = nil
	}
	if n := len(m.readings); n == 0 || now.Sub(m.readings[n-1].at) >= window/10 {
		m.readings = append(m.readings, reading{now, count})
	}
	for len(m.readings) > 1 && now.Sub(m.readings[1].at) >= window {
		m.readings = slices.Delete(m.readings, 0, 1)
	}
}

// perSecond notes the count, and returns its growth over the window.
func (m *meter) perSecond(count int64, window time.Duration) float64 {
	m.note(count, window)
	oldest := m.readings[0]
	return float64(count-oldest.count) / max(time.Since(oldest.at), sampleInterval).Seconds()
}
