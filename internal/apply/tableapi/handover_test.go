package tableapi_test

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply/applytest"
)

func TestHandoverSimulation(t *testing.T) {
	applytest.EachSeed(t, 150, func(t *testing.T, dice applytest.Dice) {
		s := newHandoverSimulation(t, dice)
		s.RunWithHandovers()
		s.check()
	})
}

func TestHandoverSimulationCatchesAnOldOwnerThatWritesOn(t *testing.T) {
	var caught []string
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			s := newHandoverSimulation(t, applytest.NewDice(seed))
			s.Caught = &caught
			var running sync.WaitGroup
			running.Go(func() {
				s.RunWithOldOwnersWritingOn()
				s.check()
			})
			running.Wait()
		})
	}
	require.Contains(t, strings.Join(caught, "\n"), "the order of key-")
}

// newHandoverSimulation has no equal notes, since only the process that wrote them can tell them apart.
func newHandoverSimulation(t *testing.T, dice applytest.Dice) *simulation {
	s := newSimulation(t, dice)
	for _, st := range s.steps {
		if st.note != "" {
			st.Message.Body = bytes.Replace(st.Message.Body, []byte(st.note), fmt.Append(nil, "note of ", st.seq), 1)
		}
	}
	return s
}
