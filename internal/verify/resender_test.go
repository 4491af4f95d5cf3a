package verify

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/control"
)

// stalledTable stores requests, and gets no further with them.
type stalledTable struct {
	stored map[string]bool
	taken  bool
}

func (s stalledTable) Resend(context.Context, capture.Ask) ([]string, error) {
	id := fmt.Sprint(len(s.stored))
	s.stored[id] = true
	return []string{id}, nil
}

func (s stalledTable) Wait(context.Context, []string, func(control.Progress)) (control.Progress, error) {
	return control.Progress{Taken: s.taken}, control.ErrNotMoving
}

func (s stalledTable) Cancel(_ context.Context, id string) error {
	delete(s.stored, id)
	return nil
}

type noProgress struct{ Progress }

func (p noProgress) Start(string, func() int) Step { return p }
func (noProgress) Add(int)                         {}
func (noProgress) Finish()                         {}

func TestARepairIsWithdrawnOnlyIfNoReaderTookIt(t *testing.T) {
	for taken, want := range map[bool]struct {
		err  error
		left int
	}{false: {errNotTaken, 0}, true: {control.ErrNotMoving, 3}} {
		table := stalledTable{stored: map[string]bool{}, taken: taken}
		r := resender{table: table, progress: noProgress{}, sent: &RepairReport{}}
		require.ErrorIs(t, r.resend(t.Context(), make([]capture.Ask, 3)), want.err)
		assert.Len(t, table.stored, want.left)
		assert.Len(t, r.sent.Resends, want.left)
	}
}
