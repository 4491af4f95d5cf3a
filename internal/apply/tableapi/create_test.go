package tableapi_test

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/fake"
)

var lostAnswer = fake.Fault{Kind: fake.Reset, AfterCommit: true}

func (r *rig) ignoreIDs() { r.In.Set(func(s *fake.Settings) { s.IgnoreClientIDs = true }) }

// Instances hold these ids. If this test fails, a replay across the upgrade creates records twice; never edit the file.
func TestDerivedIDsNeverChange(t *testing.T) {
	data, err := os.ReadFile("testdata/derived-ids-1.json")
	require.NoError(t, err)
	var cases []struct {
		Table, Key, Body, ID string
		Kafka                apply.KafkaRecord `json:"source"`
	}
	require.NoError(t, json.Unmarshal(data, &cases))
	require.Len(t, cases, 7)
	onVirtualTime(t, func(r *rig) {
		r.conf.Tables = []string{"incident", "change_request"}
		for _, c := range cases {
			result := r.Write(tableapi.Message{Table: c.Table, IdempotencyKey: c.Key, Body: []byte(c.Body), Kafka: c.Kafka})[0]
			assert.Equal(r, []any{apply.Created, c.ID}, []any{result.Outcome, result.SysID})
		}
	})
}

func TestLostAnswerCreatesOneRecord(t *testing.T) {
	for _, policy := range []tableapi.AmbiguousPolicy{tableapi.AmbiguousDerivedID, tableapi.AmbiguousLookup} {
		for _, fault := range fake.LostAnswers() {
			for name, committed := range map[string]bool{"committed": true, "not committed": false} {
				run(t, string(policy)+"/"+string(fault.Kind)+"/"+name, func(r *rig) {
					r.conf.OnAmbiguousCreate, r.conf.CorrelationFields = policy, []string{"correlation_id"}
					r.FailNextWrite(fake.Fault{Kind: fault.Kind, AfterCommit: committed, CommitDelay: 3 * time.Second})
					result := r.one("create", `{"correlation_id":"a"}`)
					time.Sleep(time.Minute)

					require.Equal(r, 1, r.In.Count("incident"))
					assert.Equal(r, r.In.Rows("incident")[0]["sys_id"], result.SysID)
					assert.Equal(r, map[bool]apply.Outcome{true: apply.Duplicate, false: apply.Created}[committed], result.Outcome)
					assert.Equal(r, 1, r.Settlements(map[bool]apply.Settlement{true: apply.SettledFound, false: apply.SettledResent}[committed]))
				})
			}
		}
	}
}

func TestRetryPolicyAcceptsADuplicate(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.OnAmbiguousCreate = tableapi.AmbiguousRetry
		r.FailNextWrite(lostAnswer)
		assert.Equal(r, 2, r.Write(r.creates(1)...)[0].Attempts)
		assert.Equal(r, 2, r.In.Count("incident"))
	})
}

func TestFailPolicyReportsUnknownAndSendsNothingMore(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.OnAmbiguousCreate = tableapi.AmbiguousFail
		r.FailNextWrite(lostAnswer)
		result := r.Write(r.creates(1)...)[0]
		assert.Equal(r, []any{apply.Unknown, true, 1}, []any{result.Outcome, result.Reported, r.In.Count("incident")})
		assert.Equal(r, 1, r.Settlements(apply.SettledUnresolved))
	})
}

func TestReplayAfterACrashIsADuplicate(t *testing.T) {
	for name, arrange := range map[string]func(*rig){
		"403": func(*rig) {},
		"409": func(r *rig) { r.In.Set(func(s *fake.Settings) { s.CollisionAs409 = true }) },
		"a rule refuses repeats": func(r *rig) {
			r.access(func(a *fake.Access) { a.BusinessRule = func(fake.Attempt) string { return "No repeats" } })
		},
		"hidden by now": func(r *rig) { r.In.Hide("incident", r.In.Rows("incident")[0]["sys_id"]) },
	} {
		run(t, name, func(r *rig) {
			message := r.creates(1)[0]
			first := r.Write(message)[0]
			arrange(r)
			require.NoError(r, r.Restart())
			again := r.Write(message)[0]
			assert.Equal(r, []any{apply.Duplicate, first.SysID, 1}, []any{again.Outcome, again.SysID, r.In.Count("incident")})
		})
	}
}

func TestOnlyTheSameMessageIsADuplicate(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		first := r.message("", `{"short_description":"a"}`)
		fannedOut, unplaced := first, first
		fannedOut.Body, unplaced.Kafka = []byte(`{"short_description":"b"}`), apply.KafkaRecord{}
		results := r.Write(first, fannedOut, r.message("", `{"short_description":"a"}`), unplaced, unplaced)
		assert.Equal(r, map[apply.Outcome]int{apply.Created: 5}, applytest.Tally(results))
	})
}

func TestIdempotencyKeyDecidesTheRecord(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.Keyed = true
		messages := r.creates(3)
		messages[0].IdempotencyKey, messages[1].IdempotencyKey = "event", "event"
		results := r.Write(messages...)
		assert.Equal(r, []apply.Outcome{apply.Created, apply.Duplicate}, []apply.Outcome{results[0].Outcome, results[1].Outcome})
		assert.ErrorContains(r, results[2].Err, "idempotency_key came out empty")
	})
}

func TestUniqueIndexCollisionIsNoDuplicate(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.In.Insert("incident", fake.Row{"correlation_id": "taken"})
		r.access(func(a *fake.Access) { a.Unique = []string{"correlation_id"} })
		result := r.one("create", `{"correlation_id":"taken"}`)
		assert.Equal(r, []any{apply.Rejected, apply.ClassConflict}, []any{result.Outcome, result.Class})
	})
}

func TestIgnoredIDsMakeALostAnswerUnknown(t *testing.T) {
	for name, earlier := range map[string]int{"on the very first create": 0, "once that is known": 2} {
		run(t, name, func(r *rig) {
			r.ignoreIDs()
			r.Write(r.creates(earlier)...)
			r.FailNextWrite(lostAnswer)
			message := r.creates(1)[0]
			for range 3 { // With no error output the message is nacked, and comes round again.
				assert.Equal(r, apply.Unknown, r.WriteTo(nil, message)[0].Outcome)
			}
			assert.Equal(r, earlier+1, r.In.Count("incident"))
			assert.Equal(r, min(earlier, 1), r.Warned("ignores the sys_id"))
		})
	}
}

func TestUpsertByAnIgnoredIDDoesNotMultiplyRecords(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.ignoreIDs()
		assert.Equal(r, []string{"sys_id"}, r.one("upsert", `{"sys_id":"a","state":1}`).Dropped)
		assert.ErrorContains(r, r.one("upsert", `{"sys_id":"a","state":2}`).Err, "upsert by correlation_field")
		assert.Equal(r, 1, r.In.Count("incident"))
	})
}

func TestUserWhoMayWriteButNotReadCreatesOnce(t *testing.T) {
	for _, answer := range []fake.WriteOnlyAnswer{fake.AnswerEmptyBody, fake.AnswerEmptyResult, fake.AnswerNotFound} {
		run(t, string(answer), func(r *rig) {
			r.access(func(a *fake.Access) { a.WriteOnly = answer })
			result := r.Write(r.creates(1)...)[0]
			require.NoError(r, result.Err)
			assert.Equal(r, 1, r.In.Count("incident"))
			if answer != fake.AnswerNotFound {
				assert.Equal(r, apply.Updated, r.one("patch", `{"sys_id":%q,"work_notes":"once"}`, result.SysID).Outcome)
				assert.Equal(r, []string{"once"}, r.notes(result.SysID))
			}
		})
	}
}

func TestAFirstCreateThatShowsOnlyAmongTheNewestRecordsIsRecognised(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		var late fake.Row
		r.In.SetFaults(func(req fake.Request) fake.Fault {
			switch {
			case !req.IsRead():
				assert.NoError(r, json.Unmarshal(req.Body, &late))
				return fake.Fault{Kind: fake.BadGateway}
			case req.Query == "ORDERBYDESCsys_created_on":
				r.In.Insert("incident", late)
			}
			return fake.Fault{}
		})
		result := r.one("create", `{"short_description":"Disk full"}`)
		assert.Equal(r, apply.Duplicate, result.Outcome, result.Err)
		assert.Equal(r, 1, r.In.Count("incident"))
	})
}
