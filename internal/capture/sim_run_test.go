package capture_test

import (
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

type sim struct {
	*rig
	seed uint64
	plan simPlan
	// random and extra, which is for the plan's extras, are only for the test's own goroutine.
	random, extra *rand.Rand
	collation     fake.Collation
	model         *model
	tracing       bool
	calm          atomic.Bool
	// failing is set while plan.Failing is.
	failing atomic.Bool
	// holding keeps the backfill's pages from arriving.
	holding atomic.Bool
	// throttled is set once the instance has answered 429.
	throttled atomic.Bool

	commands                     simCommands
	process                      *process
	crashes, restarts            int
	liveInOutage, liveInBackfill int
}

func simulate(t *testing.T, seed uint64, extras simExtras, tracing bool) *sim {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &sim{seed: seed, random: random, extra: rand.New(rand.NewPCG(seed, 2)), plan: planFor(random, extras), tracing: tracing}
	s.collation = fake.Collation(random.IntN(4))
	options := fake.Options{Seed: seed, CountersOnly: true, History: s.plan.Lag, Collation: s.collation}
	options.ClockOffset = time.Duration(random.Int64N(int64(20*time.Minute))) - 10*time.Minute
	options.OmitUncountedTotal = random.IntN(2) == 0
	options.CancelCountAbove, options.MaxLimit = extras.CancelCountAbove, extras.MaxLimit
	withRig(t, options, func(r *rig) {
		s.rig = r
		s.configure()
		s.model = newModel(s)
		s.model.prehistory()
		s.makeHistory()
		s.calmDown()
		// Long enough for a fault's timeout to pass and for everything to settle.
		for quiet := 0; quiet < 200*s.plan.Budget.slowdown() && (!s.settled() || !s.requestsEnded()); quiet++ {
			s.wait(2 * time.Second)
			s.restartIfEnded()
		}
		s.process.stopCleanly()
		s.model.checkFinalState()
		s.checkRequests()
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
	if p.Unrelated {
		s.defineTable(others)
	}
	for _, name := range p.tables()[1:] {
		next := *s.table()
		next.Name, next.PollInterval = name, p.Poll+time.Second
		s.conf.Tables = append(s.conf.Tables, next)
	}
	s.configureBudget()
	s.in.SetFaults(s.fault)
}

func (s *sim) makeHistory() {
	s.failing.Store(s.plan.Failing != "" && s.plan.FailsAfter == 0)
	s.process = s.startProcess()
	for began := time.Now(); time.Since(began) < s.plan.History; {
		s.wait(time.Duration(s.random.Int64N(int64(1500 * time.Millisecond))))
		s.failing.Store(s.plan.Failing != "" && time.Since(began) >= s.plan.FailsAfter)
		s.model.change()
		s.model.changeRowOnItsWay()
		s.writeTwiceInOneSecond()
		s.askForResend()
		s.runCommand()
		s.disturb()
	}
}

// calmDown ends the faults, the long failure last.
func (s *sim) calmDown() {
	s.endCommands()
	s.calm.Store(true)
	if s.plan.OddIDs {
		// A range cannot be narrowed between ids whose order is unknown.
		s.in.Set(func(settings *fake.Settings) { settings.CancelCountAbove = 0 })
	}
	if s.plan.checksLiveness() {
		s.checkLiveness()
	}
	s.failing.Store(false)
}

// writeTwiceInOneSecond gives a row two contents under one stamp and mod count, with time for a poll between them. Only
// a write that is visible before its second closes can be told from the other, so neither is late and no replica lags.
func (s *sim) writeTwiceInOneSecond() {
	if !s.plan.RacingWrites || s.plan.Lag > 0 || s.plan.ByCreation || s.extra.IntN(4) > 0 {
		return
	}
	some := func() time.Duration { return time.Duration(1 + s.extra.Int64N(int64(200*time.Millisecond))) }
	untilClose := func() time.Duration { return time.Second - time.Duration(s.in.Now().Nanosecond()) }
	s.wait(untilClose() + some())
	row := s.model.firstOfTwoWrites()
	s.wait(untilClose() - some())
	s.model.secondOfTwoWrites(row)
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
	if fault.Kind == fake.RateLimited {
		s.throttled.Store(true)
	}
	if s.failing.Load() && req.Table == s.plan.Failing {
		fault.Kind = fake.ServerError
	}
	// Hidden rows leave just when it hurts: while a reader is stepping over them.
	if !s.calm.Load() && req.Offset > 0 && req.Table != audit && dice.IntN(2) == 0 {
		s.model.moveHidden(dice, 1+dice.IntN(s.plan.PageSize))
	}
	s.trace("GET %s %s offset %d limit %d fields %d: %s lag %v",
		req.Table, req.Query, req.Offset, req.Limit, len(req.Fields), fault.Kind, fault.Lag)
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
	s.model.mu.Lock()
	last := servicenow.StampOf(s.model.lastChange)
	s.model.mu.Unlock()
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	checkpoints := maps.Clone(s.cache.values)
	maps.DeleteFunc(checkpoints, func(key string, _ []byte) bool { return !isCheckpoint(key) })
	if !s.process.ended() && len(checkpoints) == len(s.conf.Tables) {
		for _, value := range checkpoints {
			c, err := checkpoint.Decode(value)
			if err != nil || c.Backfill != nil || len(c.Resends) > 0 || c.Rows.Settled <= last {
				return false
			}
			if s.plan.Deletes && s.model.deletes > 0 && (c.Deletes == nil || c.Deletes.Settled <= last) {
				return false
			}
		}
		return true
	}
	return false
}
