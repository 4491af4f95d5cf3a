package importapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/importapi"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

type rig struct {
	*applytest.Rig[apply.Message]
	conf importapi.Config
}

// newRig has the fake's HR feed.
func newRig(t *testing.T, settings fake.Settings) *rig {
	in := fake.New(fake.Options{Settings: settings})
	r := &rig{conf: importapi.Config{Table: fake.HRStaging, OnLostAnswer: importapi.LookUp}}
	in.DefineHRFeed()
	r.Rig = applytest.NewRig(t, in, func(client *servicenow.Client) apply.Target[apply.Message] {
		r.conf.GracePeriod = r.Policy.OutageGracePeriod
		return importapi.New(client, r.conf, r)
	})
	return r
}

func run(t *testing.T, name string, settings fake.Settings, test func(*rig)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(newRig(t, settings)) }) })
}

func (r *rig) one(body string, args ...any) apply.Result {
	return r.Write(r.Message("", body, args...))[0]
}

func (r *rig) deny(tables ...string) {
	for _, table := range tables {
		r.In.SetAccess(table, func(a *fake.Access) { a.Denied = true })
	}
}

// addLog adds a second map, which has no coalesce field.
func (r *rig) addLog() {
	r.In.Define(fake.Table{Name: "u_log", NumberPrefix: "LOG", Columns: []fake.Column{{Name: "name"}}})
	r.In.AddTransformMap(fake.TransformMap{Name: "Log", Staging: fake.HRStaging, Target: "u_log", Fields: map[string]string{"u_name": "name"}})
}

func statuses(result apply.Result) (all []importapi.Status) {
	transforms, _ := result.Details.(importapi.Transforms)
	for _, t := range transforms {
		all = append(all, t.Status)
	}
	return all
}

func TestEachRowGetsItsVerdict(t *testing.T) {
	for _, switches := range []fake.ImportSettings{
		{}, {SuccessAs200: true, IgnoredAsError: true, BareErrors: true}, {ErrorsAs400: true, IgnoredAsError: true, JoinedWords: true},
	} {
		for _, batch := range []bool{false, true} {
			run(t, fmt.Sprintf("%v %v", switches, batch), fake.Settings{Imports: switches}, func(r *rig) {
				r.conf.BatchAPI = batch
				results := r.Write(
					r.Message("1", `{"u_employee_number":1,"u_name":"Ann"}`),
					r.Message("1", `{"u_employee_number":1,"u_name":"Anne"}`),
					r.Message("1", `{"u_employee_number":1,"u_name":"Anne"}`),
					r.Message("2", `{"u_employee_number":2,"u_worker_type":"contractor"}`),
					r.Message("3", `{"u_employee_number":3,"u_email":"none"}`),
					r.Message("4", `{"u_name":"Nobody"}`),
					r.Message("5", `{"u_employee_number":5,"u_name":%q}`, strings.Repeat("x", 9000)),
				)
				var outcomes []string
				for _, result := range results {
					outcomes = append(outcomes, string(result.Outcome))
				}
				assert.Equal(r, "created updated ignored ignored rejected rejected rejected", strings.Join(outcomes, " "))
				assert.Equal(r, "Anne", r.In.Get("sys_user", results[0].SysID)["name"])
				assert.Equal(r, []importapi.Status{importapi.Ignored}, statuses(results[3]))
				assert.Equal(r, "Not an email address: none", results[4].Message)
				assert.ErrorContains(r, results[5].Err, "coalesce values not present")
				assert.ErrorContains(r, results[6].Err, "8126 bytes")
				assert.Equal(r, 7, r.In.Count(fake.HRStaging))
				assert.Equal(r, batch, r.In.Stats().Batches > 0)
			})
		}
	}
}

func TestOneFailedMapFailsTheRowAndEachIsReported(t *testing.T) {
	run(t, "", fake.Settings{}, func(r *rig) {
		r.addLog()
		failed := r.one(`{"u_employee_number":1,"u_name":"Ann","u_email":"%s"}`, fake.Password)
		assert.Equal(r, apply.ClassTransform, failed.Class)
		assert.ErrorContains(r, failed.Err, `map "HR to users" failed: Not an email address: [secret]; another map has written`)
		assert.Equal(r, []importapi.Status{importapi.Error, importapi.Inserted}, statuses(failed))

		partly := r.one(`{"u_name":"Bob"}`)
		assert.Equal(r, apply.Created, partly.Outcome)
		assert.Equal(r, "LOG0010002", partly.Number)
		assert.Equal(r, []importapi.Status{importapi.Skipped, importapi.Inserted}, statuses(partly))
	})
}

func TestAMapThatSkipsARowFailsItOnlyIfNoOtherKnowsItsRecord(t *testing.T) {
	const (
		skipped  = `{"status":"skipped"},`
		scripted = `{"status":"ignored","status_message":"Row transform ignored by onBefore script"}`
	)
	for verdicts, want := range map[string]apply.Outcome{
		skipped + scripted: apply.Rejected,
		skipped + scripted + `,{"status":"ignored","sys_id":"a"}`:                   apply.Ignored,
		skipped + `{"status":"ignored","status_message":"No field values changed"}`: apply.Ignored,
	} {
		run(t, verdicts, fake.Settings{}, func(r *rig) {
			r.AnswerPosts(http.StatusCreated, `{"result":[`+verdicts+`]}`)
			assert.Equal(r, want, r.one(ann).Outcome)
		})
	}
}

func TestAnUnexplained403ForEveryRowHoldsTheStream(t *testing.T) {
	run(t, "", fake.Settings{}, func(r *rig) {
		r.AnswerPosts(http.StatusForbidden, `{"error":{"message":"Operation Failed","detail":"Rolle fehlt"},"status":"failure"}`)
		assert.Equal(r, map[apply.Outcome]int{apply.Created: 20}, applytest.Tally(r.Write(r.employees(20)...)))
	})
}

func TestABare400ForEveryRowHoldsTheStream(t *testing.T) {
	for _, body := range applytest.Bare400s {
		for _, postOnly := range []bool{false, true} {
			run(t, fmt.Sprint(body, " post only ", postOnly), fake.Settings{}, func(r *rig) {
				if postOnly {
					r.postOnly()
				}
				r.AnswerPosts(http.StatusBadRequest, body)
				assert.Equal(r, map[apply.Outcome]int{apply.Created: 20}, applytest.Tally(r.Write(r.employees(20)...)))
				assert.Equal(r, 20, r.In.Count(fake.HRStaging))
			})
		}
	}
}

func TestRowsThatDrawABare400AfterTheyWereStagedAreStagedOnce(t *testing.T) {
	for _, body := range applytest.Bare400s {
		for _, threshold := range []int{0, 3} {
			run(t, fmt.Sprint(body, " threshold ", threshold), fake.Settings{}, func(r *rig) {
				r.Policy.OutageThreshold = threshold
				r.ReplaceAnswersToPosts(http.StatusBadRequest, body)
				began := time.Now()
				assert.Equal(r, map[apply.Outcome]int{apply.Created: 20}, applytest.Tally(r.Write(r.employees(20)...)))
				assert.Equal(r, 20, r.In.Count(fake.HRStaging))
				assert.Less(r, time.Since(began), r.Policy.OutageGracePeriod, "virtual time; it was taken for an outage")
			})
		}
	}
}

func TestATableWithoutAMapAcknowledgesNothing(t *testing.T) {
	run(t, "", fake.Settings{}, func(r *rig) {
		r.conf.Table = "u_unmapped"
		r.In.DefineStaging(r.conf.Table, fake.Column{Name: "u_a"})
		assert.ErrorContains(r, r.one(`{"u_a":1}`).Err, "No transform entry")
	})
}

func TestValuesGoAsFlatStrings(t *testing.T) {
	run(t, "", fake.Settings{}, func(r *rig) {
		result := r.one("\ufeff" + `{"u_employee_number":1e3,"u_active":true,"u_email":null,"u_name":{"value":"a","display_value":"A"},` +
			`"sys_id":"x","sys_import_state":"ignored","nickname":"Al"}`)
		assert.JSONEq(r, `{"u_employee_number":"1000","u_active":"true","u_name":"a"}`, string(result.Request))
		assert.Equal(r, []string{"sys_id", "sys_import_state", "nickname"}, result.Dropped)
		assert.Equal(r, 1, r.Warned(`"nickname" is not imported`))

		for body, want := range map[string]string{
			`{"u_name":{"first":"A"}}`: "would mangle", `{"u_name":["A"]}`: "would mangle", `{"Name":"A"}`: "none of the fields Name",
			`{"u_name":null}`: "blank row", `[{}]`: "unarchive", "": "cannot delete",
			`{"u_starts_at":1769846400000}`: "ts_format",
		} {
			message := r.Message("", body)
			message.Tombstone = body == ""
			assert.ErrorContains(r, r.Write(message)[0].Err, want)
		}
		assert.Equal(r, 1, r.In.Count(fake.HRStaging))
	})
}

func TestAnInstantSurvivesTheUsersZone(t *testing.T) {
	zone, err := time.LoadLocation("America/Los_Angeles")
	require.NoError(t, err)
	for name, arrange := range map[string]func(*rig){
		"from sys_user":      func(*rig) {},
		"with no dictionary": func(r *rig) { r.deny("sys_dictionary") },
		"from the config":    func(r *rig) { r.deny("sys_user"); r.conf.Zone = zone },
		"after a revoked role": func(r *rig) {
			r.In.Set(func(s *fake.Settings) { s.RoleRevoked = true })
			time.AfterFunc(10*time.Second, func() { r.In.Set(func(s *fake.Settings) { s.RoleRevoked = false }) })
		},
	} {
		run(t, name, fake.Settings{UserZone: zone}, func(r *rig) {
			arrange(r)
			for sent, stored := range map[string]string{
				"2026-01-31T12:00:00Z": "2026-01-31 12:00:00", "2026-07-31T12:00:00+02:00": "2026-07-31 10:00:00",
				"2026-01-31 12:00:00": "2026-01-31 20:00:00", "2026-01-31T13:00:00": "2026-01-31 21:00:00",
			} {
				result := r.one(`{"u_employee_number":1,"u_starts_at":%q}`, sent)
				assert.Equal(r, stored, r.In.Get("sys_user", result.SysID)["u_starts_at"], sent)
			}
		})
	}
	run(t, "unknown", fake.Settings{}, func(r *rig) {
		r.one(`{"u_employee_number":1}`)
		assert.Zero(r, r.Warned("time_zone"))
		r.one(`{"u_employee_number":1,"u_starts_at":"2026-01-31T12:00:00Z"}`)
		assert.Equal(r, 1, r.Warned("time_zone"))
	})
}

func TestAWrongTableEndsTheStart(t *testing.T) {
	for table, want := range map[string]string{"u_misspelt": "does not exist", "sys_user": "not a staging table"} {
		run(t, table, fake.Settings{}, func(r *rig) {
			r.conf.Table = table
			err := r.Restart()
			assert.ErrorIs(r, err, apply.ErrPermanent)
			assert.ErrorContains(r, err, want)
		})
	}
}

func TestAMissingRoleHoldsEvenALoneRow(t *testing.T) {
	for _, batch := range []bool{false, true} {
		run(t, fmt.Sprint(batch), fake.Settings{Imports: fake.ImportSettings{RoleMissing: true}}, func(r *rig) {
			r.conf.BatchAPI = batch
			time.AfterFunc(time.Hour, func() { r.In.Set(func(s *fake.Settings) { s.Imports.RoleMissing = false }) })
			assert.Equal(r, apply.Created, r.one(`{"u_employee_number":1}`).Outcome)
			assert.Positive(r, r.Warned("import_transformer"))
		})
	}
}

// postOnly takes every right but that to import.
func (r *rig) postOnly() {
	r.deny(fake.HRStaging, "sys_db_object", "sys_dictionary", "sys_user")
	r.In.Set(func(s *fake.Settings) { s.Imports.PostOnly = true })
}

func (r *rig) employees(n int) (messages []apply.Message) {
	for i := range n {
		messages = append(messages, r.Message("", `{"u_employee_number":"e%d"}`, i))
	}
	return messages
}

func TestABadRowFailsAloneAndARevokedRoleFailsNone(t *testing.T) {
	for _, postOnly := range []bool{false, true} {
		for _, batch := range []bool{false, true} {
			run(t, fmt.Sprint(postOnly, batch), fake.Settings{Latency: fake.Latency{PerWrite: time.Second}}, func(r *rig) {
				if r.conf.BatchAPI = batch; postOnly {
					r.postOnly()
				}
				time.AfterFunc(3*time.Second, func() { r.In.Set(func(s *fake.Settings) { s.RoleRevoked = true }) })
				time.AfterFunc(time.Hour, func() { r.In.Set(func(s *fake.Settings) { s.RoleRevoked = false }) })
				messages := r.employees(100)
				messages[71] = r.Message("", `{"u_employee_number":"bad","u_email":"none"}`)
				results := r.Write(messages...)
				assert.Equal(r, map[apply.Outcome]int{apply.Created: 99, apply.Rejected: 1}, applytest.Tally(results))
				assert.Equal(r, "Not an email address: none", results[71].Message)
				assert.Equal(r, 100, r.In.Count(fake.HRStaging))
				assert.Positive(r, r.Warned("import_transformer"))
			})
		}
	}
}
