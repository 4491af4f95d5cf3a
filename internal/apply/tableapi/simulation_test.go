package tableapi_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	simTable      = "u_ticket"
	simPartitions = 2
	simKeys       = 8
)

// TestSimulation sends random writes through random faults, outages and crashes, and checks the instance against a model.
// SIM_SEEDS sets how many seeds run, and SIM_SEED picks one. A seed fixes the scenario but not the goroutines' order,
// so a failure may need -count to show again.
func TestSimulation(t *testing.T) { simulate(t, 300, (*simulation).run) }

func simulate(t *testing.T, seeds int, run func(*simulation)) {
	first, count := 1, numberFromEnv(t, "SIM_SEEDS", seeds)
	if seed := numberFromEnv(t, "SIM_SEED", 0); seed != 0 {
		first, count = seed, 1
	}
	for seed := first; seed < first+count && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("SIM_SEED=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { run(newSimulation(t, uint64(seed))) })
		})
	}
}

func numberFromEnv(t *testing.T, name string, otherwise int) int {
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.Atoi(os.Getenv(name))
	require.NoError(t, err, name)
	return n
}

// step is a message, what it means, and what became of it.
type step struct {
	tableapi.Message
	seq     int
	op      tableapi.Operation
	key     string // empty for a create
	note    string
	refusal apply.Class
	result  apply.Result
}

type simulation struct {
	*rig
	seed          uint64
	random        *rand.Rand
	byCorrelation bool
	idsIgnored    bool
	errorOutput   bool
	steps         []*step
	// pending holds each partition's unacknowledged batches.
	pending [simPartitions][][]*step
	// crashes holds how many writes had taken effect at each crash.
	crashes []int
	// caught, if set, takes the failures of a run that is meant to fail.
	caught *[]string
}

func (s *simulation) chance(p float64) bool { return s.random.Float64() < p }

func (s *simulation) upTo(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d)))
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{seed: seed, random: rand.New(rand.NewPCG(seed, 0))}
	policy := []tableapi.AmbiguousPolicy{tableapi.AmbiguousDerivedID, tableapi.AmbiguousDerivedID, tableapi.AmbiguousLookup, tableapi.AmbiguousFail}[s.random.IntN(4)]
	s.idsIgnored = s.chance(0.25)
	s.byCorrelation = s.idsIgnored || policy == tableapi.AmbiguousLookup || s.chance(0.3)
	s.errorOutput = policy == tableapi.AmbiguousFail || s.chance(0.7)
	settings := fake.Settings{
		NoGzip: true, IgnoreClientIDs: s.idsIgnored, CollisionAs409: s.chance(0.5), ClockOffset: s.upTo(2*time.Hour) - time.Hour,
		Latency:             fake.Latency{PerRequest: time.Millisecond + s.upTo(200*time.Millisecond), PerWrite: s.upTo(100 * time.Millisecond)},
		ShuffleBatchAnswers: s.chance(0.5), BatchCutItemCommits: s.chance(0.5), JournalUnderBase: s.chance(0.5),
	}
	if s.chance(0.3) {
		settings.BatchItemLimit = 1 + s.random.IntN(4)
	} else if s.chance(0.4) {
		settings.BatchTimeLimit = settings.Latency.PerRequest + 3*settings.Latency.PerWrite
	}
	// Where nothing can check a create, the writer relies on list order to know which item the time limit cut.
	settings.ShuffleBatchRuns = policy != tableapi.AmbiguousFail && !s.idsIgnored && s.chance(0.3)
	in := fake.New(fake.Options{Settings: settings, Seed: seed, Bare: true})
	in.Define(fake.Table{Name: simTable, Columns: []fake.Column{
		{Name: "u_key"}, {Name: "u_seq", Type: "integer"}, {Name: "u_refuse"}, {Name: "work_notes", Type: "journal_input"},
	}})

	s.rig = newRig(t, in, simTable)
	s.conf.OnAmbiguousCreate, s.conf.BatchAPI, s.slots = policy, seed%2 == 0, 1+s.random.IntN(8)
	if s.byCorrelation {
		s.conf.CorrelationFields = []string{"u_key"}
	}
	// These keep bad luck from passing for a bad record, which has tests of its own.
	s.conf.OutageGracePeriod, s.retry = 20*time.Minute, servicenow.DefaultRetry
	s.retry.MaxAttempts = 30
	s.access(func(a *fake.Access) {
		a.WriteACL = func(attempt fake.Attempt) bool { return attempt.Row["u_refuse"] != string(apply.ClassACL) }
		a.BusinessRule = func(attempt fake.Attempt) string { return attempt.Row["u_refuse"] }
	})
	if s.chance(0.3) { // as for the role itil
		in.HideWhere("sys_journal_field", func(*fake.Record) bool { return true })
	}
	s.generate()
	return s
}

func (s *simulation) generate() {
	aclRefusals := 0
	for seq := 10; seq < 70; seq++ { // of one length, so that no key looks like another that was cut short
		st := &step{seq: seq, op: []tableapi.Operation{
			tableapi.Create, tableapi.Create, tableapi.Create, tableapi.Upsert, tableapi.Upsert, tableapi.Upsert, tableapi.Patch, tableapi.Put, tableapi.Delete,
		}[s.random.IntN(9)]}
		key := s.random.IntN(simKeys)
		body := fmt.Sprintf(`{"u_seq":%d,"u_key":"new-%d"`, seq, seq)
		if st.op != tableapi.Create {
			st.key = fmt.Sprint("key-", key)
			body = fmt.Sprintf(`{"u_seq":%d,"u_key":%q`, seq, st.key)
			if !s.byCorrelation {
				body += fmt.Sprintf(`,"sys_id":%q`, st.key)
			}
		}
		if st.op != tableapi.Delete && s.chance(0.5) {
			st.note = fmt.Sprint("note ", s.random.IntN(2)) // Equal notes on one record are the hard case.
			body += fmt.Sprintf(`,"work_notes":%q`, st.note)
		}
		if st.op != tableapi.Delete && s.chance(0.08) {
			if st.refusal = apply.ClassBusinessRule; aclRefusals < s.conf.OutageThreshold-1 && s.chance(0.5) {
				st.refusal = apply.ClassACL
				aclRefusals++
			}
			body += fmt.Sprintf(`,"u_refuse":%q`, st.refusal)
		}
		st.Message = s.message(string(st.op), "%s}", body)
		s.steps = append(s.steps, st)

		batches := &s.pending[key%simPartitions]
		if len(*batches) == 0 || s.chance(0.07) {
			*batches = append(*batches, nil)
		}
		(*batches)[len(*batches)-1] = append((*batches)[len(*batches)-1], st)
	}
}

// faults returns a hook for bad answers at random, and for everything while down returns a fault.
func (s *simulation) faults(down func() fake.Fault) fake.Hook {
	writeFaults := slices.Concat(fake.ReadFaults(), fake.LostAnswers(), fake.LostAnswers(), []fake.Fault{
		{Kind: fake.EmptyBody, AfterCommit: true}, {Kind: fake.NullBody, AfterCommit: true}, {Kind: fake.RowWithoutID, AfterCommit: true},
		{Kind: fake.Reset, AfterCommit: true, CommitDelay: 3 * time.Second}, {Kind: fake.BadGateway, AfterCommit: true, CommitDelay: 4 * time.Second},
		{Kind: fake.BadGateway, RunsAfter: 2 * time.Second}, {Kind: fake.Reset, RunsAfter: 4 * time.Second},
		{CommitDelay: 2 * time.Second}, {Delay: 20 * time.Second},
	})
	rate := 0.3 * s.random.Float64()
	reads, writes := fake.Sometimes(s.seed, rate/2, fake.ReadFaults()...), fake.Sometimes(s.seed+1, rate, writeFaults...)
	return func(req fake.Request) fake.Fault {
		if fault := down(); fault.Kind != "" {
			return fault
		}
		if req.IsRead() {
			return reads(req)
		}
		return writes(req)
	}
}

// scheduleOutage breaks the instance in one way for a while.
func (s *simulation) scheduleOutage() {
	start := time.Now().Add(s.upTo(10 * time.Second))
	end := start.Add(s.upTo(10 * time.Minute))
	var fault fake.Fault
	toggle := func(bool) {}
	switch s.random.IntN(10) {
	case 0:
		toggle = func(on bool) { s.in.Set(func(settings *fake.Settings) { settings.RoleRevoked = on }) }
	case 1:
		toggle = func(on bool) { s.access(func(a *fake.Access) { a.WriteDenied = on }) }
	case 2:
		toggle = func(on bool) {
			s.in.Set(func(settings *fake.Settings) {
				settings.Password = map[bool]string{true: "changed", false: fake.Password}[on]
			})
		}
	case 3:
		fault = fake.Fault{Kind: fake.RateLimited, RetryAfter: time.Minute}
	case 4, 5:
		fault.Kind = []fake.FaultKind{fake.Hibernating, fake.Unavailable, fake.BadGateway, fake.Reset}[s.random.IntN(4)]
	}
	on, off := time.AfterFunc(time.Until(start), func() { toggle(true) }), time.AfterFunc(time.Until(end), func() { toggle(false) })
	s.Cleanup(func() { on.Stop(); off.Stop() })
	s.in.SetFaults(s.faults(func() fake.Fault {
		if now := time.Now(); now.After(start) && now.Before(end) {
			return fault
		}
		return fake.Fault{}
	}))
}

func (s *simulation) run() {
	s.started()
	s.scheduleOutage()
	policy := s.conf.OnAmbiguousCreate
	if createsOnceAcrossCrashes := policy == tableapi.AmbiguousLookup || (policy == tableapi.AmbiguousDerivedID && !s.idsIgnored); createsOnceAcrossCrashes {
		for s.chance(0.4) && !s.consumeFor(s.upTo(20*time.Second)) {
			s.stop()
			time.Sleep(10 * time.Second)
			s.crashes = append(s.crashes, len(s.in.Writes(simTable, "")))
			for s.restart() != nil {
				time.Sleep(20 * time.Minute)
			}
		}
	}
	require.True(s, s.consumeFor(24*time.Hour), "the stream is held: %q", s.warnings)
	time.Sleep(time.Minute) // for late commits
	require.Zero(s, s.inFlight+s.held, "the gauges")
	s.check()
}

// consumeFor feeds each partition one batch at a time, as a Kafka input does, and reports whether all are acknowledged.
func (s *simulation) consumeFor(limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(s.Context(), limit)
	defer cancel()
	var deadLetter apply.DeadLetter
	if s.errorOutput {
		deadLetter = takeEverything
	}
	var consumers sync.WaitGroup
	for p := range s.pending {
		consumers.Go(func() {
			for ; len(s.pending[p]) > 0; s.pending[p] = s.pending[p][1:] {
				var messages []tableapi.Message
				for _, st := range s.pending[p][0] {
					messages = append(messages, st.Message)
				}
				results, err := s.writer.Write(ctx, messages, deadLetter)
				if err != nil {
					return
				}
				for i, st := range s.pending[p][0] {
					st.result = results[i]
				}
			}
		})
	}
	consumers.Wait()
	return ctx.Err() == nil
}
