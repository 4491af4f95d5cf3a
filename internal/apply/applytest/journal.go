package applytest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
)

const maxWarnings = 20

// Journal is a writer's apply.Logger and apply.Observer, and keeps what they are told.
type Journal struct {
	mu             sync.Mutex
	warnings       []string
	settlements    []apply.Settlement
	inFlight, held int
}

// Warnings returns the first few.
func (j *Journal) Warnings() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.warnings)
}

// Warned says how often the Warnings hold the text.
func (j *Journal) Warned(text string) (times int) {
	return strings.Count(strings.Join(j.Warnings(), "\n"), text)
}

// Settlements says how many lost answers were settled in that way.
func (j *Journal) Settlements(how apply.Settlement) (times int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, settled := range j.settlements {
		if settled == how {
			times++
		}
	}
	return times
}

// Gauges returns the latest Load.
func (j *Journal) Gauges() (inFlight, held int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.inFlight, j.held
}

func (j *Journal) Infof(string, ...any) {}

func (j *Journal) Warnf(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.warnings) < maxWarnings {
		j.warnings = append(j.warnings, fmt.Sprintf(format, args...))
	}
}

func (j *Journal) Finished(apply.Result, time.Duration) {}

func (j *Journal) Settled(_ string, how apply.Settlement) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.settlements = append(j.settlements, how)
}

func (j *Journal) Load(inFlight, held int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.inFlight, j.held = inFlight, held
}
