package capture_test

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// The simulation drives the real reader through a random history on virtual time and checks it against a model.
//
//	SIM_SEEDS=100000 runs that many seeds, from SIM_FIRST on.
//	SIM_SEED=17 replays one and prints its trace.
//
// Replays are exact because goroutines never draw from a shared random stream: each wait is a hash of the seed, the
// virtual time and what is being waited for, so the scheduler decides nothing.
func TestSimulation(t *testing.T) {
	first, count := envNumber(t, "SIM_FIRST", 1), envNumber(t, "SIM_SEEDS", 500)
	if os.Getenv("SIM_SEED") != "" {
		first, count = envNumber(t, "SIM_SEED", 0), 1
	}
	var total simTotals
	failed := 0
	for seed := first; seed < first+count; seed++ {
		s := simulate(t, seed, count == 1)
		if count == 1 {
			t.Logf("%+v\n%s", s.plan, s.log.text())
		}
		if len(s.model.violations) > 0 {
			t.Errorf("SIM_SEED=%d: %s", seed, s.model.violations[0])
			failed++
			require.Less(t, failed, 10, "too many seeds failed to go on")
		}
		total.add(s)
	}
	t.Logf("%d seeds from %d, %d failed: %+v", count, first, failed, total)
}

// These seeds each found a bug that the first few hundred do not reach.
func TestSimulationSeedsThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{5329, 9793, 24358, 40980} {
		require.Empty(t, simulate(t, seed, false).model.violations, "seed %d", seed)
	}
}

func TestSimulationReplaysExactly(t *testing.T) {
	// Lines start with their time. Sorting them settles only the order of two tables that do the same at one instant.
	trace := func(seed uint64) []string { return slices.Sorted(slices.Values(simulate(t, seed, true).log.lines)) }
	for seed := range envNumber(t, "SIM_REPLAYS", 40) {
		require.Equal(t, trace(seed), trace(seed), "seed %d", seed)
	}
}

func envNumber(t *testing.T, name string, otherwise uint64) uint64 {
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(os.Getenv(name), 10, 64)
	require.NoError(t, err, name)
	return n
}

type simTotals struct{ Changes, Requests, BadAnswers, Messages, Crashes, CleanRestarts int }

func (total *simTotals) add(s *sim) {
	stats := s.in.Stats()
	total.Changes += s.model.writes
	total.Requests += stats.Requests
	total.BadAnswers += stats.Faults
	total.Messages += s.model.messages
	total.Crashes += s.crashes
	total.CleanRestarts += s.restarts
}

// simPlan is what one seed turns on.
type simPlan struct {
	Window, Poll, Lag, Late, History                   time.Duration
	PageSize, Parallelism, Remembered, Tables          int
	Filter, Exits, Deletes, OddIDs, Hidden, ByCreation bool
	Crashes, Restarts, SlowOutput, CacheFails          bool
	BadAnswers                                         float64
}

func planFor(random *rand.Rand) simPlan {
	chance := func(p float64) bool { return random.Float64() < p }
	p := simPlan{
		Window: time.Duration(6+random.IntN(7)) * time.Second, Poll: time.Duration(1+random.IntN(3)) * time.Second,
		History:  time.Duration(8+random.IntN(14)) * time.Second,
		PageSize: 2 + random.IntN(9), Parallelism: 1 + random.IntN(3), Tables: 1,
		Filter: chance(0.4), Deletes: chance(0.7), OddIDs: chance(0.3), Hidden: chance(0.6), ByCreation: chance(0.05),
		Crashes: chance(0.5), Restarts: chance(0.3), SlowOutput: chance(0.7), CacheFails: chance(0.3),
	}
	p.Exits = p.Filter && chance(0.6)
	// Together they stay inside the window, which is what the guarantee asks.
	if chance(0.5) {
		p.Lag = time.Duration(random.Int64N(int64(p.Window / 2)))
	}
	if chance(0.7) {
		p.Late = p.Window - p.Lag
	}
	if chance(0.4) {
		p.BadAnswers = 0.15 * random.Float64()
	}
	if chance(0.1) {
		p.Remembered = 1 + random.IntN(6)
	}
	if chance(0.15) {
		p.Tables = 2
	}
	return p
}

type sim struct {
	*rig
	seed    uint64
	plan    simPlan
	random  *rand.Rand // only for the test's own goroutine
	model   *model
	tracing bool
	calm    atomic.Bool

	process           *process
	crashes, restarts int
}

func simulate(t *testing.T, seed uint64, tracing bool) *sim {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &sim{seed: seed, random: random, plan: planFor(random), tracing: tracing}
	options := fake.Options{Seed: seed, CountersOnly: true, History: s.plan.Lag, Collation: fake.Collation(random.IntN(4))}
	options.ClockOffset = time.Duration(random.Int64N(int64(20*time.Minute))) - 10*time.Minute
	options.OmitUncountedTotal = random.IntN(2) == 0
	withRig(t, options, func(r *rig) {
		s.rig = r
		s.configure()
		s.model = newModel(s)
		s.model.prehistory()
		s.process = s.startProcess()
		for end := time.Now().Add(s.plan.History); time.Now().Before(end); {
			s.wait(time.Duration(random.Int64N(int64(1500 * time.Millisecond))))
			s.model.change()
			s.disturb()
		}
		// Long enough for a fault's timeout to pass and for everything to settle.
		s.calm.Store(true)
		for quiet := 0; quiet < 200 && !s.settled(); quiet++ {
			s.wait(2 * time.Second)
			s.restartIfEnded()
		}
		s.process.stopCleanly()
		s.model.checkFinalState()
	})
	return s
}

func (s *sim) configure() {
	p := s.plan
	s.auth = servicenow.Auth{Type: servicenow.AuthAPIKey, Secrets: servicenow.Secrets{APIKey: fake.APIKey}}
	s.conf.LateCommitWindow, s.conf.BackfillParallelism, s.conf.MaxRemembered = p.Window, p.Parallelism, p.Remembered
	table := s.table()
	table.PageSize, table.PollInterval, table.DeleteOnFilterExit = p.PageSize, p.Poll, p.Exits
	table.Fields = []string{"n"}
	if p.Filter {
		s.filter("kind=a^NQkind=b")
	}
	if p.Deletes {
		table.Deletes = capture.DeletesTombstone
	}
	if p.ByCreation {
		table.CursorField = "sys_created_on"
	}
	s.in.Define(fake.Table{Name: subItems, Parent: items})
	if p.Tables == 2 {
		second := *table
		second.Name, second.PollInterval = subItems, p.Poll+time.Second
		s.conf.Tables = append(s.conf.Tables, second)
	}
	s.in.SetFaults(s.fault)
}

// dice is a random stream that depends only on the seed, the instant and what it is for.
func (s *sim) dice(purpose string) *rand.Rand {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(purpose))
	return rand.New(rand.NewPCG(s.seed^hash.Sum64(), uint64(time.Now().UnixNano())))
}

func (s *sim) trace(format string, args ...any) {
	if s.tracing {
		s.log.add(s.in.Now().Format("(04:05.000)"), format, args)
	}
}

var simFaults = []fake.FaultKind{
	fake.NullBody, fake.EmptyObject, fake.BareList, fake.EmptyBody, fake.CutJSON, fake.CancelledInResult, fake.CancelledOnly,
	fake.ResetMidBody, fake.RowWithoutID, fake.Cancelled500, fake.Hibernating, fake.BadGateway, fake.Redirect, fake.Accepted,
	fake.RateLimited, fake.ServerError, fake.Reset, fake.StalledBody,
}

func (s *sim) fault(req fake.Request) (fault fake.Fault) {
	dice := s.dice(req.Table + req.Query)
	if s.plan.Lag > 0 && dice.IntN(2) == 0 {
		fault.Lag = time.Duration(dice.Int64N(int64(s.plan.Lag)))
	}
	if !s.calm.Load() && dice.Float64() < s.plan.BadAnswers {
		fault.Kind = simFaults[dice.IntN(len(simFaults))]
	}
	// Hidden rows leave just when it hurts: while a reader is stepping over them.
	if !s.calm.Load() && req.Offset > 0 && req.Table != "sys_audit_delete" && dice.IntN(2) == 0 {
		s.model.moveHidden(dice, 1+dice.IntN(s.plan.PageSize))
	}
	s.trace("GET %s %s offset %d limit %d fields %d: %s lag %v", req.Table, req.Query, req.Offset, req.Limit, len(req.Fields), fault.Kind, fault.Lag)
	return fault
}

func (s *sim) disturb() {
	s.restartIfEnded()
	switch roll := s.random.IntN(8); {
	case roll == 0 && s.plan.Crashes:
		s.crashes++
		s.process.crash()
	case roll == 1 && s.plan.Restarts:
		s.restarts++
		s.process.stopCleanly()
	default:
		return
	}
	// The world goes on while nothing reads, now and then for longer than the window.
	for range s.random.IntN(4) {
		s.wait(time.Duration(s.random.Int64N(int64(s.plan.Window / 2))))
		s.model.change()
	}
	s.process = s.startProcess()
}

// restartIfEnded is the supervisor. A reader may give up only when faults have made its cache or its table look broken.
func (s *sim) restartIfEnded() {
	if !s.process.ended() {
		return
	}
	if !s.plan.CacheFails && s.plan.BadAnswers == 0 && s.plan.Lag == 0 {
		s.model.violate("the reader gave up: %v", s.process.err)
	}
	s.process.crash()
	s.process = s.startProcess()
}

// settled reports whether the stored checkpoints say that nothing more can come.
func (s *sim) settled() bool {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	last := servicenow.StampOf(s.model.lastChange)
	if !s.process.ended() && len(s.cache.values) == len(s.conf.Tables) {
		for _, value := range s.cache.values {
			c, err := checkpoint.Decode(value)
			if err != nil || c.Backfill != nil || c.Rows.Settled <= last || (s.plan.Deletes && s.model.deletes > 0 && c.Deletes.Settled <= last) {
				return false
			}
		}
		return true
	}
	return false
}

// process is one life of a reader, with its connections to the instance, the cache and the output.
type process struct {
	*running
	sim        *sim
	run        *modelRun
	dead       atomic.Bool
	stopTaking chan struct{}
	output     sync.WaitGroup
}

func (s *sim) startProcess() *process {
	s.trace("start")
	p := &process{sim: s, run: s.model.newRun(), stopTaking: make(chan struct{})}
	conf := s.conf
	conf.Client, conf.Cache, conf.Log = newClient(s.t, s.auth, p), p, s.log
	// Until one login has worked, requests go one at a time, in an order that nothing here decides.
	calm := s.calm.Swap(true)
	_, err := conf.Client.List(s.t.Context(), servicenow.ListRequest{Table: items, Limit: 1})
	require.NoError(s.t, err)
	s.calm.Store(calm)

	p.running = launch(s.t, conf)
	p.output.Go(func() {
		for {
			select {
			case batch := <-p.Batches():
				p.run.handedOut(batch)
				p.output.Go(func() { p.write(batch) })
			case <-p.stopTaking:
				return
			}
		}
	})
	return p
}

func (p *process) pause(ctx context.Context, purpose string, longest time.Duration) error {
	return wait.Sleep(ctx, time.Duration(1+p.sim.dice(purpose).Int64N(int64(longest))))
}

// write is an output that takes its time, writes a batch in any order, and fails parts of it, which are then repeated.
func (p *process) write(batch *emit.Batch) {
	purpose, longest := batch.Table.Alias+batch.Events[0].ID, time.Millisecond
	if p.sim.plan.SlowOutput && !p.sim.calm.Load() {
		longest = 3 * time.Second
	}
	for pending := batch.Events; len(pending) > 0; {
		if _ = p.pause(context.Background(), purpose, longest); p.dead.Load() {
			return
		}
		dice := p.sim.dice(purpose)
		var nacked []emit.Event
		for _, i := range dice.Perm(len(pending)) {
			if p.sim.plan.SlowOutput && dice.IntN(10) == 0 {
				nacked = append(nacked, pending[i])
			} else {
				p.run.written(batch.Table.Alias, pending[i])
			}
		}
		pending = nacked
	}
	if _ = p.pause(context.Background(), purpose, longest/4); !p.dead.Load() {
		p.run.acknowledged(batch)
		batch.Ack()
	}
}

func (p *process) crash() {
	p.sim.trace("crash")
	p.dead.Store(true)
	close(p.stopTaking)
	p.stop()
	p.output.Wait()
}

// stopCleanly does as Benthos does: no more reading, then the pending acknowledgements, then the close.
func (p *process) stopCleanly() {
	p.sim.trace("stop")
	close(p.stopTaking)
	p.output.Wait()
	p.sim.wait(time.Microsecond)
	p.stop()
}

func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := p.pause(req.Context(), req.URL.String(), 120*time.Millisecond); err != nil {
		return nil, err
	}
	return p.sim.in.Transport().RoundTrip(req)
}

func (p *process) reachCache(ctx context.Context, key string) error {
	if err := p.pause(ctx, key, 20*time.Millisecond); err != nil {
		return err
	}
	if p.dead.Load() || p.cacheFails(key) {
		return errCacheDown
	}
	return nil
}

func (p *process) cacheFails(purpose string) bool {
	return p.sim.plan.CacheFails && !p.sim.calm.Load() && p.sim.dice(purpose).IntN(6) == 0
}

func (p *process) Get(ctx context.Context, key string) ([]byte, bool, error) {
	if err := p.reachCache(ctx, key); err != nil {
		return nil, false, err
	}
	return p.sim.cache.Get(ctx, key)
}

// Set can fail after it has taken effect.
func (p *process) Set(ctx context.Context, key string, value []byte) error {
	if err := p.reachCache(ctx, key); err != nil {
		return err
	}
	p.run.checkpointed(key, value)
	if err := p.sim.cache.Set(ctx, key, value); err != nil || !p.cacheFails("after "+key) {
		return err
	}
	return fmt.Errorf("no answer: %w", errCacheDown)
}
