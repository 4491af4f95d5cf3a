package importapi_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/fake"
)

const simKeys = 8

func TestSimulation(t *testing.T) {
	applytest.EachSeed(t, 50, func(t *testing.T, dice applytest.Dice) {
		s := newSimulation(t, dice, 2) // Equal rows for one record are the hard case.
		s.RunWithCrashes()
		s.check()
	})
}

func TestHandoverSimulation(t *testing.T) {
	applytest.EachSeed(t, 30, func(t *testing.T, dice applytest.Dice) {
		s := newSimulation(t, dice, 1<<30) // A new owner knows nothing of the old one's equal rows.
		s.RunWithHandovers()
		s.check()
	})
}

type step struct {
	*applytest.Step[apply.Message]
	key, name, workerType, email string
}

type simulation struct {
	*applytest.Simulation[apply.Message]
	steps []step
}

func newSimulation(t *testing.T, dice applytest.Dice, names int) *simulation {
	settings := fake.Settings{
		NoGzip: true, ClockOffset: dice.UpTo(2*time.Hour) - time.Hour, BatchCutItemCommits: dice.Chance(0.5), ShuffleBatchRuns: dice.Chance(0.3),
		Latency: fake.Latency{PerRequest: time.Millisecond + dice.UpTo(200*time.Millisecond), PerWrite: dice.UpTo(100 * time.Millisecond)},
		Imports: fake.ImportSettings{
			SuccessAs200: dice.Chance(0.5), IgnoredAsError: dice.Chance(0.5), BareErrors: dice.Chance(0.5), ShowsPending: dice.Chance(0.5),
		},
	}
	if dice.Chance(0.3) {
		settings.BatchTimeLimit = settings.Latency.PerRequest + 3*settings.Latency.PerWrite
	}
	r := newRig(t, settings)
	s := &simulation{Simulation: applytest.NewSimulation(r.Rig, dice)}
	r.conf.BatchAPI, s.ErrorOutput, s.Slots = dice.Seed%2 == 0, true, 1+dice.IntN(8)
	s.DenyWrites = func(denied bool) { r.In.Set(func(settings *fake.Settings) { settings.Imports.RoleMissing = denied }) }
	for range 50 {
		key := s.IntN(simKeys)
		st := step{key: fmt.Sprint("e", key), name: strconv.Itoa(s.IntN(names)), workerType: "staff", email: "a@example.com"}
		if s.Chance(0.05) {
			st.workerType = "contractor"
		} else if s.Chance(0.05) {
			st.email = "none"
		}
		const body = `{"u_employee_number":%q,"u_name":%q,"u_worker_type":%q,"u_email":%q}`
		st.Step = s.Add(key, r.Message(st.key, body, st.key, st.name, st.workerType, st.email))
		s.steps = append(s.steps, st)
	}
	return s
}

// check wants each user to end as its last good row has it. Unless there was a crash, each row is also staged once and in order.
func (s *simulation) check() {
	sent, staged, last := map[string][]string{}, map[string][]string{}, map[string]string{}
	for i, st := range s.steps {
		require.Equal(s, st.email == "none", st.Result.Err != nil, "row %d: %v", i, st.Result.Err)
		require.NotEqual(s, apply.Unknown, st.Result.Outcome, "row %d: %v", i, st.Result.Err)
		sent[st.key] = append(sent[st.key], st.name)
		if st.Result.Err == nil && st.workerType == "staff" {
			last[st.key] = st.name
		}
	}
	users := map[string]string{}
	for _, user := range s.In.Visible("sys_user", "employee_numberISNOTEMPTY") {
		require.NotContains(s, users, user.Get("employee_number"))
		users[user.Get("employee_number")] = user.Get("name")
	}
	require.Equal(s, last, users)
	for _, write := range s.In.Writes(fake.HRStaging, "") {
		key := write.Values["u_employee_number"]
		staged[key] = append(staged[key], write.Values["u_name"])
	}
	if s.Crashes == nil {
		require.Equal(s, sent, staged)
	}
}
