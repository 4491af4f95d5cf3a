package live

import (
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/status"
)

// slowOutput is how long a batch may go unacknowledged before that is a problem.
const slowOutput = 30 * time.Second

func problemsOf(state capture.Status) []status.Problem {
	problems := []status.Problem{}
	add := func(part, message string, since time.Time) {
		problems = append(problems, status.Problem{Part: part, Message: message, Since: since})
	}
	switch {
	case state.Problem != nil && state.OnlySnapshot:
		add(status.PartSnapshot, publicText(state.Problem, state), state.ProblemSince)
	case state.Problem != nil:
		add(status.PartChanges, publicText(state.Problem, state), state.ProblemSince)
	case state.Sight == health.SeesOnlyHidden && state.Phase.IsReading():
		add(status.PartChanges, health.AllHidden, time.Time{})
	}
	if state.DeletesProblem != nil {
		add(status.PartDeletes, publicText(state.DeletesProblem, state), state.DeletesProblemSince)
	}
	if state.CacheProblem != nil {
		add(status.PartCheckpoint, publicText(state.CacheProblem, state), time.Time{})
	}
	switch overdue := state.Waiting.Overdue(); {
	case state.OldestUnacked >= slowOutput:
		unacknowledged := health.Wait{On: health.OnOutput, Since: time.Now().Add(-state.OldestUnacked)}
		add(status.PartOutput, unacknowledged.Overdue(), unacknowledged.Since)
	case overdue != "" && state.Waiting.On == health.OnOutput:
		add(status.PartOutput, overdue, state.Waiting.Since)
	case overdue != "" && state.Problem == nil:
		add(status.PartChanges, overdue, state.Waiting.Since)
	}
	return problems
}
