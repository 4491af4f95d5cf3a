package eventapi

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
)

// accountingTime is how long an event waits for the others of its short call, which may have gone to another owner.
const accountingTime = 10 * time.Second

var errNotStored = errors.New("the instance counted 0 events inserted, and gave no reason; see its system log")

// shortCall is the failure of a call that stored some of its events, which all share it. Once as many of them have been stored
// again it is accounted for: it passed over the rest while it took others from the same user.
type shortCall struct {
	*apply.Unserviced
	at           time.Time
	toStoreAgain atomic.Int64
}

func newShortCall(stored int) *shortCall {
	s := &shortCall{Unserviced: &apply.Unserviced{MayHaveRun: true, Alone: true, Ended: true}, at: time.Now()}
	s.toStoreAgain.Store(int64(stored))
	return s
}

func (s *shortCall) Unwrap() error { return s.Unserviced }

// shortCalls are those that one event has been in.
type shortCalls []*shortCall

func (calls shortCalls) noteStored() {
	for _, s := range calls {
		s.toStoreAgain.Add(-1)
	}
}

// explainUncounted judges an event that was not counted in a call of its own, as a user who may not insert any might not be.
func (calls shortCalls) explainUncounted() error {
	switch {
	case slices.ContainsFunc(calls, func(s *shortCall) bool { return s.toStoreAgain.Load() <= 0 }):
		return apply.Reject(apply.ClassRefused, "%w", errNotStored)
	case len(calls) > 0 && time.Since(calls[len(calls)-1].at) < accountingTime:
		return fmt.Errorf("%w: %w", apply.ErrNotSent, errNotStored) // Several denials in a row would pass for an outage.
	}
	return apply.Denial(errNotStored)
}
