package cmdbapi

import (
	"cmp"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	firstCallItems = 100 // until the instance's speed is known
	// fewestCallItems keeps calls worth making where even an empty one is slow.
	fewestCallItems = 10
	// worthwhileRatio is how much longer than a call itself its items should take.
	worthwhileRatio = 10
)

// callSize is how many items the instance gets through in the time that a call should take.
type callSize struct {
	// aim lies within SettleTime, so that a call whose answer is lost has ended before it is sent again.
	aim time.Duration

	mu   sync.Mutex
	size int
	// quickest stands for the cost of a call itself, and perItem is the latest call's beyond that.
	quickest, perItem time.Duration
}

func newCallSize(client *servicenow.Client, policy apply.Policy) *callSize {
	const longest = 20 * time.Second // a third of the instance's quota
	settled := max(policy.SettleTime, apply.DefaultPolicy.SettleTime)
	return &callSize{aim: min(settled*9/10, longest, client.Timeout()/3), size: firstCallItems}
}

func (s *callSize) capacity() apply.Capacity {
	s.mu.Lock()
	defer s.mu.Unlock()
	capacity := apply.Capacity{Items: s.size, MaxItems: maxItems, Bytes: maxBytes, Regroups: true}
	if s.perItem > 0 {
		capacity.Worthwhile = int(min(worthwhileRatio*s.quickest/s.perItem, maxItems))
	}
	return capacity
}

// took learns from a call. A quick one never lowers the size, since a small call's time is mostly not its items'.
func (s *callSize) took(items int, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quickest = min(cmp.Or(s.quickest, took), took)
	if items >= fewestCallItems {
		s.perItem = (took - s.quickest) / time.Duration(items)
	}
	fits := int(min(time.Duration(items)*s.aim/max(took, time.Microsecond), maxItems))
	if took <= s.aim {
		fits = max(fits, s.size)
	}
	s.size = max(fewestCallItems, fits)
}

func (s *callSize) tookWithoutItems(took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quickest = took
}

func (s *callSize) tooMany(items int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size = max(fewestCallItems, min(s.size, items/2))
}
