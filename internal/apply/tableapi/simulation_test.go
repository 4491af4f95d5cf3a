package tableapi_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/fake"
)

const (
	simTable = "u_ticket"
	simKeys  = 8
)

// TestSimulation sends random writes through random faults, outages and crashes, and checks the instance against a model.
func TestSimulation(t *testing.T) {
	applytest.EachSeed(t, 300, func(t *testing.T, dice applytest.Dice) {
		s := newSimulation(t, dice)
		if s.createsOnceAcrossCrashes() {
			s.RunWithCrashes()
		} else {
			s.Run()
		}
		s.check()
	})
}

// step is a message, what it means, and what became of it.
type step struct {
	*applytest.Step[tableapi.Message]
	seq     int
	op      tableapi.Operation
	key     string // empty for a create
	note    string
	refusal apply.Class
}

type simulation struct {
	*applytest.Simulation[tableapi.Message]
	conf          *tableapi.Config
	byCorrelation bool
	idsIgnored    bool
	steps         []*step
}

func (s *simulation) createsOnceAcrossCrashes() bool {
	policy := s.conf.OnAmbiguousCreate
	return policy == tableapi.AmbiguousLookup || (policy == tableapi.AmbiguousDerivedID && !s.idsIgnored)
}

func newSimulation(t *testing.T, dice applytest.Dice) *simulation {
	s := &simulation{}
	policy := []tableapi.AmbiguousPolicy{tableapi.AmbiguousDerivedID, tableapi.AmbiguousDerivedID, tableapi.AmbiguousLookup, tableapi.AmbiguousFail}[dice.IntN(4)]
	s.idsIgnored = dice.Chance(0.25)
	s.byCorrelation = s.idsIgnored || policy == tableapi.AmbiguousLookup || dice.Chance(0.3)
	errorOutput := policy == tableapi.AmbiguousFail || dice.Chance(0.7)
	settings := fake.Settings{
		NoGzip: true, IgnoreClientIDs: s.idsIgnored, CollisionAs409: dice.Chance(0.5), ClockOffset: dice.UpTo(2*time.Hour) - time.Hour,
		Latency:             fake.Latency{PerRequest: time.Millisecond + dice.UpTo(200*time.Millisecond), PerWrite: dice.UpTo(100 * time.Millisecond)},
		ShuffleBatchAnswers: dice.Chance(0.5), BatchCutItemCommits: dice.Chance(0.5), JournalUnderBase: dice.Chance(0.5),
	}
	if dice.Chance(0.3) {
		settings.BatchItemLimit = 1 + dice.IntN(4)
	} else if dice.Chance(0.4) {
		settings.BatchTimeLimit = settings.Latency.PerRequest + 3*settings.Latency.PerWrite
	}
	// Where nothing can check a create, the writer relies on list order to know which item the time limit cut.
	settings.ShuffleBatchRuns = policy != tableapi.AmbiguousFail && !s.idsIgnored && dice.Chance(0.3)
	in := fake.New(fake.Options{Settings: settings, Seed: dice.Seed, Bare: true})
	in.Define(fake.Table{Name: simTable, Columns: []fake.Column{
		{Name: "u_key"}, {Name: "u_seq", Type: "integer"}, {Name: "u_refuse"}, {Name: "work_notes", Type: "journal_input"},
	}})

	r := newRig(t, in, simTable)
	s.Simulation, s.conf = applytest.NewSimulation(r.Rig, dice), &r.conf
	s.ErrorOutput, s.DenyWrites = errorOutput, func(denied bool) { r.access(func(a *fake.Access) { a.WriteDenied = denied }) }
	s.conf.OnAmbiguousCreate, s.conf.BatchAPI, s.Slots = policy, dice.Seed%2 == 0, 1+dice.IntN(8)
	if s.byCorrelation {
		s.conf.CorrelationFields = []string{"u_key"}
	}
	r.access(func(a *fake.Access) {
		a.WriteACL = func(attempt fake.Attempt) bool { return attempt.Row["u_refuse"] != string(apply.ClassACL) }
		a.BusinessRule = func(attempt fake.Attempt) string { return attempt.Row["u_refuse"] }
	})
	if dice.Chance(0.3) { // as for the role itil
		in.HideWhere("sys_journal_field", func(*fake.Record) bool { return true })
	}
	s.generate(r)
	return s
}

func (s *simulation) generate(r *rig) {
	aclRefusals := 0
	for seq := 10; seq < 70; seq++ { // of one length, so that no key looks like another that was cut short
		st := &step{seq: seq, op: []tableapi.Operation{
			tableapi.Create, tableapi.Create, tableapi.Create, tableapi.Upsert, tableapi.Upsert, tableapi.Upsert, tableapi.Patch, tableapi.Put, tableapi.Delete,
		}[s.IntN(9)]}
		key := s.IntN(simKeys)
		body := fmt.Sprintf(`{"u_seq":%d,"u_key":"new-%d"`, seq, seq)
		if st.op != tableapi.Create {
			st.key = fmt.Sprint("key-", key)
			body = fmt.Sprintf(`{"u_seq":%d,"u_key":%q`, seq, st.key)
			if !s.byCorrelation {
				body += fmt.Sprintf(`,"sys_id":%q`, st.key)
			}
		}
		if st.op != tableapi.Delete && s.Chance(0.5) {
			st.note = fmt.Sprint("note ", s.IntN(2)) // Equal notes on one record are the hard case.
			body += fmt.Sprintf(`,"work_notes":%q`, st.note)
		}
		if st.op != tableapi.Delete && s.Chance(0.08) {
			if st.refusal = apply.ClassBusinessRule; aclRefusals < s.Policy.OutageThreshold-1 && s.Chance(0.5) {
				st.refusal = apply.ClassACL
				aclRefusals++
			}
			body += fmt.Sprintf(`,"u_refuse":%q`, st.refusal)
		}
		st.Step = s.Add(key, r.message(string(st.op), "%s}", body))
		s.steps = append(s.steps, st)
	}
}
