package tableapi_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/fake"
)

// outage turns something off, and on again.
type outage func(r *rig, on bool)

func failing(match func(fake.Request) bool, fault fake.Fault) outage {
	return func(r *rig, on bool) {
		if r.In.SetFaults(nil); on {
			r.In.SetFaults(fake.When(match, func(fake.Request) fake.Fault { return fault }))
		}
	}
}

func everything(fake.Request) bool { return true }

func TestOutageHoldsTheStreamAndFailsNothing(t *testing.T) {
	for name, toggle := range map[string]outage{
		"revoked role":      func(r *rig, on bool) { r.In.Set(func(s *fake.Settings) { s.RoleRevoked = on }) },
		"revoked write ACL": func(r *rig, on bool) { r.access(func(a *fake.Access) { a.WriteDenied = on }) },
		"changed password": func(r *rig, on bool) {
			r.In.Set(func(s *fake.Settings) { s.Password = map[bool]string{true: "changed", false: fake.Password}[on] })
		},
		"429 with Retry-After": failing(everything, fake.Fault{Kind: fake.RateLimited, RetryAfter: time.Minute}),
		"bare 429":             failing(everything, fake.Fault{Kind: fake.QueueFull}),
		"302":                  failing(everything, fake.Fault{Kind: fake.Redirect}),
		"202":                  failing(everything, fake.Fault{Kind: fake.Accepted}),
		"hibernation":          failing(everything, fake.Fault{Kind: fake.Hibernating}),
		"502":                  failing(everything, fake.Fault{Kind: fake.BadGateway}),
		"202 for writes":       failing(fake.Request.IsWrite, fake.Fault{Kind: fake.Accepted}),
		"302 for writes":       failing(fake.Request.IsWrite, fake.Fault{Kind: fake.Redirect}),
		"login for writes":     failing(fake.Request.IsWrite, fake.Fault{Kind: fake.LoginPage}),
		"500 for writes":       failing(fake.Request.IsWrite, fake.Fault{Kind: fake.ServerError}),
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutBatches(t, func(r *rig) {
				messages := r.creates(60)
				for range 20 {
					messages = append(messages,
						r.message("patch", `{"sys_id":%q,"work_notes":"once"}`, r.In.Insert("incident", fake.Row{})),
						r.message("delete", `{"sys_id":%q}`, r.In.Insert("incident", fake.Row{})))
				}
				r.Write(r.creates(1)...)
				r.In.ResetJournal()
				toggle(r, true)
				mended := time.Now().Add(time.Hour)
				time.AfterFunc(time.Hour, func() {
					assert.Empty(r, r.In.Writes("", ""))
					assert.Less(r, r.In.Stats().Requests, 1200, "requests in an hour of holding")
					inFlight, _ := r.Gauges()
					assert.Equal(r, 100, inFlight)
					toggle(r, false)
				})

				assert.Equal(r, map[apply.Outcome]int{apply.Created: 60, apply.Updated: 20, apply.Deleted: 20}, applytest.Tally(r.Write(messages...)))
				assert.Len(r, r.In.Writes("", ""), 100)
				limit := map[bool]time.Duration{false: 2 * time.Minute, true: 21 * time.Minute}[name == "changed password"]
				assert.WithinRange(r, time.Now(), mended, mended.Add(limit))
			})
		})
	}
}

func TestABare400ForEveryCreateHoldsTheStream(t *testing.T) {
	for _, body := range applytest.Bare400s {
		run(t, body, func(r *rig) {
			r.AnswerPosts(http.StatusBadRequest, body)
			assert.Equal(r, map[apply.Outcome]int{apply.Created: 20}, applytest.Tally(r.Write(r.creates(20)...)))
		})
	}
}

func TestABare400ForOneCreateFailsItAlone(t *testing.T) {
	run(t, "", func(r *rig) {
		r.AnswerPosts(http.StatusBadRequest, "")
		assert.Equal(r, map[apply.Outcome]int{apply.Rejected: 1}, applytest.Tally(r.Write(r.creates(1)...)))
	})
}

func TestLostReadRoleIsNotTakenForMissingRecords(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		ids := []string{r.In.Insert("incident", fake.Row{}), r.In.Insert("incident", fake.Row{}), r.In.Insert("incident", fake.Row{})}
		r.Started()
		for _, id := range ids {
			r.In.Hide("incident", id)
			time.AfterFunc(time.Hour, func() { r.In.Unhide("incident", id) })
		}
		results := r.Write(r.message("patch", `{"sys_id":%q,"state":2}`, ids[0]), r.message("upsert", `{"sys_id":%q,"state":2}`, ids[1]),
			r.message("delete", `{"sys_id":%q}`, ids[2]))
		assert.Equal(r, map[apply.Outcome]int{apply.Updated: 2, apply.Deleted: 1}, applytest.Tally(results))
	})
}

func TestDowntimeDoesNotDrainTheStreamUnderTheFailPolicy(t *testing.T) {
	withAndWithoutBatches(t, func(r *rig) {
		r.conf.OnAmbiguousCreate = tableapi.AmbiguousFail
		r.In.Set(func(s *fake.Settings) { s.Latency.PerRequest = 100 * time.Millisecond })
		r.Write(r.creates(1)...)
		toggle := failing(everything, fake.Fault{Kind: fake.BadGateway, Delay: 100 * time.Millisecond})
		toggle(r, true)
		time.AfterFunc(time.Hour, func() { toggle(r, false) })
		counts := applytest.Tally(r.Write(r.creates(1000)...))
		assert.LessOrEqual(r, counts[apply.Unknown], map[bool]int{false: 16, true: 160}[r.conf.BatchAPI], "only what was on its way")
		assert.Equal(r, 1000, counts[apply.Unknown]+counts[apply.Created])
	})
}

func TestBadRecordFailsAlone(t *testing.T) {
	isBad := func(a fake.Attempt) bool { return a.Row["description"] == "bad" }
	for class, arrange := range map[apply.Class]func(*rig){
		apply.ClassACL: func(r *rig) {
			r.access(func(a *fake.Access) { a.WriteACL = func(a fake.Attempt) bool { return !isBad(a) } })
		},
		apply.ClassBusinessRule: func(r *rig) {
			r.access(func(a *fake.Access) {
				a.BusinessRule = func(a fake.Attempt) string { return map[bool]string{true: "ACL exception check"}[isBad(a)] }
			})
		},
		apply.ClassDataPolicy: func(r *rig) { r.access(func(a *fake.Access) { a.MandatoryFields = []string{"short_description"} }) },
		apply.ClassUnknown: func(r *rig) {
			poisoned := func(req fake.Request) bool { return req.IsWrite() && strings.Contains(string(req.Body), `"bad"`) }
			failing(poisoned, fake.Fault{Kind: fake.ServerError})(r, true)
		},
	} {
		for _, places := range [][]int{{0}, {99}, {5, 20, 21, 22, 23, 50, 70}} {
			t.Run(fmt.Sprint(class, places), func(t *testing.T) {
				withAndWithoutBatches(t, func(r *rig) {
					r.In.Set(func(s *fake.Settings) { s.Latency.PerRequest = 100 * time.Millisecond })
					arrange(r)
					messages := r.creates(100)
					for _, i := range places {
						messages[i].Body = []byte(`{"description":"bad"}`)
					}
					began := time.Now()
					results := r.Write(messages...)
					for _, i := range places {
						assert.Equal(r, []any{class, true}, []any{results[i].Class, results[i].Reported})
					}
					assert.Len(r, r.In.Writes("", ""), 100-len(places))
					assert.Less(r, time.Since(began), 90*time.Second)
				})
			})
		}
	}
}

func TestThresholdOfZeroBlamesEveryRecord(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.Policy.OutageThreshold = 0
		r.access(func(a *fake.Access) { a.WriteDenied = true })
		assert.Equal(r, map[apply.Outcome]int{apply.Rejected: 10}, applytest.Tally(r.Write(r.creates(10)...)))
	})
}

func TestFailureStopsItsKeyUnlessItIsReported(t *testing.T) {
	for name, c := range map[string]struct {
		deadLetter apply.DeadLetter
		next       apply.Outcome
	}{
		"reported":        {applytest.TakeEverything, apply.Updated},
		"no error output": {nil, apply.Skipped},
		"report refused":  {func(context.Context, int, apply.Result) error { return errors.New("full") }, apply.Skipped},
	} {
		run(t, name, func(r *rig) {
			a, b := r.In.Insert("incident", fake.Row{}), r.In.Insert("incident", fake.Row{})
			results := r.WriteTo(c.deadLetter, r.message("", `{"sys_id":%q,"x":1}`, a),
				r.message("", `{"sys_id":%q,"state":2}`, a), r.message("", `{"sys_id":%q,"state":2}`, b))
			assert.Equal(r, []apply.Outcome{apply.Rejected, c.next, apply.Updated}, []apply.Outcome{results[0].Outcome, results[1].Outcome, results[2].Outcome})
			assert.Equal(r, c.next == apply.Updated, results[0].Done())
			assert.Equal(r, c.next == apply.Updated, len(r.In.Writes("incident", a)) == 1)
		})
	}
}

func TestReplaysOfANackedMessageBackOff(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		message := r.message("patch", `{"sys_id":"missing","state":2}`)
		for began := time.Now(); time.Since(began) < 10*time.Minute; {
			require.False(r, r.WriteTo(nil, message)[0].Done())
			require.Less(r, len(r.writeMethods()), 30)
		}
	})
}
