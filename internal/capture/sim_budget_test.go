package capture_test

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// simBudget is the part of simExtras that slows polls. It too has a random stream of its own.
type simBudget struct {
	// PerHour is requests_per_hour, and Reserve what is left of its reserve when a process starts.
	PerHour, Reserve int
	MaxPoll          time.Duration
	// Priorities are those of the tables, in order.
	Priorities [3]servicenow.Rank
}

func budgetFor(seed uint64) (b simBudget) {
	random := rand.New(rand.NewPCG(seed, 16))
	if random.Float64() < 0.15 {
		// From two to eight requests a second.
		b.PerHour, b.Reserve = 8000<<random.IntN(3), random.IntN(30)
	}
	if random.Float64() < 0.1 {
		// The window is from 6 to 12 s, so polls can be further apart than that.
		b.MaxPoll = time.Duration(4+random.IntN(13)) * time.Second
	}
	if b != (simBudget{}) {
		for i := range b.Priorities {
			b.Priorities[i] = []servicenow.Rank{servicenow.RankHigh, servicenow.RankNormal, servicenow.RankLow}[random.IntN(3)]
		}
	}
	return b
}

// delay is what the budget may add to the time in which a healthy table has to move: a few polls, and a backlog. Hidden
// rows that cannot be counted are crossed by halving, which takes hundreds of requests.
func (b simBudget) delay(halves bool) time.Duration {
	backlog := 200 // requests
	if halves {
		backlog = 1000
	}
	if b.PerHour == 0 {
		return 2 * b.MaxPoll
	}
	return 2*b.MaxPoll + time.Duration(backlog)*time.Hour/time.Duration(b.PerHour)
}

// slowdown is how many times longer it may take for everything to settle. Snapshots get only a part of the budget.
func (b simBudget) slowdown() int {
	if b.PerHour == 0 {
		return 1
	}
	return 10
}

func (s *sim) configureBudget() {
	s.conf.MaxPollInterval = s.plan.Budget.MaxPoll
	for i := range s.conf.Tables {
		s.conf.Tables[i].Priority = s.plan.Budget.Priorities[i]
	}
}

// budgetMeter checks one process's requests against its budget.
type budgetMeter struct {
	next     http.RoundTripper
	sim      *sim
	began    time.Time
	requests atomic.Int64
}

func (m *budgetMeter) RoundTrip(req *http.Request) (*http.Response, error) {
	b := m.sim.plan.Budget
	allowed := float64(b.Reserve) + 0.9*float64(b.PerHour)*time.Since(m.began).Hours()
	if made := m.requests.Add(1); float64(made) > allowed+0.001 {
		m.sim.model.mu.Lock()
		m.sim.model.violate("%d requests were made where the budget allowed %.1f", made, allowed)
		m.sim.model.mu.Unlock()
	}
	return m.next.RoundTrip(req)
}

type unplugged struct{}

func (unplugged) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("unplugged")
}

// underBudget gives a process's client the plan's budget. A history is too short to use up the reserve, so another
// component does that first, with one large batch.
func (s *sim) underBudget(conf servicenow.Config) servicenow.Config {
	b := s.plan.Budget
	if b.PerHour == 0 {
		return conf
	}
	conf.RequestsPerHour, conf.Registry = b.PerHour, &servicenow.Registry{}
	writer := conf
	writer.Transport = unplugged{}
	_, _ = newClient(s.t, writer).SendBatch(s.t.Context(), make([]servicenow.Request, b.PerHour/10-b.Reserve-1))
	conf.Transport = &budgetMeter{next: conf.Transport, sim: s, began: time.Now()}
	return conf
}
