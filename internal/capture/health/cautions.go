package health

import (
	"fmt"
	"slices"
	"sync"
)

// Sight is what the latest probe saw of a table.
type Sight int

// The sights.
const (
	// SeesRows also stands before the first probe.
	SeesRows Sight = iota
	// SeesNothing is an empty table, or a denied one that looks the same.
	SeesNothing
	SeesOnlyHidden
)

// AllHidden explains SeesOnlyHidden.
const AllHidden = "it has rows, but ACLs hide them all from the user; grant it a role that can read them"

// cautions are what a table's output may lack although the table moves.
type cautions struct {
	mu    sync.Mutex
	sight Sight
	texts []string
}

// Caution is WarnOnce for a gap in what is sent. The table's status keeps showing it, so it must quote no row or query.
func (m *Monitor) Caution(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	m.WarnOnce("%s", text)
	m.cautions.mu.Lock()
	defer m.cautions.mu.Unlock()
	if !slices.Contains(m.cautions.texts, text) {
		m.cautions.texts = append(m.cautions.texts, text)
	}
}

// Saw notes the result of a probe.
func (m *Monitor) Saw(sight Sight) {
	if sight == SeesOnlyHidden {
		m.WarnOnce(AllHidden)
	}
	m.cautions.mu.Lock()
	defer m.cautions.mu.Unlock()
	m.cautions.sight = sight
}

// Cautions returns every Caution so far, and the latest Sight.
func (m *Monitor) Cautions() ([]string, Sight) {
	m.cautions.mu.Lock()
	defer m.cautions.mu.Unlock()
	return slices.Clone(m.cautions.texts), m.cautions.sight
}
